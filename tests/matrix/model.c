#include "model.h"

#include <math.h>
#include <stdio.h>

enum { MARKER = -0x6000, MARGIN_BYTES = 4096 + 16, SHOWN_ELEMENTS = 4, SHOWN_LAYERS = 16 };

/* ---- Elements ---- */

static const struct {
    const char *name;
    int precision, max_exponent;
} elements[ELEMENTS] = {{"half", 11, 15}, {"bfloat", 8, 127}, {"float", 24, 127}};

const char *element_name(element type) {
    return elements[type].name;
}

size_t element_bytes(element type) {
    return type == FLOAT ? 4 : 2;
}

int element_precision(element type) {
    return elements[type].precision;
}

/* Subnormal numbers have the exponent of the least normal one. */
static int exponent_of(element type, double value) {
    int least = 1 - elements[type].max_exponent;
    return value == 0 || ilogb(value) < least ? least : ilogb(value);
}

double round_to_element(element type, double value) {
    if (!isfinite(value))
        return value;
    double unit = ldexp(1, exponent_of(type, value) + 1 - elements[type].precision);
    double rounded = rint(value / unit) * unit;
    return exponent_of(type, rounded) > elements[type].max_exponent ? value * INFINITY : rounded;
}

static uint16_t half_bits(double value) {
    int sign = signbit(value) ? 0x8000 : 0;
    if (!isfinite(value))
        return (uint16_t)(sign | (isnan(value) ? 0x7e00 : 0x7c00));
    int exponent = exponent_of(HALF, value);
    return (uint16_t)(sign + (exponent + 14) * 1024 + (int)ldexp(fabs(value), 10 - exponent));
}

static double half_value(uint16_t bits) {
    int biased = bits >> 10 & 31, fraction = bits & 1023;
    double size = biased == 31 ? (fraction ? NAN : INFINITY)
                  : biased     ? ldexp(1024 + fraction, biased - 25)
                               : ldexp(fraction, -24);
    return bits >> 15 ? -size : size;
}

static void encode(element type, void *memory, size_t index, double value) {
    float single = (float)value;
    uint32_t bits;
    memcpy(&bits, &single, sizeof bits);
    if (type == FLOAT)
        ((uint32_t *)memory)[index] = bits;
    else
        ((uint16_t *)memory)[index] = type == HALF ? half_bits(value) : (uint16_t)(bits >> 16);
}

static double decode(element type, const void *memory, size_t index) {
    if (type == HALF)
        return half_value(((const uint16_t *)memory)[index]);
    uint32_t bits = type == FLOAT ? ((const uint32_t *)memory)[index]
                                  : (uint32_t)((const uint16_t *)memory)[index] << 16;
    float single;
    memcpy(&single, &bits, sizeof single);
    return single;
}

/* ---- Tensors ---- */

const char *placement_name(placement where) {
    static const char *const names[PLACEMENTS] = {
        "aligned",     "unaligned",   "dense",        "odd-start", "odd-rows",     "odd-layers",
        "interleaved", "every-third", "column-major", "same-rows", "same-columns", "same-layers"};
    return names[where];
}

enum { OUTER, INNER, ROW, COLUMN, AXES };

static bool is_odd_along(placement where, int axis) {
    return where == UNALIGNED || where == (axis == ROW ? ODD_ROWS : ODD_LAYERS);
}

/* Returns the elements that the tensor spans, with its padding. */
static size_t choose_strides(placement where, size_t per_16_bytes, const size_t shape[AXES],
                             size_t strides[AXES]) {
    static const int usual[] = {COLUMN, ROW, INNER, OUTER},
                     by_column[] = {ROW, COLUMN, INNER, OUTER},
                     interleaved[] = {COLUMN, INNER, ROW, OUTER};
    const int *order = where == COLUMN_MAJOR  ? by_column
                       : where == INTERLEAVED ? interleaved
                                              : usual;
    size_t span = where == EVERY_THIRD ? 3 : 1;
    for (int i = 0; i < AXES; i++) {
        int axis = order[i];
        if (i && where != DENSE)
            span = (span / per_16_bytes + 1) * per_16_bytes + is_odd_along(where, axis);
        strides[axis] = span;
        span *= shape[axis];
    }
    if (where >= SAME_ROWS)
        strides[where == SAME_ROWS ? ROW : where == SAME_COLUMNS ? COLUMN : INNER] = 0;
    return span;
}

static tensor *given_tensor(fixture *t, element type, placement where, extents size, double fill) {
    size_t shape[AXES] = {size.outer ? size.outer : 1, size.inner ? size.inner : 1, size.rows,
                          size.columns};
    size_t strides[AXES], bytes = element_bytes(type), margin = MARGIN_BYTES / bytes;
    size_t span = choose_strides(where, 16 / bytes, shape, strides);
    size_t rank = size.outer ? 4 : size.inner ? 3 : 2;
    tensor *made = given_memory(t, sizeof *made);
    *made = (tensor){type,
                     size.rows,
                     size.columns,
                     shape[OUTER] * shape[INNER],
                     {.element_size = bytes, .rank = rank},
                     .start = margin + (where == UNALIGNED || where == ODD_START),
                     .count = span + 2 * margin};
    memcpy(made->layout.shape, shape + AXES - rank, rank * sizeof *shape);
    memcpy(made->layout.strides, strides + AXES - rank, rank * sizeof *strides);
    made->values = given_memory(t, made->count * sizeof *made->values);
    for (size_t i = 0; i < made->count; i++)
        made->values[i] = fill;
    return made;
}

tensor *given_output(fixture *t, element type, placement where, extents size) {
    return given_tensor(t, type, where, size, MARKER);
}

tensor *given_input(fixture *t, element type, placement where, extents size, int bits) {
    tensor *made = given_tensor(t, type, where, size, NAN);
    /* A case gets the same numbers whichever others run. */
    uint64_t seed = made->count * 64 + (uint64_t)bits * 2 + 1;
    int64_t most = (INT64_C(1) << bits) - 1;
    for (size_t layer = 0; layer < made->layers; layer++)
        for (size_t row = 0; row < size.rows; row++)
            for (size_t column = 0; column < size.columns; column++) {
                int64_t whole = (int64_t)(next_random(&seed) % (uint64_t)(2 * most + 1)) - most;
                *element_at(made, layer, row, column) = (double)whole / 4;
            }
    return made;
}

double *element_at(const tensor *of, int64_t layer, int64_t row, int64_t column) {
    if ((uint64_t)layer >= of->layers || (uint64_t)row >= of->rows ||
        (uint64_t)column >= of->columns)
        return NULL;
    const size_t *strides = of->layout.strides;
    size_t axis = of->layout.rank - 2, rest = (size_t)layer;
    size_t index = of->start + (size_t)row * strides[axis] + (size_t)column * strides[axis + 1];
    for (; rest && axis--; rest /= of->layout.shape[axis])
        index += rest % of->layout.shape[axis] * strides[axis];
    return &of->values[index];
}

quoin_buffer *upload(fixture *t, tensor *from) {
    if (from->view)
        return from->view;
    size_t bytes = element_bytes(from->type);
    void *memory = given_memory(t, from->count * bytes);
    for (size_t i = 0; i < from->count; i++)
        encode(from->type, memory, i, from->values[i]);
    from->buffer = given_buffer(t, memory, from->count * bytes);
    quoin_buffer *rest = keep_buffer(t, quoin_buffer_view(from->buffer, from->start * bytes,
                                                          (from->count - from->start) * bytes));
    from->view = keep_buffer(t, quoin_buffer_tensor(rest, &from->layout));
    expect_success(quoin_buffer_check(from->view));
    return from->view;
}

/* ---- The builtins ---- */

matrix model_zeros(fixture *t, size_t rows, size_t columns) {
    return (matrix){rows, columns, given_memory(t, rows * columns * sizeof(double))};
}

static double *window_at(window w, size_t i, size_t j) {
    return element_at(w.of, w.layer, (int64_t)((uint64_t)w.row + (w.is_transposed ? j : i)),
                      (int64_t)((uint64_t)w.column + (w.is_transposed ? i : j)));
}

matrix model_fetch(fixture *t, window from, size_t rows, size_t columns) {
    matrix result = model_zeros(t, rows, columns);
    for (size_t i = 0; i < rows; i++)
        for (size_t j = 0; j < columns; j++) {
            const double *value = window_at(from, i, j);
            AT(result, i, j) = value ? *value : 0;
        }
    return result;
}

matrix model_round(fixture *t, matrix from, element type) {
    matrix result = model_zeros(t, from.rows, from.columns);
    for (size_t i = 0; i < from.rows * from.columns; i++)
        result.values[i] = round_to_element(type, from.values[i]);
    return result;
}

void model_multiply_add(matrix sum, matrix a, matrix b) {
    for (size_t i = 0; i < sum.rows; i++)
        for (size_t k = 0; k < a.columns; k++) {
            double factor = AT(a, i, k);
            for (size_t j = 0; j < sum.columns; j++)
                AT(sum, i, j) += factor * AT(b, k, j);
        }
}

void model_matmul(fixture *t, matrix sum, window a, window b, size_t depth) {
    model_multiply_add(sum, model_fetch(t, a, sum.rows, depth),
                       model_fetch(t, b, depth, sum.columns));
}

void model_store(window to, matrix from) {
    for (size_t i = 0; i < from.rows; i++)
        for (size_t j = 0; j < from.columns; j++) {
            double *value = window_at(to, i, j);
            if (value)
                *value = round_to_element(to.of->type, AT(from, i, j));
        }
}

matrix model_numbered(fixture *t, size_t rows, size_t columns) {
    matrix result = model_zeros(t, rows, columns);
    for (size_t i = 0; i < rows; i++)
        for (size_t j = 0; j < columns; j++)
            AT(result, i, j) = ((double)((i * 517 + j * 1031) & 8191) - 4096) / 16;
    return result;
}

/* ---- Comparing ---- */

static size_t mistakes;

size_t take_mistakes(void) {
    size_t count = mistakes;
    mistakes = 0;
    return count;
}

const char *text_of(fixture *t, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    char *text = given_memory(t, size);
    va_start(arguments, format);
    vsnprintf(text, size, format, arguments);
    va_end(arguments);
    return text;
}

void report_error(const char *description, quoin_error *error) {
    quoin_code code = quoin_error_code(error);
    print_error("%s: %s: %s\n", description, quoin_code_name(code), quoin_error_message(error));
    quoin_error_release(error);
    mistakes++;
    if (code == QUOIN_TIMED_OUT || code == QUOIN_DEVICE_LOST) {
        print_error("No later case can run in this process.\n");
        _Exit(EXIT_FAILURE);
    }
    if (code == QUOIN_COMPILE_FAILED)
        fail();
}

typedef struct comparison {
    const tensor *expected;
    const void *found;
    bool *is_wrong; /* by index in the buffer, until it is reported */
} comparison;

/* Returns whether it has a wrong element. */
static bool report_layer(const comparison *c, size_t layer) {
    const tensor *of = c->expected;
    size_t count = 0, top = 0, bottom = 0, left = SIZE_MAX, right = 0;
    for (size_t i = 0; i < of->rows; i++)
        for (size_t j = 0; j < of->columns; j++) {
            size_t index = (size_t)(element_at(of, layer, i, j) - of->values);
            if (!c->is_wrong[index])
                continue;
            c->is_wrong[index] = false;
            if (!count) {
                print_error("  layer %zu %s\n   ", layer,
                            of->layer_names ? of->layer_names[layer] : "");
                top = i;
            }
            if (count++ < SHOWN_ELEMENTS)
                print_error(" [%zu][%zu] is %.9g, not %.9g;", i, j,
                            decode(of->type, c->found, index), of->values[index]);
            bottom = i;
            left = j < left ? j : left;
            right = j > right ? j : right;
        }
    if (count)
        print_error("\n    %zu wrong, within rows %zu to %zu and columns %zu to %zu\n", count, top,
                    bottom, left, right);
    return count;
}

static void report_surroundings(const comparison *c) {
    const tensor *of = c->expected;
    for (size_t i = 0, count = 0; i < of->count && count < SHOWN_ELEMENTS; i++)
        if (c->is_wrong[i]) {
            print_error("  outside the tensor, %td elements from its start: %.9g was written\n",
                        (ptrdiff_t)(i - of->start), decode(of->type, c->found, i));
            count++;
        }
}

static bool is_close(double found, double wanted, tolerance allowed) {
    if (!isfinite(wanted))
        return isnan(wanted) ? isnan(found) : found == wanted;
    return fabs(found - wanted) <= allowed.absolute + allowed.relative * fabs(wanted);
}

void check_tensor_within(fixture *t, const tensor *expected, tolerance allowed,
                         const char *description) {
    size_t size = expected->count * element_bytes(expected->type), wrong = 0;
    void *found = given_memory(t, size);
    quoin_error *error = quoin_read(t->stream, expected->buffer, 0, found, size);
    if (error) {
        report_error(description, error);
        return;
    }
    comparison c = {expected, found, given_memory(t, expected->count)};
    for (size_t i = 0; i < expected->count; i++)
        wrong += c.is_wrong[i] =
            !is_close(decode(expected->type, found, i), expected->values[i], allowed);
    if (!wrong)
        return;
    mistakes++;
    print_error("%s: %zu elements are wrong\n", description, wrong);
    size_t shown = 0;
    for (size_t layer = 0; layer < expected->layers && shown < SHOWN_LAYERS; layer++)
        shown += report_layer(&c, layer);
    if (shown < SHOWN_LAYERS)
        report_surroundings(&c);
}

void check_tensor(fixture *t, const tensor *expected, const char *description) {
    check_tensor_within(t, expected, (tolerance){0, 0}, description);
}
