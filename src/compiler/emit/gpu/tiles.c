/* tiles.c: finds whether each product multiplies halves or bfloats.
 *
 * A tile's type does not say, but the matrix units must know, so the format follows each tile from
 * its load, through any variables, to the product.
 */
#include "compiler/emit/gpu/gpu.h"

enum { HALF = 1, BFLOAT = 2 };

static unsigned format_of(const uint8_t *formats, const quoin_ir_node *node) {
    return quoin_ir_is_const(node) ? 0 : formats[node->id];
}

/* Whether it learnt anything. */
static bool spread(quoin_context *context, uint8_t *formats, const quoin_ir_block *block) {
    bool learnt = false;
    QUOIN_IR_EACH (node, block) {
        learnt |= spread(context, formats, &node->body);
        learnt |= spread(context, formats, &node->otherwise);
        const quoin_ir_node *holder = node->op == QUOIN_OP_SET ? node->target : node;
        unsigned given = 0;
        if (node->op == QUOIN_OP_TILE_MAD) {
            unsigned both =
                format_of(formats, node->operands[0]) | format_of(formats, node->operands[1]);
            if (both == (HALF | BFLOAT))
                quoin_fail(context, node->location,
                           "a GPU multiplies two half tiles or two bfloat tiles, but here the "
                           "formats may differ");
            node->immediate = both == BFLOAT ? QUOIN_IR_TILE_BFLOAT : 0;
        } else if (node->op == QUOIN_OP_TILE_LOAD) {
            given = node->immediate & QUOIN_IR_TILE_BFLOAT ? BFLOAT : HALF;
        } else if (node->op == QUOIN_OP_GET) {
            given = formats[node->target->id];
        } else if (node->op == QUOIN_OP_VAR || node->op == QUOIN_OP_SET) {
            given = format_of(formats, node->operands[0]);
        }
        learnt |= (given & ~formats[holder->id]) != 0;
        formats[holder->id] |= given;
    }
    return learnt;
}

void quoin_gpu_find_tile_formats(quoin_context *context, quoin_ir_function *function) {
    uint8_t *formats = QUOIN_NEW_ARRAY(&context->arena, uint8_t, function->node_count);
    while (spread(context, formats, &function->body))
        continue;
}
