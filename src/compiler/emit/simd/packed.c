/* packed.c: loads and stores of consecutive short vectors, such as float4.
 *
 * Memory has x0 y0 z0 w0 x1 y1 ..., while the pieces have x0 x1 x2 ... So a load must deinterleave
 * its registers with shuffles, and a store must interleave them again.
 *
 * Often a store applies one formula to every component, as y[i] = a * x[i] does. It then computes
 * on the registers in memory order instead, and the C compiler drops the unused shuffles.
 */
#include "compiler/emit/simd/simd.h"

enum { MAX_LANES = 16, MAX_TREE_NODES = 24, BLOCK_BYTES = 16 };

/* ---- Elements treated alike ---- */

static bool is_elementwise(const quoin_ir_node *node) {
    return quoin_ir_is(node, QUOIN_CLASS_ARITHMETIC) && node->op != QUOIN_OP_NOT;
}

static bool are_uniform(const quoin_simd *e, quoin_ir_node *const *nodes, uint32_t count) {
    for (uint32_t i = 0; i < count; i++)
        if (!quoin_simd_is_uniform(e, nodes[i]))
            return false;
    return true;
}

static void operands_of(quoin_ir_node *const *nodes, uint32_t count, uint32_t index,
                        quoin_ir_node **operands) {
    for (uint32_t i = 0; i < count; i++)
        operands[i] = nodes[i]->operands[index];
}

/* Whether the nodes, one for each component, all apply the same formula to uniform values and to
 * their own components of packed loads in this phase. */
static bool are_alike(const quoin_simd *e, quoin_ir_node *const *nodes, uint32_t count,
                      uint32_t phase, uint32_t *budget) {
    if (are_uniform(e, nodes, count))
        return true;
    const quoin_ir_node *first = nodes[0];
    for (uint32_t i = 0; i < count; i++) {
        if (nodes[i]->op != first->op || quoin_simd_kind(e, nodes[i]) != QUOIN_SHAPE_VARYING ||
            e->nodes[nodes[i]->id].phase != phase)
            return false;
        if (first->op == QUOIN_OP_EXTRACT &&
            (nodes[i]->operands[0] != first->operands[0] || nodes[i]->immediate != i))
            return false;
    }
    if (first->op == QUOIN_OP_EXTRACT)
        return e->nodes[first->operands[0]->id].is_packed &&
               first->operands[0]->access.lanes == count;
    if (!is_elementwise(first) || !*budget)
        return false;
    --*budget;
    for (uint32_t index = 0; index < first->operand_count; index++) {
        quoin_ir_node *operands[MAX_LANES];
        operands_of(nodes, count, index, operands);
        if (!are_alike(e, operands, count, phase, budget))
            return false;
    }
    return true;
}

/* Register number r of the nodes' values in memory order. */
static const char *alike_register(quoin_simd *e, quoin_ir_node *const *nodes, uint32_t count,
                                  uint32_t r) {
    const quoin_ir_node *first = nodes[0];
    const char *type = quoin_simd_vector_type(first->type);
    if (are_uniform(e, nodes, count)) {
        uint32_t lanes = quoin_simd_piece_lanes(e, first->type);
        const char *list = "";
        for (uint32_t l = 0; l < lanes; l++)
            list = TEXT("%s%s, ", list, quoin_simd_scalar(e, nodes[(r * lanes + l) % count]));
        return quoin_simd_temporary(e, type, TEXT("{%s}", list));
    }
    if (first->op == QUOIN_OP_EXTRACT)
        return TEXT("r%u_%u", first->operands[0]->id, r);
    const char *x[3] = {"", "", ""};
    for (uint32_t index = 0; index < first->operand_count; index++) {
        quoin_ir_node *operands[MAX_LANES];
        operands_of(nodes, count, index, operands);
        x[index] = alike_register(e, operands, count, r);
    }
    return quoin_simd_temporary(e, type, quoin_simd_vector_value(e, first, x));
}

/* ---- Shuffles ---- */

/* AVX2 shuffles cheaply only within each half of a register. So there, each half is loaded, stored
 * and shuffled as if it were a register. */
static bool goes_by_halves(const quoin_simd *e, const quoin_ir_node *access) {
    return e->lanes == 8 && access->access.lanes > 1 && access->access.element_size >= 4;
}

/* One step of deinterleaving for a load, or of interleaving for a store. It takes log2(lanes)
 * steps. */
static void interleave(quoin_simd *e, const quoin_ir_node *access, quoin_ir_type type,
                       const char **registers) {
    bool to_memory = access->op == QUOIN_OP_STORE;
    uint32_t lanes = quoin_simd_piece_lanes(e, type), half = access->access.lanes / 2u;
    uint32_t block = goes_by_halves(e, access) ? lanes / 2 : lanes;
    const char *next[MAX_LANES];
    for (uint32_t i = 0; i < half; i++) {
        for (uint32_t side = 0; side < 2; side++) {
            uint32_t from[QUOIN_MAX_BUNDLE_WIDTH];
            for (uint32_t l = 0; l < lanes; l++) {
                uint32_t own = l % block;
                uint32_t source =
                    to_memory ? (side * block + own) / 2 + own % 2 * block : 2 * own + side;
                from[l] = source / block * lanes + (l - own) + source % block;
            }
            if (to_memory)
                next[2 * i + side] =
                    quoin_simd_shuffle(e, type, registers[i], registers[half + i], from);
            else
                next[side * half + i] =
                    quoin_simd_shuffle(e, type, registers[2 * i], registers[2 * i + 1], from);
        }
    }
    for (uint32_t i = 0; i < 2 * half; i++)
        registers[i] = next[i];
}

void quoin_simd_define_loaded(quoin_simd *e, const quoin_ir_node *load, uint32_t element,
                              uint32_t piece, const char *value) {
    const char *type = quoin_simd_vector_type(load->type);
    if (load->access.lanes == 1)
        quoin_simd_define_piece(e, load, piece, TEXT("(%s)%s", type, value));
    else
        LINE("%s w%u_%u_%u = (%s)%s;", type, load->id, element, piece, type, value);
}

void quoin_simd_load_packed(quoin_simd *e, const quoin_ir_node *load, const char *address) {
    uint32_t count = load->access.lanes, element = load->access.element_size;
    uint32_t piece_bytes = quoin_simd_piece_lanes(e, load->type) * element;
    const char *type = quoin_simd_vector_type(load->type);
    e->nodes[load->id].is_packed = count > 1;
    for (uint32_t k = 0; k < quoin_simd_piece_count(e, load->type); k++) {
        const char *registers[MAX_LANES];
        for (uint32_t i = 0; i < count; i++) {
            uint32_t r = k * count + i;
            registers[i] = TEXT("LOAD%u(%s + %u)", element, address, r * piece_bytes);
            if (count > 1)
                LINE("%s r%u_%u = (%s)%s;", type, load->id, r, type, registers[i]);
            if (goes_by_halves(e, load))
                registers[i] = quoin_simd_temporary(e, "VI",
                                                    TEXT("LOAD_HALVES(%s + %u, %u)", address,
                                                         k * count * piece_bytes + i * BLOCK_BYTES,
                                                         count * BLOCK_BYTES));
        }
        for (uint32_t n = count; n > 1; n /= 2)
            interleave(e, load, load->type, registers);
        for (uint32_t i = 0; i < count; i++)
            quoin_simd_define_loaded(e, load, i, k, registers[i]);
    }
}

void quoin_simd_store_packed(quoin_simd *e, const quoin_ir_node *store, const char *address) {
    quoin_ir_node *const *values = store->operands + 1;
    quoin_ir_type type = values[0]->type;
    uint32_t count = store->access.lanes, element = store->access.element_size;
    uint32_t piece_bytes = quoin_simd_piece_lanes(e, type) * element, budget = MAX_TREE_NODES;
    bool is_alike = count > 1 && are_alike(e, values, count, e->nodes[store->id].phase, &budget);
    for (uint32_t k = 0; k < quoin_simd_piece_count(e, type); k++) {
        const char *registers[MAX_LANES];
        for (uint32_t i = 0; i < count; i++)
            registers[i] = is_alike ? alike_register(e, values, count, k * count + i)
                                    : quoin_simd_piece(e, values[i], k);
        for (uint32_t n = count; n > 1 && !is_alike; n /= 2)
            interleave(e, store, type, registers);
        for (uint32_t i = 0; i < count; i++) {
            if (goes_by_halves(e, store) && !is_alike)
                LINE("STORE_HALVES(%s + %u, %u, %s);", address,
                     k * count * piece_bytes + i * BLOCK_BYTES, count * BLOCK_BYTES, registers[i]);
            else
                LINE("STORE%u(%s + %u, %s);", element, address, (k * count + i) * piece_bytes,
                     registers[i]);
        }
    }
}
