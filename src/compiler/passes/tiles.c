/* tiles.c: tells each TILE_MAD whether its operands hold half or bfloat.
 *
 * A tile's type does not say which, but the load that made it does. Union-find puts the tiles that
 * meet in a variable or in a product into one class. All loads of a class must agree.
 */
#include "compiler/ir/transform.h"
#include "compiler/passes/passes.h"

typedef struct classes {
    quoin_job *job;
    quoin_ir_node **parents; /* by node id; NULL for the node that stands for a class */
    quoin_ir_node **loads;   /* by that node's id */
} classes;

static bool is_operand_tile(const quoin_ir_node *node) {
    return (node->type == QUOIN_IR_TILE_A || node->type == QUOIN_IR_TILE_B) &&
           !quoin_ir_is_const(node);
}

static quoin_ir_node *class_of(classes *c, quoin_ir_node *node) {
    quoin_ir_node *top = node;
    while (c->parents[top->id])
        top = c->parents[top->id];
    while (node != top) {
        quoin_ir_node *next = c->parents[node->id];
        c->parents[node->id] = top;
        node = next;
    }
    return top;
}

static void unite(classes *c, quoin_ir_node *a, quoin_ir_node *b) {
    if (is_operand_tile(a) && is_operand_tile(b) && class_of(c, a) != class_of(c, b))
        c->parents[class_of(c, a)->id] = class_of(c, b);
}

static void link_tiles(void *state, quoin_ir_node *node) {
    switch (node->op) {
    case QUOIN_OP_VAR: unite(state, node, node->operands[0]); break;
    case QUOIN_OP_GET: unite(state, node, node->target); break;
    case QUOIN_OP_SET: unite(state, node->target, node->operands[0]); break;
    case QUOIN_OP_TILE_MAD: unite(state, node->operands[0], node->operands[1]); break;
    default: break;
    }
}

static void note_load(void *state, quoin_ir_node *node) {
    classes *c = state;
    if (node->op != QUOIN_OP_TILE_LOAD || !is_operand_tile(node))
        return;
    quoin_ir_node **load = &c->loads[class_of(c, node)->id];
    if (*load && ((*load)->immediate ^ node->immediate) & QUOIN_IR_TILE_BFLOAT)
        quoin_raise(c->job->context, node->location,
                    "tiles of half and of bfloat cannot share a variable or a product");
    *load = node;
}

static void mark_product(void *state, quoin_ir_node *node) {
    classes *c = state;
    for (int i = 0; i < 2 && node->op == QUOIN_OP_TILE_MAD; i++) {
        quoin_ir_node *tile = node->operands[i];
        const quoin_ir_node *load = is_operand_tile(tile) ? c->loads[class_of(c, tile)->id] : NULL;
        node->immediate |= load ? load->immediate & QUOIN_IR_TILE_BFLOAT : 0;
    }
}

void quoin_type_tiles(quoin_job *job, quoin_ir_function *function) {
    classes c = {job, QUOIN_NEW_ARRAY(job->arena, quoin_ir_node *, function->node_count),
                 QUOIN_NEW_ARRAY(job->arena, quoin_ir_node *, function->node_count)};
    quoin_ir_walk(&function->body, link_tiles, &c);
    quoin_ir_walk(&function->body, note_load, &c);
    quoin_ir_walk(&function->body, mark_product, &c);
}
