/* tiles.c: tiles as SIMD-group matrices.
 *
 * The IR has one type for an operand tile, and names the format only where one is loaded or
 * multiplied. MSL has a type for each format, so the format is passed on to the variables here.
 */
#include "compiler/emit/msl/msl.h"
#include "compiler/ir/transform.h"

typedef struct formats {
    const char **names; /* by node id; NULL until known */
    bool has_changed;
} formats;

static void name_format(formats *f, const quoin_ir_node *node, const char *name) {
    if (name && !quoin_ir_is_const(node) && !f->names[node->id]) {
        f->names[node->id] = name;
        f->has_changed = true;
    }
}

static void share_format(formats *f, const quoin_ir_node *node, const quoin_ir_node *tile) {
    if (!quoin_gpu_is_operand_tile(tile->type) || quoin_ir_is_const(tile))
        return;
    name_format(f, node, f->names[tile->id]);
    name_format(f, tile, f->names[node->id]);
}

static void spread_format(void *state, quoin_ir_node *node) {
    if (node->op == QUOIN_OP_TILE_MAD ||
        (node->op == QUOIN_OP_TILE_LOAD && quoin_gpu_is_operand_tile(node->type)))
        name_format(state, node, node->immediate & QUOIN_IR_TILE_BFLOAT ? "bfloat" : "half");
    for (uint32_t i = 0; i < node->operand_count; i++)
        share_format(state, node, node->operands[i]);
    if (node->op == QUOIN_OP_GET || node->op == QUOIN_OP_SET)
        share_format(state, node, node->target);
}

/* A tile that meets no load and no product can have either format. */
static void default_format(void *state, quoin_ir_node *node) {
    name_format(state, node, "half");
}

void quoin_msl_name_tile_formats(quoin_gpu_writer *writer) {
    const quoin_ir_function *entry = writer->program->entry;
    formats f = {.names =
                     QUOIN_NEW_ARRAY(&writer->context->arena, const char *, entry->node_count)};
    do {
        f.has_changed = false;
        quoin_ir_walk(&entry->body, spread_format, &f);
    } while (f.has_changed);
    quoin_ir_walk(&entry->body, default_format, &f);
    writer->tile_formats = f.names;
}

static bool loads_bfloat_tiles(const quoin_ir_block *block) {
    QUOIN_IR_EACH (node, block) {
        if ((node->op == QUOIN_OP_TILE_LOAD && node->immediate & QUOIN_IR_TILE_BFLOAT) ||
            loads_bfloat_tiles(&node->body) || loads_bfloat_tiles(&node->otherwise))
            return true;
    }
    return false;
}

/* MSL 3.0 has no bfloat, so such tiles are converted to float by way of threadgroup memory. */
bool quoin_msl_widens_bfloats(const quoin_gpu_writer *writer) {
    return writer->program->target.version < QUOIN_MSL_WITH_BFLOAT &&
           loads_bfloat_tiles(&writer->program->entry->body);
}

const char *quoin_msl_tile(quoin_gpu_writer *writer, const quoin_ir_node *node,
                           const char *pointer) {
    const quoin_ir_root *root = node->root;
    if (root->kind != QUOIN_ROOT_BUFFER && root->space != QUOIN_SPACE_LOCAL)
        quoin_raise(writer->context, node->location,
                    "on Metal, a tile must lie in a buffer or in local memory");
    const char *space = root->kind == QUOIN_ROOT_BUFFER ? "device" : "threadgroup";
    const char *layout =
        QUOIN_GPU_FORMAT(writer, "%s, %s", quoin_gpu_operand(writer, node, 1),
                         node->immediate & QUOIN_IR_TILE_TRANSPOSED ? "true" : "false");
    if (node->op == QUOIN_OP_TILE_STORE)
        return QUOIN_GPU_FORMAT(writer, "q_tile_store(%s, (%s float *)(%s), %s)",
                                quoin_gpu_operand(writer, node, 2), space, pointer, layout);
    bool is_sum = node->type == QUOIN_IR_TILE_C;
    if (!is_sum && node->immediate & QUOIN_IR_TILE_BFLOAT &&
        writer->program->target.version < QUOIN_MSL_WITH_BFLOAT)
        return QUOIN_GPU_FORMAT(writer,
                                "q_tile_widen((const %s ushort *)(%s), %s, "
                                "q_stage + 64u * q_sub_group, q_lane)",
                                space, pointer, layout);
    const char *type = is_sum ? "float" : writer->tile_formats[node->id];
    return QUOIN_GPU_FORMAT(writer, "q_tile_load<%s>((const %s %s *)(%s), %s)", type, space, type,
                            pointer, layout);
}
