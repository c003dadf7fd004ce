/* text.c: lines, literals and preludes. */
#include <inttypes.h>
#include <string.h>

#include "compiler/emit/gpu/gpu.h"

const char *const quoin_gpu_types[QUOIN_IR_TYPE_COUNT] = {
    [QUOIN_IR_BOOL] = "bool",     [QUOIN_IR_I32] = "uint",          [QUOIN_IR_I64] = "ulong",
    [QUOIN_IR_F32] = "float",     [QUOIN_IR_F64] = "double",        [QUOIN_IR_TILE_A] = "q_tile",
    [QUOIN_IR_TILE_B] = "q_tile", [QUOIN_IR_TILE_C] = "q_tile_sum",
};

void quoin_gpu_line(quoin_gpu_writer *writer, const char *format, ...) {
    static const char spaces[] = "                                ";
    quoin_text *text = &writer->text;
    if (format[0] == '}')
        writer->depth--;
    quoin_text_append(text, spaces, QUOIN_MIN((size_t)writer->depth * 2, sizeof spaces - 1));
    va_list arguments;
    va_start(arguments, format);
    quoin_text_vformat(text, format, arguments);
    va_end(arguments);
    if (text->data[text->size - 1] == '{')
        writer->depth++;
    quoin_text_add(text, "\n");
}

/* Floats are written as their bits, which is exact and the same in every locale. */
static const char *literal(quoin_gpu_writer *writer, const quoin_ir_node *node) {
    const char *bitcast = writer->dialect->bitcasts[node->type];
    uint64_t bits = node->immediate;
    switch (node->type) {
    case QUOIN_IR_BOOL: return bits ? "true" : "false";
    case QUOIN_IR_I32: return QUOIN_GPU_FORMAT(writer, "%" PRIu32 "u", (uint32_t)bits);
    case QUOIN_IR_F32: return QUOIN_GPU_FORMAT(writer, "%s(0x%08" PRIx64 "u)", bitcast, bits);
    case QUOIN_IR_F64: return QUOIN_GPU_FORMAT(writer, "%s(0x%016" PRIx64 "UL)", bitcast, bits);
    case QUOIN_IR_TILE_A:
    case QUOIN_IR_TILE_B: return "q_tile_zero()";
    case QUOIN_IR_TILE_C: return "q_tile_fill(0.0f)";
    default: return QUOIN_GPU_FORMAT(writer, "%" PRIu64 "UL", bits);
    }
}

const char *quoin_gpu_value(quoin_gpu_writer *writer, const quoin_ir_node *node) {
    if (node->op == QUOIN_OP_CONST)
        return literal(writer, node);
    if (node->op == QUOIN_OP_PARAM)
        return QUOIN_GPU_FORMAT(writer, "p%" PRIu64, node->immediate);
    return QUOIN_GPU_FORMAT(writer, "v%u", node->id);
}

const char *quoin_gpu_type(quoin_gpu_writer *writer, const quoin_ir_node *node) {
    if (writer->tile_formats && quoin_gpu_is_operand_tile(node->type))
        return QUOIN_GPU_FORMAT(writer, "q_tile_%s", writer->tile_formats[node->id]);
    return quoin_gpu_types[node->type];
}

/* A constant tile has no format of its own, so it takes that of the node which uses it. */
static const char *zero_for(quoin_gpu_writer *writer, const quoin_ir_node *user,
                            quoin_ir_type type) {
    if (writer->tile_formats && quoin_gpu_is_operand_tile(type))
        return QUOIN_GPU_FORMAT(writer, "q_tile_%s_zero()", writer->tile_formats[user->id]);
    return literal(writer, &(quoin_ir_node){.op = QUOIN_OP_CONST, .type = type});
}

const char *quoin_gpu_zero(quoin_gpu_writer *writer, const quoin_ir_node *node) {
    return zero_for(writer, node, node->type);
}

const char *quoin_gpu_operand(quoin_gpu_writer *writer, const quoin_ir_node *node, uint32_t index) {
    const quoin_ir_node *operand = node->operands[index];
    if (quoin_ir_is_const(operand) && quoin_ir_is_tile(operand->type))
        return zero_for(writer, node, operand->type);
    return quoin_gpu_value(writer, operand);
}

static const char *signed_type(quoin_ir_type type) {
    return quoin_ir_type_bits(type) == 64 ? "long" : "int";
}

const char *quoin_gpu_expand(quoin_gpu_writer *writer, const quoin_ir_node *node,
                             const char *pattern) {
    quoin_text text = {.arena = &writer->context->arena};
    for (const char *mark; (mark = strchr(pattern, '$')); pattern = mark + 2) {
        quoin_text_append(&text, pattern, (size_t)(mark - pattern));
        if (mark[1] == 'T')
            quoin_text_add(&text, quoin_gpu_types[node->type]);
        else if (mark[1] == 'S')
            quoin_text_add(&text, signed_type(node->operands[0]->type));
        else
            quoin_text_add(&text, quoin_gpu_operand(writer, node, (uint32_t)(mark[1] - '0')));
    }
    quoin_text_add(&text, pattern);
    return text.data;
}

bool quoin_gpu_combines_signed(const quoin_ir_node *node) {
    return quoin_ir_is_integer(node->type) &&
           (node->immediate == QUOIN_COMBINE_SMIN || node->immediate == QUOIN_COMBINE_SMAX);
}

const char *quoin_gpu_combined_type(const quoin_ir_node *node) {
    return quoin_gpu_combines_signed(node) ? signed_type(node->type) : quoin_gpu_types[node->type];
}

const char *quoin_gpu_argument(quoin_gpu_writer *writer, const char *type, size_t offset) {
    const quoin_ir_root block = {.kind = QUOIN_ROOT_ARGUMENTS};
    return QUOIN_GPU_FORMAT(writer, "*(%s%s *)(q_arguments + %zu)",
                            writer->dialect->qualifier(&block), type, offset);
}

typedef struct prelude_part {
    const char *name, *text;
    bool is_needed;
} prelude_part;

typedef QUOIN_LIST(prelude_part) part_list;

/* Gives the text before the file's first part. */
static const char *split_prelude(quoin_arena *arena, const char *file_name, part_list *parts) {
    static const char marker[] = "\n//: ";
    const quoin_embedded_file *file = quoin_prelude_files;
    while (strcmp(file->name, file_name) != 0)
        file++;

    char *head = quoin_arena_copy(arena, file->text, file->size);
    for (char *next = head; (next = strstr(next, marker));) {
        char *name = next + strlen(marker);
        *next = '\0';
        next = strchr(name, '\n');
        *next++ = '\0';
        QUOIN_PUSH(arena, *parts, (prelude_part){.name = name, .text = next});
    }
    return head;
}

void quoin_gpu_prelude(quoin_gpu_writer *writer, quoin_text *out) {
    const quoin_gpu_dialect *dialect = writer->dialect;
    part_list parts = {0};
    const char *head = split_prelude(&writer->context->arena, dialect->preludes[0], &parts);
    for (size_t i = 1; i < QUOIN_COUNT(dialect->preludes) && writer->products; i++)
        if (dialect->preludes[i])
            split_prelude(&writer->context->arena, dialect->preludes[i], &parts);
    for (size_t i = parts.count; i-- > 0;) {
        prelude_part *part = &parts.items[i];
        part->is_needed = strstr(writer->text.data, part->name) != NULL;
        for (size_t j = i + 1; j < parts.count && !part->is_needed; j++)
            part->is_needed = parts.items[j].is_needed && strstr(parts.items[j].text, part->name);
    }

    if (writer->settings)
        quoin_text_add(out, writer->settings);
    /* The file's opening comment is for its readers alone. */
    quoin_text_add(out, strstr(head, "\n\n") + 2);
    for (size_t i = 0; i < parts.count; i++)
        if (parts.items[i].is_needed)
            quoin_text_format(out, "\n%s", parts.items[i].text);
    quoin_text_add(out, "\n");
}
