#include "compiler/passes/numbering.h"

static uint32_t hash_of(const quoin_ir_node *node, uint32_t epoch) {
    uint64_t hash = (uint64_t)epoch << 32 | (uint32_t)node->op << 16 | node->type;
    hash = quoin_hash_mix(quoin_hash_mix(hash, 0), node->immediate);
    hash = quoin_hash_mix(hash, node->root ? node->root->index : 0);
    for (uint32_t i = 0; i < node->operand_count; i++)
        hash = quoin_hash_mix(hash, node->operands[i]->id);
    return (uint32_t)hash;
}

static bool alike(const quoin_ir_node *a, const quoin_ir_node *b) {
    if (a->op != b->op || a->type != b->type || a->immediate != b->immediate ||
        a->root != b->root || a->callee != b->callee || a->text != b->text ||
        a->operand_count != b->operand_count || a->access.lanes != b->access.lanes ||
        a->access.element_size != b->access.element_size ||
        a->access.alignment != b->access.alignment)
        return false;
    for (uint32_t i = 0; i < a->operand_count; i++)
        if (a->operands[i] != b->operands[i])
            return false;
    return true;
}

static quoin_ir_node *table_find(const quoin_numbering_table *table, const quoin_ir_node *model,
                                 uint32_t hash, uint32_t epoch) {
    uint32_t link = table->bucket_count ? table->buckets[hash & (table->bucket_count - 1)] : 0;
    while (link) {
        const quoin_numbering_entry *entry = &table->entries.items[link - 1];
        if (entry->hash == hash && entry->epoch == epoch && alike(entry->node, model))
            return entry->node;
        link = entry->previous;
    }
    return NULL;
}

static void table_link(quoin_numbering_table *table, size_t index) {
    quoin_numbering_entry *entry = &table->entries.items[index];
    uint32_t *bucket = &table->buckets[entry->hash & (table->bucket_count - 1)];
    entry->previous = *bucket;
    *bucket = (uint32_t)index + 1;
}

static void table_add(quoin_arena *arena, quoin_numbering_table *table,
                      quoin_numbering_entry entry) {
    if (table->entries.count == table->bucket_count) {
        table->bucket_count = table->bucket_count ? 4 * table->bucket_count : 128;
        table->buckets = QUOIN_NEW_ARRAY(arena, uint32_t, table->bucket_count);
        for (size_t i = 0; i < table->entries.count; i++)
            table_link(table, i);
    }
    QUOIN_PUSH(arena, table->entries, entry);
    table_link(table, table->entries.count - 1);
}

void quoin_numbering_forget(quoin_numbering *numbering, size_t mark) {
    quoin_numbering_table *table = &numbering->scoped;
    QUOIN_ASSERT(mark <= table->entries.count);
    while (table->entries.count > mark) {
        const quoin_numbering_entry *entry = &table->entries.items[--table->entries.count];
        table->buckets[entry->hash & (table->bucket_count - 1)] = entry->previous;
    }
}

quoin_ir_node *quoin_numbering_const(quoin_numbering *numbering, quoin_ir_type type,
                                     uint64_t bits) {
    quoin_ir_node model = {
        .op = QUOIN_OP_CONST, .type = type, .immediate = bits & quoin_ir_type_mask(type)};
    uint32_t hash = hash_of(&model, 0);
    quoin_ir_node *node = table_find(&numbering->constants, &model, hash, 0);
    if (!node) {
        node = quoin_ir_const(&numbering->builder, type, bits);
        table_add(&numbering->builder.context->arena, &numbering->constants,
                  (quoin_numbering_entry){.node = node, .hash = hash});
    }
    return node;
}

quoin_ir_node *quoin_numbering_intern(quoin_numbering *numbering, const quoin_ir_node *model,
                                      uint32_t epoch) {
    QUOIN_ASSERT(quoin_ir_has(model, QUOIN_IR_PURE) || model->op == QUOIN_OP_LOAD ||
                 model->op == QUOIN_OP_CALL);
    uint32_t hash = hash_of(model, epoch);
    quoin_ir_node *node = table_find(&numbering->scoped, model, hash, epoch);
    if (node)
        return node;

    node = quoin_ir_clone(&numbering->builder, model);
    table_add(&numbering->builder.context->arena, &numbering->scoped,
              (quoin_numbering_entry){.node = node, .hash = hash, .epoch = epoch});
    return node;
}
