/* product_tiles.c: products on the device's matrix unit. */
#include "product.h"

enum { STEP = 64, ROW_BYTES = 16, BEST_ROW_BYTES = 128, MIN_REUSE = 96 };

typedef struct plan {
    size_t rows, columns, items, stages, parts;
} plan;

static plan choose_plan(const quoin_op *op, const quoin_product *p) {
    (void)p;
    if (op->on_cpu)
        return (plan){128, 128, 256, 4, 1};
    return (plan){64, 64, 128, 4, 1};
}

/* Whether x is stored transposed. */
static bool is_turned(const quoin_operand *x) {
    return x->strides[QUOIN_ROWS] == 1 && x->shape[QUOIN_ROWS] > 1 &&
           (x->strides[QUOIN_COLUMNS] != 1 || x->shape[QUOIN_COLUMNS] == 1);
}

static quoin_operand turned_if(quoin_operand x, bool turns) {
    return turns ? quoin_operand_moved(x, QUOIN_ROWS, QUOIN_COLUMNS) : x;
}

/* A factor that its windows can copy quickly. On CUDA, rows that do not begin on 16 bytes are
 * several times as slow. So they are copied to padded ones first, if each element is used often
 * enough. */
static quoin_operand prepare(quoin_op *op, quoin_operand x, size_t reuse) {
    x = quoin_op_aligned(op, x);
    bool turns = is_turned(&x);
    quoin_operand stored = turned_if(x, turns);
    size_t size = quoin_type_size(x.type), offsets = quoin_buffer_alignment(x.buffer);
    for (size_t axis = 0; axis < QUOIN_COLUMNS; axis++)
        offsets |= stored.shape[axis] > 1 ? stored.strides[axis] * size : 0;
    if (quoin_operand_runs_along(&stored, QUOIN_COLUMNS) &&
        (!op->on_cuda || offsets % ROW_BYTES == 0 || reuse < MIN_REUSE))
        return x;
    bool is_long = stored.shape[QUOIN_COLUMNS] * size > 4 * (size_t)BEST_ROW_BYTES;
    quoin_operand copy =
        quoin_op_temporary(op, stored, (is_long ? BEST_ROW_BYTES : ROW_BYTES) / size);
    quoin_op_convert(op, copy, stored);
    return turned_if(copy, turns);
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

void quoin_multiply_in_tiles(quoin_op *op, quoin_product p) {
    if (is_turned(&p.c))
        p = quoin_product_transposed(p);
    plan by = choose_plan(op, &p);
    p.a = prepare(op, p.a, p.c.shape[QUOIN_COLUMNS]);
    p.b = prepare(op, p.b, p.c.shape[QUOIN_ROWS]);
    size_t depth = p.b.shape[QUOIN_ROWS], step = STEP * (by.stages >= 12  ? 4
                                                         : by.stages >= 6 ? 2
                                                                          : 1);
    size_t span = quoin_cover(depth, by.parts * step) * step;
    size_t parts = quoin_cover(depth, span), matrices = quoin_product_matrices(&p);
    quoin_product first = parts > 1 ? quoin_product_in_parts(op, &p, parts) : p, layered = first;
    quoin_buffer *sums = first.c.buffer;
    count_layers(&layered.a);
    count_layers(&layered.b);
    quoin_axes batch = quoin_product_batch(&layered);
    quoin_product_sizes sizes = quoin_product_sizes_of(&first, span);
    sizes.c_part = matrices;

    quoin_op_kernel kernel =
        quoin_product_kernel(&first, "product_tiles.cl", "multiply_tiles", &batch, by.items);
    quoin_op_set(&kernel, "-quoin-stages=", NULL, by.stages);
    QUOIN_DEFINE(&kernel, ROWS, by.rows);
    QUOIN_DEFINE(&kernel, COLUMNS, by.columns);
    if (parts > 1) {
        first.c.shape[QUOIN_OUTER] *= parts;
        quoin_operand_pack(&first.c, 1);
    }
    QUOIN_DEFINE(&kernel, TURN_C, make_windowed(op, &first.c));
    QUOIN_DEFINE(&kernel, TURN_A, make_windowed(op, &first.a));
    QUOIN_DEFINE(&kernel, TURN_B, make_windowed(op, &first.b));
    size_t tiles = quoin_cover(sizes.m, by.rows) * quoin_cover(sizes.n, by.columns);
    quoin_product_launch(op, &first, &kernel, &batch, &sizes, tiles * matrices, parts);
    if (parts > 1)
        quoin_product_add_parts(op, &p, sums, parts);
}
