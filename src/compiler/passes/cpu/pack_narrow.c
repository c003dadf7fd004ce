/* pack_narrow.c: turns an aligned access to several narrow elements, such as a uchar4, into an
 * access to whole 32-bit words. Shifts and masks then pack or unpack the elements. Those work
 * within a SIMD lane, and so cost far less than shuffling bytes between lanes. */
#include "compiler/passes/passes.h"

enum { WORD_BYTES = 4, MAX_WORDS = 8 };

static bool is_packable(const quoin_ir_node *node) {
    uint32_t bytes = (uint32_t)node->access.element_size * node->access.lanes;
    return (node->op == QUOIN_OP_LOAD || node->op == QUOIN_OP_STORE) &&
           node->access.element_size < WORD_BYTES && bytes % WORD_BYTES == 0 &&
           node->access.alignment >= WORD_BYTES && node->root->kind != QUOIN_ROOT_PRIVATE;
}

static quoin_ir_node *unknown(quoin_ir_node *node) {
    if (!quoin_ir_is_const(node))
        node->interval = quoin_ir_full_interval(node->type);
    return node;
}

static quoin_ir_node *with_constant(quoin_ir_builder *b, quoin_ir_op op, quoin_ir_node *a,
                                    uint32_t constant) {
    return unknown(quoin_ir_binary(b, op, a, quoin_ir_const(b, QUOIN_IR_I32, constant)));
}

static void widen(quoin_ir_node *access) {
    access->access.lanes = access->access.lanes * access->access.element_size / WORD_BYTES;
    access->access.element_size = WORD_BYTES;
}

static void pack_store(quoin_ir_builder *b, quoin_ir_node *store) {
    uint32_t bits = 8u * store->access.element_size, per_word = 32 / bits;
    quoin_ir_node *words[MAX_WORDS] = {0};
    for (uint32_t i = 0; i < store->access.lanes; i++) {
        quoin_ir_node *part =
            with_constant(b, QUOIN_OP_AND, store->operands[1 + i], (1u << bits) - 1);
        part = with_constant(b, QUOIN_OP_SHL, part, i % per_word * bits);
        quoin_ir_node **word = &words[i / per_word];
        *word = *word ? unknown(quoin_ir_binary(b, QUOIN_OP_OR, *word, part)) : part;
    }
    widen(store);
    store->operand_count = 1u + store->access.lanes;
    for (uint32_t i = 0; i < store->access.lanes; i++)
        store->operands[1 + i] = words[i];
}

/* The EXTRACT becomes the AND that cuts its element out, so its users need no change. */
static void unpack_extract(quoin_ir_builder *b, quoin_ir_node *extract, uint32_t element_size) {
    uint32_t bits = 8 * element_size, per_word = 32 / bits, index = (uint32_t)extract->immediate;
    quoin_ir_node *word = extract->operands[0];
    if (word->access.lanes > 1)
        word = unknown(quoin_ir_extract(b, QUOIN_IR_I32, word, index / per_word));
    extract->op = QUOIN_OP_AND;
    extract->immediate = 0;
    extract->operand_count = 2;
    extract->operands = QUOIN_NEW_ARRAY(&b->context->arena, quoin_ir_node *, 2);
    extract->operands[0] = with_constant(b, QUOIN_OP_LSHR, word, index % per_word * bits);
    extract->operands[1] = quoin_ir_const(b, QUOIN_IR_I32, (1u << bits) - 1);
}

/* element_sizes has, by id, the element size that each widened LOAD had before. */
static void pack_block(quoin_ir_builder *b, quoin_ir_block *block, uint8_t *element_sizes) {
    quoin_ir_node *node = block->first;
    *block = (quoin_ir_block){0};
    for (quoin_ir_node *next; node; node = next) {
        next = node->next;
        pack_block(b, &node->body, element_sizes);
        pack_block(b, &node->otherwise, element_sizes);
        b->block = block;
        if (node->op == QUOIN_OP_EXTRACT && element_sizes[node->operands[0]->id]) {
            unpack_extract(b, node, element_sizes[node->operands[0]->id]);
        } else if (is_packable(node) && node->op == QUOIN_OP_STORE) {
            pack_store(b, node);
        } else if (is_packable(node)) {
            element_sizes[node->id] = node->access.element_size;
            widen(unknown(node));
        }
        node->next = NULL;
        quoin_ir_append(block, node);
    }
}

void quoin_pack_narrow(quoin_job *job, quoin_ir_function *function) {
    quoin_ir_builder builder = {.context = job->context, .function = function};
    pack_block(&builder, &function->body,
               QUOIN_NEW_ARRAY(job->arena, uint8_t, function->node_count + 1));
}
