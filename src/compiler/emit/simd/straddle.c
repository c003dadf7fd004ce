/* straddle.c: misaligned accesses to private memory.
 *
 * The processor moves misaligned elements of all other memory itself. But the lanes' copies of a
 * private array are interleaved, so the bytes of such an element may lie in two granules that are
 * far apart. The usual code fails its check for it, and does nothing. The code here follows that,
 * and has the library repeat the access byte by byte, through the bounce buffer.
 */
#include "compiler/emit/simd/access.h"

/* A test that is true if an active lane is misaligned. */
static const char *any_is_misaligned(quoin_simd *e, const access *a) {
    if (quoin_simd_is_uniform(e, a->index))
        return TEXT("%s & %u", quoin_simd_first_offset(e, a), a->misaligned);
    const char *lanes = "";
    for (uint32_t k = 0; k < quoin_simd_piece_count(e, QUOIN_IR_BOOL); k++)
        lanes = TEXT("%s%s(%s & %s)", lanes, k ? " | " : "", quoin_simd_misaligned_lanes(e, a, k),
                     quoin_simd_mask_piece(e, e->mask, k));
    return TEXT("BITS(%s)", lanes);
}

static void move(quoin_simd *e, const access *a, const char *lanes) {
    bool is_uniform = quoin_simd_is_uniform(e, a->index);
    const char *description = quoin_simd_slow_description(e, a);
    const char *index = is_uniform ? quoin_simd_scalar(e, a->index) : "0";
    const char *indices = is_uniform ? "0" : quoin_simd_array(e, a->index);
    LINE("move_private(&%s, bounce, %s, %s, %s, %s, %s, %s, %u, %u, %u);", description, a->root,
         a->size, a->base, index, indices, lanes, a->element, granule_of(e, a), e->bundle.width);
}

/* While the lanes run one at a time. */
static void repeat_for_lane(quoin_simd *e, const access *a) {
    const char *type = quoin_simd_scalar_type(a->type);
    for (uint32_t i = 0; a->is_store && i < a->lanes; i++)
        LINE("((%s *)bounce)[%u + l] = %s;", type, i * e->bundle.width,
             quoin_simd_scalar(e, a->node->operands[1 + i]));
    move(e, a, "1u << l");
    for (uint32_t i = 0; !a->is_store && i < a->lanes; i++)
        LINE("%s = ((%s *)bounce)[%u + l];",
             a->lanes == 1 ? TEXT("s%u", a->node->id) : TEXT("w%u_%u", a->node->id, i), type,
             i * e->bundle.width);
}

static void repeat_for_bundle(quoin_simd *e, const access *a) {
    uint32_t count = quoin_simd_piece_count(e, a->type), id = a->node->id;
    for (uint32_t i = 0; a->is_store && i < a->lanes; i++)
        for (uint32_t k = 0; k < count; k++)
            LINE("STORE4((UV *)bounce + %u, %s);", i * count + k,
                 quoin_simd_piece(e, a->node->operands[1 + i], k));
    move(e, a, quoin_simd_mask_bits(e, e->mask));
    for (uint32_t i = 0; !a->is_store && i < a->lanes; i++)
        for (uint32_t k = 0; k < count; k++)
            LINE("%s = (%s)LOAD4((UV *)bounce + %u);",
                 a->lanes == 1 ? TEXT("v%u_%u", id, k) : TEXT("w%u_%u_%u", id, i, k),
                 quoin_simd_vector_type(a->type), i * count + k);
}

void quoin_simd_repeat_if_misaligned(quoin_simd *e, const access *a) {
    QUOIN_ASSERT(is_private(a) && a->misaligned && !a->node->site);
    OPEN("if (UNLIKELY(%s)) {", any_is_misaligned(e, a));
    (e->is_serial ? repeat_for_lane : repeat_for_bundle)(e, a);
    CLOSE();
}
