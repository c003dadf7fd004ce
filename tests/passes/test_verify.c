/* The verifier rejects broken IR. Each case builds a function with one mistake in it. */
#include "compiler/ir/transform.h"
#include "compiler/ir/verify.h"
#include "testing.h"

typedef quoin_ir_node node;
typedef quoin_ir_builder builder;

#define emit(b, op, type, ...)                                                               \
    quoin_ir_emit(b, QUOIN_OP_##op, QUOIN_IR_##type, QUOIN_COUNT(((node *[]){__VA_ARGS__})), \
                  (node *[]){__VA_ARGS__})
#define emit0(b, op, type) quoin_ir_emit(b, QUOIN_OP_##op, QUOIN_IR_##type, 0, NULL)
#define zero(b, type) quoin_ir_const(b, QUOIN_IR_##type, 0)

typedef struct attempt {
    void (*build)(builder *b);
    quoin_ir_stage stage;
} attempt;

static void build_and_verify(quoin_context *context, void *argument) {
    const attempt *a = argument;
    quoin_ir_function function = {.name = "f", .stage = a->stage};
    a->build(&(builder){.context = context, .function = &function, .block = &function.body});
    quoin_ir_verify(&(quoin_ir_verifier){.context = context, .after = "a test"}, &function);
}

/* A NULL complaint means that the function must be accepted. */
static void expect(void (*build)(builder *b), quoin_ir_stage stage, const char *complaint) {
    quoin_context context = {0};
    quoin_error *error = quoin_context_run(&context, build_and_verify, &(attempt){build, stage});
    if (complaint) {
        assert_contains(quoin_error_message(error), "internal error in 'f' after a test: ");
        assert_contains(quoin_error_message(error), complaint);
    } else {
        assert_string_equal(quoin_error_message(error), "");
    }
    quoin_error_release(error);
    quoin_arena_release(&context.arena);
}

/* A test whose body builds a function that is wrong at every stage. */
#define REJECTED(name, complaint)                            \
    static void build_##name(builder *b);                    \
    static void name(void **state) {                         \
        (void)state;                                         \
        expect(build_##name, QUOIN_STAGE_SOURCE, complaint); \
    }                                                        \
    static void build_##name(builder *b)

/* A test whose function is right at one stage, and wrong from the next. */
#define REJECTED_FROM(stage, name, complaint)                   \
    static void build_##name(builder *b);                       \
    static void name(void **state) {                            \
        (void)state;                                            \
        expect(build_##name, QUOIN_STAGE_##stage - 1, NULL);    \
        expect(build_##name, QUOIN_STAGE_##stage, complaint);   \
        expect(build_##name, QUOIN_STAGE_FLATTENED, complaint); \
    }                                                           \
    static void build_##name(builder *b)

static node *load(builder *b, quoin_ir_type type) {
    static quoin_ir_root root = {.kind = QUOIN_ROOT_BUFFER, .space = QUOIN_SPACE_GLOBAL};
    return quoin_ir_access_element(b, &root, zero(b, I64), quoin_ir_type_bits(type) / 8, type,
                                   NULL);
}

/* ---- Types ---- */

REJECTED(operands_of_two_types, "(add) has the wrong types") {
    emit(b, ADD, I32, zero(b, I32), zero(b, I64));
}

REJECTED(a_type_outside_the_signature, "(add) has the wrong types") {
    emit(b, ADD, F32, zero(b, F32), zero(b, F32));
}

REJECTED(a_wrong_result_type, "(slt) has the wrong types") {
    emit(b, SLT, I32, zero(b, I32), zero(b, I32));
}

REJECTED(a_missing_operand, "(add) has the wrong number of operands") {
    emit(b, ADD, I32, zero(b, I32));
}

REJECTED(swapped_tiles, "(tile_mad) has the wrong types") {
    emit(b, TILE_MAD, TILE_C, zero(b, TILE_B), zero(b, TILE_A), zero(b, TILE_C));
}

REJECTED(a_select_of_tiles, "(select) has the wrong types") {
    emit(b, SELECT, TILE_C, zero(b, BOOL), zero(b, TILE_C), zero(b, TILE_C));
}

REJECTED(a_bitcast_to_another_width, "(bitcast) has the wrong types") {
    emit(b, BITCAST, F64, zero(b, I32));
}

REJECTED(an_assignment_of_another_type, "(set) has the wrong types") {
    quoin_ir_set(b, quoin_ir_var(b, zero(b, I32)), zero(b, F32));
}

REJECTED(an_offset_without_a_root, "(load) has the wrong types") {
    load(b, QUOIN_IR_I32)->root = NULL;
}

REJECTED(an_extract_past_the_last_lane, "(extract) has the wrong types") {
    node *pair = load(b, QUOIN_IR_I32);
    pair->access.lanes = 2;
    quoin_ir_extract(b, QUOIN_IR_I32, pair, 2);
}

/* ---- Structure ---- */

REJECTED(a_value_used_after_its_block, "(clz) has an operand out of scope") {
    quoin_ir_block *outer = b->block;
    b->block = &emit0(b, BLOCK, VOID)->body;
    node *inner = load(b, QUOIN_IR_I32);
    b->block = outer;
    emit(b, CLZ, I32, inner);
}

REJECTED(a_variable_used_as_a_value, "(clz) has a variable as an operand") {
    emit(b, CLZ, I32, quoin_ir_var(b, zero(b, I32)));
}

REJECTED(an_exit_from_a_loop_that_has_ended, "(exit) has a target that does not enclose it") {
    quoin_ir_exit(b, emit0(b, LOOP, VOID));
}

REJECTED(a_node_after_an_exit, "(exit) has a node after it") {
    node *block = emit0(b, BLOCK, VOID);
    b->block = &block->body;
    quoin_ir_exit(b, block);
    block->body.last = block->body.last->next = emit0(b, FENCE, VOID);
}

REJECTED(a_tuple_in_a_block, "(tuple) has no place in a block") {
    emit(b, TUPLE, VOID, zero(b, I32));
}

REJECTED(two_nodes_with_one_id, "(lane) has the id of another node") {
    uint32_t id = emit0(b, LANE, I32)->id;
    emit0(b, LANE, I32)->id = id;
}

REJECTED(a_block_with_a_stale_end, "(fence) has a block that ends elsewhere") {
    node *first = emit0(b, LANE, I32);
    emit0(b, FENCE, VOID);
    b->block->last = first;
}

REJECTED(a_load_of_no_lanes, "(load) has an access that its operation does not match") {
    load(b, QUOIN_IR_I32)->access.lanes = 0;
}

REJECTED(a_value_of_another_work_item, "(clz) has another work-item's operand") {
    emit(b, CLZ, I32, load(b, QUOIN_IR_I32))->item = 1;
}

/* ---- Stages ---- */

REJECTED_FROM(INLINED, an_unanswered_query, "(dimensions) has outlived the pass that removes it") {
    emit0(b, DIMENSIONS, I32);
}

REJECTED_FROM(RESOLVED, a_pointer_variable, "(var) has a pointer") {
    quoin_ir_var(b, zero(b, PTR));
}

REJECTED_FROM(RESOLVED, an_access_through_a_pointer, "(load) has no root") {
    node *access = load(b, QUOIN_IR_I32);
    access->root = NULL;
    access->operands[0] = zero(b, PTR);
}

REJECTED_FROM(LOWERED, an_undecided_mad, "(fmad) has outlived the pass that removes it") {
    emit(b, FMAD, F32, zero(b, F32), zero(b, F32), zero(b, F32));
}

REJECTED_FROM(LOWERED, a_packed_member, "(load) has misaligned elements") {
    load(b, QUOIN_IR_I32)->access.alignment = 2;
}

REJECTED_FROM(TARGET, an_unknown_group_size, "(group_size) has outlived the pass that removes it") {
    emit0(b, GROUP_SIZE, I32);
}

REJECTED_FROM(TARGET, a_tile_in_memory, "(load) has a tile in memory") {
    load(b, QUOIN_IR_TILE_C);
}

REJECTED_FROM(FLATTENED, an_exit_across_a_loop, "(exit) has a target that is not the innermost") {
    node *outer = emit0(b, BLOCK, VOID);
    b->block = &outer->body;
    b->block = &emit0(b, LOOP, VOID)->body;
    quoin_ir_exit(b, outer);
}

/* ---- The table ---- */

static bool has(const quoin_ir_op_info *op, uint32_t flags) {
    return (op->flags & flags) != 0;
}

/* Passes rely on these, so a new row must keep to them. */
static void the_columns_of_each_operation_agree(void **state) {
    (void)state;
    for (const quoin_ir_op_info *op = quoin_ir_ops; op < quoin_ir_ops + QUOIN_OP_COUNT; op++) {
        bool accesses = has(op, QUOIN_IR_READS | QUOIN_IR_WRITES), is_pure = has(op, QUOIN_IR_PURE);
        bool uses_t = op->result == QUOIN_IR_SET_T;
        for (uint32_t i = 0; i < op->operand_count; i++)
            uses_t |= op->operands[i] == QUOIN_IR_SET_T;
        if (!op->result || uses_t != (op->t != 0))
            fail_msg("%s has an incomplete signature", op->name);
        bool is_hint = op->op_class == QUOIN_CLASS_HINT;
        if (accesses != (op->operands[0] == QUOIN_IR_SET_ADDRESS && !is_hint))
            fail_msg("%s must read or write exactly if it takes an address and is no hint",
                     op->name);
        if (is_pure && (accesses || has(op, QUOIN_IR_EFFECT | QUOIN_IR_CONVERGENT)))
            fail_msg("%s cannot be pure", op->name);
        if (has(op, QUOIN_IR_CONVERGENT) && op->scope == QUOIN_SCOPE_ITEM)
            fail_msg("%s is convergent, and so needs a wider scope", op->name);
        if (has(op, QUOIN_IR_VARIADIC) && !op->operand_count)
            fail_msg("%s has no operand to repeat", op->name);
        if (op->op_class & (QUOIN_CLASSES_ALU | QUOIN_CLASS_POINTER) &&
            (!is_pure || !op->operand_count || has(op, QUOIN_IR_VARIADIC)))
            fail_msg("%s must be a pure function of one to three operands", op->name);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(operands_of_two_types),
        cmocka_unit_test(a_type_outside_the_signature),
        cmocka_unit_test(a_wrong_result_type),
        cmocka_unit_test(a_missing_operand),
        cmocka_unit_test(swapped_tiles),
        cmocka_unit_test(a_select_of_tiles),
        cmocka_unit_test(a_bitcast_to_another_width),
        cmocka_unit_test(an_assignment_of_another_type),
        cmocka_unit_test(an_offset_without_a_root),
        cmocka_unit_test(an_extract_past_the_last_lane),
        cmocka_unit_test(a_value_used_after_its_block),
        cmocka_unit_test(a_variable_used_as_a_value),
        cmocka_unit_test(an_exit_from_a_loop_that_has_ended),
        cmocka_unit_test(a_node_after_an_exit),
        cmocka_unit_test(a_tuple_in_a_block),
        cmocka_unit_test(two_nodes_with_one_id),
        cmocka_unit_test(a_block_with_a_stale_end),
        cmocka_unit_test(a_load_of_no_lanes),
        cmocka_unit_test(a_value_of_another_work_item),
        cmocka_unit_test(an_unanswered_query),
        cmocka_unit_test(a_pointer_variable),
        cmocka_unit_test(an_access_through_a_pointer),
        cmocka_unit_test(an_undecided_mad),
        cmocka_unit_test(a_packed_member),
        cmocka_unit_test(an_unknown_group_size),
        cmocka_unit_test(a_tile_in_memory),
        cmocka_unit_test(an_exit_across_a_loop),
        cmocka_unit_test(the_columns_of_each_operation_agree),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
