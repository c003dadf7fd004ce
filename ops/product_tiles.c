/* product_tiles.c: products on the device's matrix unit. */
#include <string.h>

#include "product.h"
#include "tile_plan.h"

enum { ROW_BYTES = 16, BEST_ROW_BYTES = 128, MIN_REUSE = 96, MIN_PADDED = 1 << 19 };

/* Whether x is stored transposed. */
static bool is_turned(const quoin_operand *x) {
    return x->strides[QUOIN_ROWS] == 1 && x->shape[QUOIN_ROWS] > 1 &&
           (x->strides[QUOIN_COLUMNS] != 1 || x->shape[QUOIN_COLUMNS] == 1);
}

static quoin_operand turned_if(quoin_operand x, bool turns) {
    return turns ? quoin_operand_moved(x, QUOIN_ROWS, QUOIN_COLUMNS) : x;
}

static bool has_aligned_rows(const quoin_operand *x) {
    size_t size = quoin_type_size(x->type), offsets = quoin_buffer_alignment(x->buffer);
    for (size_t axis = 0; axis < QUOIN_COLUMNS; axis++)
        offsets |= x->shape[axis] > 1 ? x->strides[axis] * size : 0;
    return offsets % ROW_BYTES == 0;
}

/* A factor that its windows can copy quickly. On CUDA, rows that do not begin on 16 bytes are
 * several times as slow. So they are copied to padded ones first, if each element is used often
 * enough. */
static quoin_operand prepare(quoin_op *op, quoin_operand x, size_t reuse) {
    x = quoin_op_aligned(op, x);
    bool turns = is_turned(&x);
    quoin_operand stored = turned_if(x, turns);
    size_t size = quoin_type_size(x.type);
    if (quoin_operand_runs_along(&stored, QUOIN_COLUMNS) &&
        (!op->on_cuda || has_aligned_rows(&stored) || reuse < MIN_REUSE))
        return x;
    bool is_long = stored.shape[QUOIN_COLUMNS] * size > 4 * (size_t)BEST_ROW_BYTES;
    quoin_operand copy =
        quoin_op_temporary(op, stored, (is_long ? BEST_ROW_BYTES : ROW_BYTES) / size);
    quoin_op_convert(op, copy, stored);
    return turned_if(copy, turns);
}

/* On CUDA, a tile stores 16-bit elements one by one unless its rows are whole, aligned runs of 16
 * bytes. For a large result, it is faster to store to such rows and then copy them. */
static bool needs_padding(const quoin_op *op, const quoin_product *p) {
    quoin_operand stored = turned_if(p->c, is_turned(&p->c));
    return op->on_cuda && quoin_type_size(stored.type) == 2 && !p->accumulates &&
           quoin_operand_count(&stored) >= MIN_PADDED && !has_aligned_rows(&stored);
}

/* A temporary like c, with more columns. */
static quoin_operand padded(quoin_op *op, quoin_operand c) {
    bool turns = is_turned(&c);
    size_t run = ROW_BYTES / quoin_type_size(c.type);
    c = turned_if(c, turns);
    c.shape[QUOIN_COLUMNS] = quoin_cover(c.shape[QUOIN_COLUMNS], run) * run;
    return turned_if(quoin_op_temporary(op, c, BEST_ROW_BYTES / quoin_type_size(c.type)), turns);
}

/* Makes x's buffer the tensor that its windows are on. Returns whether that is its transpose. */
static bool make_windowed(quoin_op *op, quoin_operand *x) {
    bool turns = is_turned(x);
    quoin_operand stored = turned_if(*x, turns);
    x->buffer = quoin_op_tensor(op, &stored);
    return turns;
}

static void count_layers(quoin_operand *x) {
    x->strides[QUOIN_OUTER] = x->shape[QUOIN_OUTER] > 1 ? x->shape[QUOIN_INNER] : 0;
    x->strides[QUOIN_INNER] = x->shape[QUOIN_INNER] > 1;
}

static quoin_tile_job job_of(const quoin_product *p) {
    return (quoin_tile_job){p->c.shape[QUOIN_ROWS],     p->c.shape[QUOIN_COLUMNS],
                            p->b.shape[QUOIN_ROWS],     quoin_product_matrices(p),
                            quoin_type_size(p->a.type), is_turned(&p->b)};
}

/* So that c is stored along its rows, unless the tiles prefer otherwise. */
static quoin_product oriented(const quoin_op *op, quoin_product p) {
    if (is_turned(&p.c))
        p = quoin_product_transposed(p);
    quoin_tile_job job = job_of(&p);
    return quoin_tiles_prefer_transpose(op, &job) ? quoin_product_transposed(p) : p;
}

void quoin_multiply_in_tiles(quoin_op *op, quoin_product p) {
    p = oriented(op, p);
    p.a = prepare(op, p.a, p.c.shape[QUOIN_COLUMNS]);
    p.b = prepare(op, p.b, p.c.shape[QUOIN_ROWS]);
    quoin_tile_job job = job_of(&p);
    quoin_tile_plan by = quoin_tiles_plan(op, &job);
    size_t parts = quoin_cover(job.k, by.span), matrices = job.matrices;
    quoin_product first = parts > 1 ? quoin_product_in_parts(op, &p, parts) : p, layered = first;
    quoin_buffer *sums = first.c.buffer;
    count_layers(&layered.a);
    count_layers(&layered.b);
    quoin_axes batch = quoin_product_batch(&layered);
    quoin_product_sizes sizes = quoin_product_sizes_of(&first, by.span);
    sizes.c_part = matrices;

    quoin_op_kernel kernel =
        quoin_product_kernel(&first, "product_tiles.cl", "multiply_tiles", &batch, 2 * by.rows);
    quoin_op_set(&kernel, "-quoin-stages=", NULL, by.stages);
    QUOIN_DEFINE(&kernel, ROWS, by.rows);
    QUOIN_DEFINE(&kernel, COLUMNS, by.columns);
    if (parts > 1) {
        first.c.shape[QUOIN_OUTER] *= parts;
        quoin_operand_pack(&first.c, 1);
    }
    bool pads = parts == 1 && needs_padding(op, &p);
    if (pads)
        first.c = padded(op, first.c);
    QUOIN_DEFINE(&kernel, TURN_C, make_windowed(op, &first.c));
    QUOIN_DEFINE(&kernel, TURN_A, make_windowed(op, &first.a));
    QUOIN_DEFINE(&kernel, TURN_B, make_windowed(op, &first.b));
    size_t tiles = quoin_cover(sizes.m, by.rows) * quoin_cover(sizes.n, by.columns);
    quoin_product_launch(op, &first, &kernel, &batch, &sizes, tiles * matrices, parts);
    if (parts > 1)
        quoin_product_add_parts(op, &p, sums, parts);
    if (pads) {
        memcpy(first.c.shape, p.c.shape, sizeof p.c.shape);
        quoin_op_convert(op, p.c, first.c);
    }
}
