/* One product and one store, in shares and panels of many shapes, at windows in and around tensors
 * of many layouts. */
#include <inttypes.h>
#include <math.h>

#include "variants.h"

/* Each operand is K deep, and some of its layers hold no numbers from some depth on. */
enum { K = 330, LAYERS = 4, ODD_LAYER = 1, ODD_END = 101, EVEN_LAYER = 2, EVEN_END = 80 };
enum { SPARE = 15 }; /* rows and columns that the tensors have beyond a tile */

#define FAR (INT64_C(1) << 32)

/* For a and b, `row` runs along the result and `column` along the depth, however they are stored.
 */
typedef struct position {
    int64_t layer, row, column;
} position;

typedef struct entry {
    position a, b, c; /* c's layer is added to the entry's own */
    int64_t depth;
} entry;

enum { BRIEF_ENTRIES = 6 };

static const entry entries[] = {
    {{0, 0, 0}, {0, 0, 0}, {0, 0, 0}, 64},
    {{3, 3, 5}, {0, 7, 1}, {0, 1, 3}, 70},
    {{0, -5, -3}, {3, -9, -11}, {0, -2, -5}, 40},
    {{3, 16, 296}, {3, 16, 288}, {0, 16, 16}, 100},
    {{ODD_LAYER, 0, 64}, {ODD_LAYER, 0, 64}, {0, 8, 8}, ODD_END - 64},
    {{LAYERS, 0, 0}, {0, 0, 0}, {0, 0, 0}, 16},
    /* Positions: on 16 bytes, on 4 or 8, odd in one operand or axis alone, and mostly outside. */
    {{0, 8, 8}, {3, 8, 24}, {0, 0, 8}, 32},
    {{0, -8, -16}, {0, -8, -8}, {0, -8, -8}, 48},
    {{0, 4, 4}, {0, 2, 2}, {0, 0, 4}, 24},
    {{0, 1, 0}, {0, 0, 0}, {0, 0, 2}, 16},
    {{0, 0, 0}, {0, 0, 1}, {0, 1, 0}, 16},
    {{0, 0, -70}, {0, 0, -64}, {0, 0, 1}, 90},
    {{0, 0, K - 1}, {0, 0, 0}, {0, 19, 19}, 33},
    {{0, 0, 0}, {0, 0, K - 10}, {0, -15, -15}, 33},
    /* Aligned tiles that lack just their last row, or just their last column. */
    {{0, SPARE + 1, 0}, {0, 0, 0}, {0, 0, SPARE + 1}, 16},
    {{0, 0, 0}, {0, SPARE + 1, 0}, {0, SPARE + 1, 0}, 16},
    /* Positions that would come back inside, in 32 bits or with a tile added. */
    {{0, FAR, 0}, {0, 0, 0}, {0, 0, 0}, 16},
    {{0, 0, 0}, {0, 0, -FAR}, {0, 0, 0}, 16},
    {{0, 0, INT32_MAX - 7}, {0, INT32_MIN, 0}, {0, 0, 0}, 130},
    {{0, 0, 0}, {0, INT64_MAX, INT64_MIN}, {0, 0, 0}, 16},
    {{0, 0, 0}, {0, 0, 0}, {0, FAR, 0}, 1},
    {{0, 0, 0}, {0, 0, 0}, {0, 0, -FAR}, 1},
    {{0, 0, 0}, {0, 0, 0}, {0, INT32_MAX, INT32_MAX}, 1},
    /* Layers that do not exist. */
    {{0, 0, 0}, {-1, 0, 0}, {0, 0, 0}, 16},
    {{FAR, 0, 0}, {0, 0, 0}, {0, 0, 0}, 16},
    {{0, 0, 0}, {0, 0, 0}, {FAR, 0, 0}, 1},
    {{0, 0, 0}, {0, 0, 0}, {-100, 0, 0}, 1},
    /* Depths: none, up to the edge, past it, and up to where the numbers end. */
    {{ODD_LAYER, 0, ODD_END}, {ODD_LAYER, 0, ODD_END}, {0, 0, 0}, 0},
    {{0, 0, 0}, {0, 0, 0}, {0, 0, 0}, -1},
    {{0, 0, 0}, {3, 0, 0}, {0, 0, 0}, K},
    {{0, 0, 256}, {0, 0, 256}, {0, 0, 0}, 200},
    {{ODD_LAYER, 0, 0}, {ODD_LAYER, 0, 0}, {0, 0, 0}, ODD_END},
    {{ODD_LAYER, 0, ODD_END - 1}, {ODD_LAYER, 0, ODD_END - 1}, {0, 0, 0}, 1},
    {{ODD_LAYER, 0, ODD_END - 64}, {ODD_LAYER, 0, ODD_END - 64}, {0, 0, 0}, 64},
    {{EVEN_LAYER, 0, 0}, {EVEN_LAYER, 0, 0}, {0, 0, 0}, EVEN_END},
    {{EVEN_LAYER, 0, 72}, {EVEN_LAYER, 0, 72}, {0, 0, 0}, EVEN_END - 72},
    {{EVEN_LAYER, 0, 16}, {0, 0, 0}, {0, 0, 0}, EVEN_END - 16},
    {{0, 0, 0}, {0, 0, 0}, {0, 0, 0}, 63},
    /* Depths that would take minutes, if they did not end with the tensors. */
    {{0, 0, K + 5}, {0, 0, FAR}, {0, 0, 0}, INT64_MAX},
    {{0, 0, -20}, {3, 0, -9}, {0, 0, 0}, FAR},
};

_Static_assert(QUOIN_COUNT(entries) % 2 == 0, "the result has two rows of layers");

typedef struct layouts {
    placement a, b, c;
    bool has_every_entry;
} layouts;

/* Past the first few, each may cost a compilation. */
static const layouts all_layouts[] = {
    {ALIGNED, ALIGNED, ALIGNED, true},
    {INTERLEAVED, INTERLEAVED, INTERLEAVED, false},
    {UNALIGNED, UNALIGNED, UNALIGNED, true},
    {ODD_START, ODD_START, ODD_START, false},
    /* The rest are for the variants that ask for every layout. */
    {EVERY_THIRD, COLUMN_MAJOR, EVERY_THIRD, false},
    {COLUMN_MAJOR, EVERY_THIRD, COLUMN_MAJOR, false},
    {SAME_ROWS, SAME_COLUMNS, ODD_ROWS, false},
    {SAME_COLUMNS, SAME_ROWS, ODD_LAYERS, false},
    {SAME_LAYERS, ALIGNED, DENSE, false},
    {ALIGNED, ODD_ROWS, ALIGNED, false},
    {ODD_LAYERS, ALIGNED, ALIGNED, false},
    {DENSE, DENSE, DENSE, false},
};

/* A variant's data. */
typedef struct extras {
    element out;
    bool has_every_layout;
} extras;

static tensor *given_operand(fixture *t, const variant *v, placement where, extents size, int bits,
                             bool is_deep_down_rows) {
    size_t across = size.rows;
    if (is_deep_down_rows)
        size = (extents){K, across, size.inner, size.outer};
    tensor *made = given_input(t, v->type, where, size, bits);
    /* Panels have no depth to stop at, and a stride of 0 would spread these over everything. */
    if (v->depth || where >= SAME_ROWS)
        return made;
    for (int64_t layer = ODD_LAYER; layer <= EVEN_LAYER; layer++)
        for (size_t i = 0; i < across; i++)
            for (size_t k = layer == ODD_LAYER ? ODD_END : EVEN_END; k < K; k++)
                *(is_deep_down_rows ? element_at(made, layer, k, i)
                                    : element_at(made, layer, i, k)) = i % 2 ? NAN : INFINITY;
    return made;
}

static position swapped_if(bool is_swapped, position p) {
    return is_swapped ? (position){p.layer, p.column, p.row} : p;
}

static window window_of(tensor *of, position p, bool is_transposed) {
    return (window){of, p.layer, p.row, p.column, is_transposed};
}

static matrix model_product(fixture *t, const variant *v, window a, window b, int64_t depth) {
    matrix sum = model_numbered(t, v->rows, v->columns);
    if (!v->depth) {
        /* No entry has anything but zeros past 2 K. */
        model_matmul(t, sum, a, b, depth < 0 ? 0 : (size_t)QUOIN_MIN(depth, INT64_C(2) * K));
        return sum;
    }
    matrix left = v->flags & LEFT_SHARE
                      ? model_round(t, model_numbered(t, v->rows, v->depth), v->type)
                      : model_fetch(t, a, v->rows, v->depth);
    for (size_t i = 0; i < left.rows * left.columns; i++)
        left.values[i] *= 2; /* the kernel multiplies twice */
    model_multiply_add(sum, left, model_fetch(t, b, v->depth, v->columns));
    return sum;
}

static const char *text_of_position(fixture *t, position p) {
    return text_of(t, "(%" PRId64 ", %" PRId64 ", %" PRId64 ")", p.layer, p.row, p.column);
}

static void check_layouts(fixture *t, const variant *v, quoin_kernel *kernel, layouts where) {
    bool a_down = v->flags & TRANSPOSE_A, b_down = !(v->flags & TRANSPOSE_B);
    bool c_turned = v->flags & TRANSPOSE_C;
    size_t count = where.has_every_entry ? QUOIN_COUNT(entries) : BRIEF_ENTRIES;
    size_t rows = v->rows + SPARE, columns = v->columns + SPARE;
    tensor *a = given_operand(t, v, where.a, (extents){rows, K, LAYERS / 2, 2}, 6, a_down);
    tensor *b = given_operand(t, v, where.b, (extents){columns, K, LAYERS, 0}, 2, b_down);
    tensor *c =
        given_output(t, ((const extras *)v->data)->out, where.c,
                     (extents){c_turned ? columns : rows, c_turned ? rows : columns, count / 2, 2});
    entry *table = given_memory(t, count * sizeof *table);
    const char **names = given_memory(t, count * sizeof *names);
    c->layer_names = names;
    upload(t, c);
    for (size_t i = 0; i < count; i++) {
        entry *own = &table[i];
        *own = (entry){swapped_if(a_down, entries[i].a), swapped_if(b_down, entries[i].b),
                       swapped_if(c_turned, entries[i].c), entries[i].depth};
        own->c.layer += (int64_t)i;
        names[i] = text_of(t, "from a at %s, b at %s, c at %s, depth %" PRId64,
                           text_of_position(t, own->a), text_of_position(t, own->b),
                           text_of_position(t, own->c), v->depth ? (int64_t)v->depth : own->depth);
        model_store(window_of(c, own->c, c_turned),
                    model_product(t, v, window_of(a, own->a, a_down), window_of(b, own->b, !b_down),
                                  own->depth));
    }
    quoin_launch(t->stream, kernel,
                 &(quoin_launch_desc){QUOIN_GROUPS(count),
                                      QUOIN_ARGS(c->view, upload(t, a), upload(t, b),
                                                 given_buffer(t, table, count * sizeof *table))});
    check_tensor(t, c,
                 text_of(t, "a %s, b %s, c %s", placement_name(where.a), placement_name(where.b),
                         placement_name(where.c)));
}

static void check_windows(fixture *t, const variant *v) {
    quoin_kernel *kernel = given_variant(t, v, "windows.cl", "multiply");
    size_t count = ((const extras *)v->data)->has_every_layout ? QUOIN_COUNT(all_layouts) : 4;
    for (size_t i = 0; i < count; i++)
        check_layouts(t, v, kernel, all_layouts[i]);
}

/* ---- The variants ---- */

typedef struct shape {
    element type;
    size_t items, share_rows, columns;
    size_t depth; /* of the panels; 0 for quoin_matmul */
    unsigned flags;
    extras more;
    unsigned sample;
} shape;

enum { TA = TRANSPOSE_A, TB = TRANSPOSE_B, TC = TRANSPOSE_C };

static const shape shapes[] = {
    {HALF, 128, 2, 64, 0, 0, {FLOAT, true}, 0},
    {BFLOAT, 128, 2, 80, 0, TA | TB, {HALF, true}, 0},
    {FLOAT, 64, 2, 48, 0, TB | TC, {BFLOAT, true}, ON_CPU},
    {HALF, 32, 2, 16, 0, TB, {FLOAT, false}, ON_ALL},
    {BFLOAT, 32, 8, 48, 0, TA, {FLOAT, false}, 0},
    {HALF, 32, 6, 32, 0, TA | TB, {HALF, false}, 0},
    {HALF, 64, 4, 80, 0, 0, {BFLOAT, false}, 0},
    {FLOAT, 64, 2, 128, 0, TA, {FLOAT, false}, 0},
    {HALF, 96, 2, 48, 0, TA, {FLOAT, true}, ON_ALL},
    {BFLOAT, 96, 4, 64, 0, TB, {BFLOAT, false}, 0},
    {HALF, 128, 2, 16, 0, TC, {HALF, false}, 0},
    {BFLOAT, 128, 2, 256, 0, TB, {FLOAT, false}, 0},
    {HALF, 128, 4, 128, 0, TA, {FLOAT, false}, 0},
    {HALF, 128, 8, 48, 0, TB, {HALF, false}, 0},
    {FLOAT, 128, 4, 80, 0, 0, {HALF, false}, 0},
    {BFLOAT, 256, 2, 192, 0, 0, {FLOAT, false}, 0},
    {HALF, 256, 4, 48, 0, TA | TB, {FLOAT, false}, 0},
    {HALF, 256, 8, 16, 0, TA, {FLOAT, false}, 0},
    {FLOAT, 256, 2, 64, 0, TA | TB, {FLOAT, false}, 0},
    {HALF, 384, 2, 64, 0, TB, {FLOAT, false}, 0},
    {BFLOAT, 1024, 2, 16, 0, 0, {FLOAT, false}, 0},
    {HALF, 32, 2, 512, 0, 0, {HALF, false}, 0},
    {HALF, 128, 4, 256, 0, TB, {FLOAT, false}, 0},

    {HALF, 128, 2, 64, 64, 0, {FLOAT, true}, 0},
    {BFLOAT, 128, 2, 48, 64, TA | TB, {HALF, true}, ON_ALL},
    {FLOAT, 64, 2, 64, 64, 0, {FLOAT, true}, 0},
    {HALF, 32, 2, 16, 256, TB, {FLOAT, false}, 0},
    {BFLOAT, 32, 8, 64, 48, TA, {FLOAT, false}, 0},
    {FLOAT, 64, 4, 128, 16, TA, {BFLOAT, false}, 0},
    {HALF, 96, 2, 80, 64, TB | TC, {FLOAT, false}, 0},
    {HALF, 128, 4, 192, 32, TA, {FLOAT, false}, 0},
    {BFLOAT, 128, 2, 256, 128, 0, {BFLOAT, false}, 0},
    {HALF, 128, 8, 16, 192, TB, {FLOAT, false}, 0},
    {HALF, 256, 2, 256, 128, TB, {HALF, false}, 0},
    {BFLOAT, 256, 4, 64, 80, TA, {FLOAT, false}, 0},
    {FLOAT, 256, 2, 48, 128, TA | TB, {FLOAT, false}, 0},

    {BFLOAT, 64, 4, 64, 48, LEFT_SHARE, {FLOAT, false}, ON_ALL},
    {HALF, 96, 2, 16, 128, LEFT_SHARE | TB, {FLOAT, false}, 0},
    {HALF, 128, 4, 128, 16, LEFT_SHARE, {FLOAT, false}, 0},
    {FLOAT, 128, 2, 64, 80, LEFT_SHARE, {FLOAT, false}, 0},
    {BFLOAT, 256, 2, 80, 64, LEFT_SHARE | TB, {FLOAT, false}, 0},
};

static variant variant_of(const shape *s) {
    static const char *const outs[] = {"-DOUT=half", "-DOUT=bfloat", NULL};
    enum { METAL_PANEL_BYTES = 26 << 10 }; /* which leaves room for their padding */
    size_t rows = s->items * s->share_rows / 4;
    size_t panel_elements = (s->columns + (s->flags & LEFT_SHARE ? 0 : rows)) * s->depth;
    bool suits_metal = panel_elements * element_bytes(s->type) <= METAL_PANEL_BYTES;
    return (variant){s->depth ? "panels" : "matmul",
                     check_windows,
                     s->type,
                     s->items,
                     rows,
                     s->columns,
                     s->depth,
                     s->flags,
                     outs[s->more.out],
                     .only = suits_metal ? ON_ALL : ON_CPU | ON_CUDA,
                     .data = &s->more};
}

/* Every shape gets the best lowering, and in turn some of the others. */
static void list(void) {
    for (size_t i = 0; i < QUOIN_COUNT(shapes); i++) {
        variant v = variant_of(&shapes[i]);
        for (v.path = BEST; v.path < LOWERINGS; v.path++) {
            v.sample = v.path == BEST ? shapes[i].sample : 0;
            if (v.path == BEST || (i + v.path) % 3 == 0)
                add_variant(v);
        }
        /* Hopper joins many stages into fewer and deeper ones. */
        v = variant_of(&shapes[i]);
        v.stages = i % 2 ? 12 : 6;
        v.only = ON_CUDA;
        v.sample = shapes[i].sample ? ON_CUDA : 0;
        if (!v.depth)
            add_variant(v);
        /* A share on the left has more bits than TF32. */
        v = variant_of(&shapes[i]);
        v.allows_tf32 = true;
        v.only = ON_CUDA;
        if (v.type == FLOAT && !(v.flags & LEFT_SHARE))
            add_variant(v);
    }
}

int main(int argc, char **argv) {
    return run_variants(argc, argv, list);
}
