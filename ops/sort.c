/* sort.c: a radix sort, with one pass for each byte of the keys, from the lowest. */
#include "op.h"

enum { DIGITS = 256, CUDA_ITEMS = 512, MAX_TURNS = 12, CPU_TURNS = 8 };

typedef struct list {
    quoin_operand keys, values; /* the values are optional */
} list;

static uint64_t bits_of_infinity(quoin_type type) {
    switch (type) {
    case QUOIN_TYPE_HALF: return 0x7c00;
    case QUOIN_TYPE_BFLOAT: return 0x7f80;
    case QUOIN_TYPE_FLOAT: return 0x7f800000;
    case QUOIN_TYPE_DOUBLE: return 0x7ff0000000000000;
    default: return 0;
    }
}

/* A tile leaves room in local memory for a second group, or for Metal's validation. */
static size_t choose_turns(const quoin_op *op, const list *from, size_t items) {
    size_t pair = quoin_type_size(from->keys.type) + quoin_type_size(from->values.type);
    size_t counters = (items / QUOIN_SUB_GROUP * sizeof(uint16_t) + 2 * sizeof(uint32_t)) * DIGITS;
    size_t turns = (op->device->max_local_bytes / 2 - counters) / (items * pair);
    return op->on_cpu ? CPU_TURNS : quoin_greatest(quoin_least(turns, MAX_TURNS), 1);
}

static list as_bits(quoin_op *op, list l) {
    l.keys = quoin_op_bits(op, l.keys);
    if (l.values.buffer)
        l.values = quoin_op_bits(op, l.values);
    return l;
}

static list make_temporary(quoin_op *op, list l) {
    l.keys = quoin_op_temporary(op, l.keys, 1);
    if (l.values.buffer)
        l.values = quoin_op_temporary(op, l.values, 1);
    return l;
}

static void sort(quoin_op *op, list to, list from, bool descending) {
    quoin_type type = from.keys.type;
    size_t n = from.keys.shape[0], passes = quoin_type_size(type);
    size_t items = op->on_cuda ? CUDA_ITEMS : DIGITS, turns = choose_turns(op, &from, items),
           groups = quoin_cover(n, items * turns);
    from = as_bits(op, from);
    to = as_bits(op, to);

    quoin_op_kernel kernel = {.file = "sort.cl"};
    QUOIN_DEFINE_TYPE(&kernel, KEY, from.keys.type);
    QUOIN_DEFINE_TYPE(&kernel, VALUE, from.values.buffer ? from.values.type : from.keys.type);
    QUOIN_DEFINE(&kernel, HAS_VALUES, from.values.buffer != NULL);
    QUOIN_DEFINE(&kernel, SIGNED,
                 type == QUOIN_TYPE_CHAR || type == QUOIN_TYPE_SHORT || type == QUOIN_TYPE_INT ||
                     type == QUOIN_TYPE_LONG);
    QUOIN_DEFINE(&kernel, INFINITE, bits_of_infinity(type));
    QUOIN_DEFINE(&kernel, ITEMS, items);
    QUOIN_DEFINE(&kernel, TURNS, turns);

    quoin_buffer *starts = quoin_op_scratch(op, DIGITS * groups, sizeof(uint32_t));
    list spare = passes > 1 ? make_temporary(op, to) : to;
    size_t flip = descending ? DIGITS - 1 : 0;
    for (size_t pass = 0; pass < passes; pass++) {
        list next = (passes - pass) % 2 ? to : spare;
        kernel.name = "count_digits";
        quoin_op_launch(
            op, &kernel,
            &(quoin_launch_desc){
                QUOIN_GROUPS(groups),
                QUOIN_ARGS(quoin_out(starts), quoin_in(from.keys.buffer), n, 8 * pass, flip)});
        quoin_op_scan_counts(op, starts, DIGITS * groups);
        kernel.name = "move_keys";
        quoin_arg values = next.values.buffer ? quoin_out(next.values.buffer) : quoin_null();
        quoin_op_launch(
            op, &kernel,
            &(quoin_launch_desc){QUOIN_GROUPS(groups),
                                 QUOIN_ARGS(quoin_out(next.keys.buffer), values,
                                            quoin_in(from.keys.buffer), quoin_op_read(&from.values),
                                            quoin_in(starts), n, 8 * pass, flip)});
        from = next;
    }
}

/* With several passes, the first writes only a temporary, so the outputs may be the inputs. */
static void place(quoin_op *op, quoin_operand *to, quoin_operand *from, bool has_several_passes) {
    *to = quoin_op_target(op, *to, quoin_operand_is_packed(to), has_several_passes ? from : NULL);
    *from = quoin_op_source(op, *from, quoin_operand_is_packed(from));
}

static quoin_code check_and_sort(quoin_op *op, list to, list from, const quoin_sort_desc *desc) {
    static const quoin_sort_desc defaults;
    desc = desc ? desc : &defaults;
    QUOIN_OP_CHECK_RESERVED(op, desc);
    quoin_op_check_rank(op, &from.keys, 1, 1);
    quoin_op_check_shape(op, &to.keys, &from.keys);
    quoin_op_check_limit(op, &from.keys, from.keys.shape[0], "elements", INT32_MAX);
    if (op->is_refused || !from.keys.shape[0])
        return quoin_op_end(op);
    bool has_several_passes = quoin_type_size(from.keys.type) > 1;
    place(op, &to.keys, &from.keys, has_several_passes);
    if (from.values.buffer)
        place(op, &to.values, &from.values, has_several_passes);
    sort(op, to, from, desc->descending);
    return quoin_op_end(op);
}

quoin_code quoin_ops_sort(quoin_ops *ops, quoin_stream *stream, quoin_buffer *sorted_keys,
                          quoin_buffer *keys, const quoin_sort_desc *desc) {
    quoin_op op;
    quoin_op_begin(&op, ops, stream, "sort", QUOIN_FEATURE_SUB_GROUPS, sorted_keys, NULL);
    list from = {.keys = quoin_op_input(&op, keys, "keys", QUOIN_SCALARS)};
    list to = {.keys = quoin_op_output(&op, sorted_keys, "sorted_keys", 1U << from.keys.type)};
    return check_and_sort(&op, to, from, desc);
}

quoin_code quoin_ops_sort_pairs(quoin_ops *ops, quoin_stream *stream, quoin_buffer *sorted_keys,
                                quoin_buffer *sorted_values, quoin_buffer *keys,
                                quoin_buffer *values, const quoin_sort_desc *desc) {
    quoin_op op;
    quoin_op_begin(&op, ops, stream, "sort_pairs", QUOIN_FEATURE_SUB_GROUPS, sorted_keys,
                   sorted_values);
    list from, to;
    from.keys = quoin_op_input(&op, keys, "keys", QUOIN_SCALARS);
    from.values = quoin_op_input(&op, values, "values", QUOIN_SCALARS);
    to.keys = quoin_op_output(&op, sorted_keys, "sorted_keys", 1U << from.keys.type);
    to.values = quoin_op_output(&op, sorted_values, "sorted_values", 1U << from.values.type);
    quoin_op_check_shape(&op, &from.values, &from.keys);
    quoin_op_check_shape(&op, &to.values, &from.keys);
    QUOIN_OP_REQUIRE(&op, !quoin_buffer_overlap(sorted_keys, sorted_values),
                     "'sorted_keys' and 'sorted_values' overlap");
    return check_and_sort(&op, to, from, desc);
}
