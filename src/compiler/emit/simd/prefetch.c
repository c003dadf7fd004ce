/* prefetch.c: asks for memory that the processor would not fetch early enough by itself, since its
 * own prefetchers stop at the end of each page. A prefetch may have any address.
 *
 * - Streams: outside loops, the next bundle's dense access continues where this one ends.
 * - Sweeps: in a loop, the next trip's does.
 * - Tiles: in a group of several rows, each group's accesses are a fixed distance from the last's.
 * - Columns: a dense access in a loop touches another page in each trip.
 * - Rows: the ragged rows of later work-items usually follow this one's.
 */
#include "compiler/emit/simd/access.h"

enum {
    LINE_BYTES = 64,
    CACHED_BYTES = 1 << 20, /* a smaller buffer is probably in the core's own cache */
    STREAM_AHEAD_BYTES = 2048,
    MAX_STREAM_LINES = 8, /* for one access */
    TILE_AHEAD_GROUPS = 2,
    COLUMN_AHEAD_TRIPS = 4,
    COLUMN_ASIDE_BYTES = 256,
    MAX_COLUMN_LINES = 2,
    MAX_COLUMNS = 8,
    FAR_STEP = 2048,
    ROW_AHEAD_BYTES = 1024,
    MAX_ROWS = 4,
    MAX_OFFSET_NODES = 12
};

static uint32_t bundle_bytes(const quoin_simd *e, const access *a) {
    return a->bytes * e->bundle.width;
}

static void prefetch_bundle(quoin_simd *e, const access *a, const char *address) {
    for (uint32_t at = 0; at < bundle_bytes(e, a); at += LINE_BYTES)
        LINE("__builtin_prefetch((char *)(%s + %u));", address, at);
}

/* False if the access belongs to a stream that is already prefetched, or there are too many. */
static bool add_stream(quoin_simd *e, const quoin_ir_node *node) {
    for (uint32_t i = 0; i < e->stream_count; i++)
        if (quoin_simd_are_neighbours(e->streams[i], node))
            return false;
    if (e->stream_count == QUOIN_COUNT(e->streams))
        return false;
    e->streams[e->stream_count++] = node;
    return true;
}

static void prefetch_stream(quoin_simd *e, const access *a, const char *address) {
    OPEN("if (%s > %u) {", a->size, CACHED_BYTES);
    prefetch_bundle(e, a, TEXT("(u64)%s + %u", address, STREAM_AHEAD_BYTES));
    CLOSE();
}

/* Extrapolates from how far the first bundle's address has moved since the group before. A tile's
 * row is short and may cross a cache line, so its last byte is prefetched too. */
static void prefetch_tile(quoin_simd *e, const access *a, const char *address) {
    uint32_t id = e->next_id++;
    quoin_text_format(&e->head, "  u64 previous%u = 0, moved%u = 0;\n", id, id);
    OPEN("if (%s > %u) {", a->size, CACHED_BYTES);
    LINE("if (!p) moved%u = (u64)%s - previous%u, previous%u = (u64)%s;", id, address, id, id,
         address);
    const char *later = TEXT("(u64)%s + moved%u * %u", address, id, TILE_AHEAD_GROUPS);
    prefetch_bundle(e, a, later);
    LINE("__builtin_prefetch((char *)(%s + %u));", later, bundle_bytes(e, a) - 1);
    CLOSE();
}

/* Extrapolates from the address of the trip before. For a loop of few trips, that is of little use,
 * so it also asks for what a later bundle will load in this trip. A loop with one such access is
 * short enough for the processor to run ahead by itself. */
static void prefetch_column(quoin_simd *e, const access *a, const char *address,
                            const quoin_ir_node *loop) {
    int32_t step = quoin_simd_trip_step(e, a->node->operands[0]);
    uint32_t accesses = e->nodes[loop->id].vector_accesses;
    if (a->is_predicted || (step != QUOIN_SIMD_NO_STEP && step < FAR_STEP) ||
        bundle_bytes(e, a) > MAX_COLUMN_LINES * LINE_BYTES || accesses < 2 ||
        accesses > MAX_COLUMNS)
        return;
    uint32_t id = e->next_id++;
    quoin_text_format(&e->head, "  u64 previous%u = 0;\n", id);
    OPEN("if (%s > %u) {", a->size, CACHED_BYTES);
    prefetch_bundle(
        e, a,
        TEXT("(u64)%s + ((u64)%s - previous%u) * %u", address, address, id, COLUMN_AHEAD_TRIPS));
    prefetch_bundle(e, a, TEXT("(u64)%s + %u", address, COLUMN_ASIDE_BYTES));
    LINE("previous%u = (u64)%s;", id, address);
    CLOSE();
}

bool quoin_simd_prefetch_sweep(quoin_simd *e, const access *a, const char *address) {
    int64_t step = quoin_simd_trip_step(e, a->node->operands[0]);
    if (a->node->root->kind != QUOIN_ROOT_BUFFER || !quoin_simd_innermost_loop(e) ||
        step < bundle_bytes(e, a) || step > (int64_t)MAX_STREAM_LINES * LINE_BYTES)
        return false;
    prefetch_stream(e, a, address);
    return true;
}

void quoin_simd_prefetch_dense(quoin_simd *e, const access *a, const char *address) {
    const quoin_ir_node *loop = quoin_simd_innermost_loop(e);
    if (a->node->root->kind != QUOIN_ROOT_BUFFER)
        return;
    if (loop) {
        if (!quoin_simd_prefetch_sweep(e, a, address))
            prefetch_column(e, a, address, loop);
        return;
    }
    if (e->function != e->program->entry || e->mask->follows_data ||
        bundle_bytes(e, a) > MAX_STREAM_LINES * LINE_BYTES || !add_stream(e, a->node))
        return;
    if (quoin_simd_runs_along_rows(e))
        prefetch_stream(e, a, address);
    else if (e->bundle_count)
        prefetch_tile(e, a, address);
}

typedef struct rows {
    quoin_simd *e;
    const quoin_ir_node *loop;
    const quoin_ir_root *roots[MAX_ROWS];
    uint32_t count;
} rows;

/* The value in the loop's first trip, if nothing wraps. NULL unless it is simple. */
static const char *first_value(const rows *r, const quoin_ir_node *node, uint32_t *budget) {
    quoin_simd *e = r->e;
    if (quoin_ir_is_const(node) || e->nodes[node->id].inner_loop != r->loop)
        return TEXT("(u64)%s", quoin_simd_scalar(e, node));
    if (node->op == QUOIN_OP_GET)
        return TEXT("(u64)x%u", node->target->id);
    bool keeps = quoin_ir_is_extension(node) || node->op == QUOIN_OP_CONFINE;
    const char *symbol = node->op == QUOIN_OP_ADD ? "+" : node->op == QUOIN_OP_MUL ? "*" : NULL;
    bool shifts = node->op == QUOIN_OP_SHL && quoin_ir_is_const(node->operands[1]);
    if (!*budget || !(keeps || symbol || shifts))
        return NULL;
    --*budget;
    const char *x = first_value(r, node->operands[0], budget);
    if (!x || keeps)
        return x;
    if (shifts)
        return TEXT("(%s << %u)", x, (uint32_t)(node->operands[1]->immediate & 63));
    const char *y = first_value(r, node->operands[1], budget);
    return y ? TEXT("(%s %s %s)", x, symbol, y) : NULL;
}

static void prefetch_row(rows *r, const quoin_ir_node *node) {
    quoin_simd *e = r->e;
    if (node->root->kind != QUOIN_ROOT_BUFFER || quoin_simd_trip_step(e, node->operands[0]) <= 0 ||
        r->count == MAX_ROWS)
        return;
    for (uint32_t i = 0; i < r->count; i++)
        if (r->roots[i] == node->root)
            return;
    uint32_t budget = MAX_OFFSET_NODES;
    const char *offset = first_value(r, node->operands[0], &budget);
    if (!offset)
        return;
    r->roots[r->count++] = node->root;
    LINE("__builtin_prefetch((char *)((u64)root%u + %s + %u));", node->root->index, offset,
         ROW_AHEAD_BYTES);
}

/* One cache line for each row: more would occupy the fill buffers that the loop's loads need. */
void quoin_simd_prefetch_rows(quoin_simd *e, const quoin_ir_node *loop) {
    rows found = {.e = e, .loop = loop};
    QUOIN_IR_EACH (node, &loop->body)
        if (quoin_ir_is_access(node))
            prefetch_row(&found, node);
}
