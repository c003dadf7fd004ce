#include "operations.h"

#include <math.h>

#include "testing.h"

enum { MAX_TENSORS = 8, HEAD = 4, SEED = 7 };

typedef struct operation_call {
    quoin_ops *ops;
    quoin_stream *stream;
    quoin_buffer *out, *in;
    size_t n;
    quoin_buffer *owned[MAX_TENSORS];
    size_t owned_count;
} call;

static quoin_buffer *own(call *c, quoin_buffer *tensor) {
    return c->owned[c->owned_count++] = tensor;
}

static quoin_buffer *words(call *c, quoin_buffer *buffer, size_t first, size_t count) {
    quoin_buffer *view = quoin_buffer_view(buffer, 4 * first, 4 * count);
    quoin_buffer *tensor =
        quoin_buffer_tensor(view, &(quoin_layout){QUOIN_SHAPE(count), .type = QUOIN_TYPE_UINT});
    quoin_buffer_release(view);
    return own(c, tensor);
}

/* ---- On integers ---- */

static void convert(call *c) {
    quoin_ops_convert(c->ops, c->stream, words(c, c->out, 0, c->n), words(c, c->in, 0, c->n));
}

static size_t converted(uint32_t *out, const uint32_t *in, size_t n) {
    memcpy(out, in, 4 * n);
    return n;
}

static void reduce(call *c) {
    quoin_ops_reduce(c->ops, c->stream, words(c, c->out, 0, 1), words(c, c->in, 0, c->n),
                     QUOIN_REDUCE_SUM, 0);
}

static size_t reduced(uint32_t *out, const uint32_t *in, size_t n) {
    for (size_t i = 1; i < n; i++)
        *out += in[i];
    return 1;
}

static void scan(call *c) {
    quoin_ops_scan(c->ops, c->stream, words(c, c->out, 0, c->n), words(c, c->in, 0, c->n),
                   QUOIN_REDUCE_SUM, 0, false);
}

static size_t scanned(uint32_t *out, const uint32_t *in, size_t n) {
    for (size_t i = 1; i < n; i++)
        out[i] = out[i - 1] + in[i];
    return n;
}

static void sort(call *c) {
    quoin_ops_sort(c->ops, c->stream, words(c, c->out, 0, c->n), words(c, c->in, 0, c->n), NULL);
}

static int by_value(const void *a, const void *b) {
    uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;
    return (x > y) - (x < y);
}

/* The values are optional. */
static void sort_stably(uint32_t *keys, uint32_t *values, const uint32_t *unsorted, size_t n) {
    uint64_t *order = malloc(n * sizeof *order);
    for (size_t i = 0; i < n; i++)
        order[i] = (uint64_t)keys[i] << 32 | i;
    qsort(order, n, sizeof *order, by_value);
    for (size_t i = 0; i < n; i++) {
        keys[i] = (uint32_t)(order[i] >> 32);
        if (values)
            values[i] = unsorted[(uint32_t)order[i]];
    }
    free(order);
}

static size_t sorted(uint32_t *out, const uint32_t *in, size_t n) {
    sort_stably(out, NULL, in, n);
    return n;
}

/* The first half has the keys. */
static void sort_pairs(call *c) {
    size_t half = c->n / 2;
    quoin_ops_sort_pairs(c->ops, c->stream, words(c, c->out, 0, half), words(c, c->out, half, half),
                         words(c, c->in, 0, half), words(c, c->in, half, half), NULL);
}

static size_t sorted_pairs(uint32_t *out, const uint32_t *in, size_t n) {
    sort_stably(out, out + n / 2, in + n / 2, n / 2);
    return n;
}

/* Keeps every second word, and puts their count after them. */
static void select_odd(call *c) {
    size_t half = c->n / 2;
    quoin_buffer *flags =
        own(c, quoin_tensor_create(c->stream,
                                   &(quoin_tensor_desc){QUOIN_TYPE_UCHAR, QUOIN_SHAPE(c->n)}));
    quoin_fill(c->stream, flags, 0, c->n, "\0\1", 2);
    quoin_ops_select(c->ops, c->stream, words(c, c->out, 0, half), words(c, c->out, half, 1),
                     words(c, c->in, 0, c->n), flags);
}

static size_t selected(uint32_t *out, const uint32_t *in, size_t n) {
    for (size_t i = 0; i < n / 2; i++)
        out[i] = in[2 * i + 1];
    out[n / 2] = (uint32_t)(n / 2);
    return n / 2 + 1;
}

static void draw(call *c) {
    quoin_ops_random(c->ops, c->stream, words(c, c->out, 0, c->n),
                     &(quoin_random_desc){QUOIN_RANDOM_BITS, .seed = SEED});
}

/* Philox4x32-10. */
static size_t drawn(uint32_t *out, const uint32_t *in, size_t n) {
    (void)in;
    for (uint32_t counter = 0; counter < n / 4; counter++) {
        uint32_t *x = memcpy(out + 4 * (size_t)counter, (uint32_t[4]){counter}, 16);
        for (uint32_t round = 0; round < 10; round++) {
            uint64_t first = UINT64_C(0xd2511f53) * x[0], third = UINT64_C(0xcd9e8d57) * x[2];
            x[0] = (uint32_t)(third >> 32) ^ x[1] ^ (SEED + round * 0x9e3779b9u);
            x[1] = (uint32_t)third;
            x[2] = (uint32_t)(first >> 32) ^ x[3] ^ round * 0xbb67ae85u;
            x[3] = (uint32_t)first;
        }
    }
    return n;
}

/* ---- On floats. The output first gets each word's lowest byte, and is then worked on in place. */

static quoin_buffer *floats(call *c, quoin_layout layout) {
    layout.type = QUOIN_TYPE_FLOAT;
    return own(c, quoin_buffer_tensor(c->out, &layout));
}

static void convert_low_bytes(call *c) {
    const quoin_layout bytes = {QUOIN_SHAPE(c->n), .strides = {4}, .type = QUOIN_TYPE_UCHAR};
    quoin_ops_convert(c->ops, c->stream, floats(c, (quoin_layout){QUOIN_SHAPE(c->n)}),
                      own(c, quoin_buffer_tensor(c->in, &bytes)));
}

static double real(uint32_t word) {
    return word & 255;
}

static uint32_t bits_of(double value) {
    uint32_t bits;
    memcpy(&bits, &(float){(float)value}, sizeof bits);
    return bits;
}

/* Two rows by their transpose. */
static void matmul(call *c) {
    size_t k = c->n / 2;
    quoin_ops_matmul(c->ops, c->stream, floats(c, (quoin_layout){QUOIN_SHAPE(2, 2)}),
                     floats(c, (quoin_layout){QUOIN_SHAPE(2, k)}),
                     floats(c, (quoin_layout){QUOIN_SHAPE(k, 2), .strides = {1, k}}),
                     &(quoin_matmul_desc){.epilogue = "x + 1"});
}

static size_t multiplied(uint32_t *out, const uint32_t *in, size_t n) {
    for (size_t i = 0, k = n / 2; i < 4; i++) {
        double sum = 1;
        for (size_t j = 0; j < k; j++)
            sum += real(in[i / 2 * k + j]) * real(in[i % 2 * k + j]);
        out[i] = bits_of(sum);
    }
    return n;
}

/* One query, and a scale that gives all the keys one weight. */
static void attention(call *c) {
    quoin_buffer *query = floats(c, (quoin_layout){QUOIN_SHAPE(1, HEAD)});
    quoin_buffer *keys = floats(c, (quoin_layout){QUOIN_SHAPE(c->n / HEAD, HEAD)});
    quoin_ops_attention(c->ops, c->stream, query, query, keys, keys,
                        &(quoin_attention_desc){.scale = 1e-30});
}

static size_t attended(uint32_t *out, const uint32_t *in, size_t n) {
    for (size_t i = 0; i < HEAD; i++) {
        double sum = 0;
        for (size_t j = i; j < n; j += HEAD)
            sum += real(in[j]);
        out[i] = bits_of(sum * HEAD / (double)n);
    }
    return n;
}

/* Only rows of one element have exact answers. */
static size_t row_length(size_t n) {
    return n == FEW_WORDS ? 1 : n;
}

static quoin_buffer *rows(call *c) {
    return floats(c, (quoin_layout){QUOIN_SHAPE(c->n / row_length(c->n), row_length(c->n))});
}

static void softmax(call *c) {
    quoin_buffer *x = rows(c);
    quoin_ops_softmax(c->ops, c->stream, x, x);
}

static size_t softened(uint32_t *out, const uint32_t *in, size_t n) {
    for (size_t first = 0, length = row_length(n); first < n; first += length) {
        double sum = 0;
        for (size_t i = first; i < first + length; i++)
            sum += exp(real(in[i]));
        for (size_t i = first; i < first + length; i++)
            out[i] = bits_of(exp(real(in[i])) / sum);
    }
    return n;
}

/* The first row is also the bias. */
static void layer_norm(call *c) {
    quoin_buffer *x = rows(c), *bias = floats(c, (quoin_layout){QUOIN_SHAPE(row_length(c->n))});
    quoin_ops_layer_norm(c->ops, c->stream, x, x, &(quoin_layer_norm_desc){.bias = bias});
}

static size_t normalized(uint32_t *out, const uint32_t *in, size_t n) {
    for (size_t first = 0, length = row_length(n); first < n; first += length) {
        double mean = 0, squares = 0;
        for (size_t i = first; i < first + length; i++) {
            mean += real(in[i]) / (double)length;
            squares += real(in[i]) * real(in[i]) / (double)length;
        }
        for (size_t i = first; i < first + length; i++)
            out[i] = bits_of((real(in[i]) - mean) / sqrt(squares - mean * mean + 1e-5) +
                             real(in[i - first]));
    }
    return n;
}

/* ---- The table ---- */

const operation operations[OPERATIONS] = {
    {.name = "convert", convert, converted},
    {.name = "reduce", reduce, reduced},
    {.name = "scan", scan, scanned},
    {.name = "sort", sort, sorted},
    {.name = "sort_pairs", sort_pairs, sorted_pairs},
    {.name = "select", select_odd, selected},
    {.name = "random", draw, drawn, .ignores_input = true},
    {.name = "matmul", matmul, multiplied, .gives_floats = true},
    {.name = "attention", attention, attended, .gives_floats = true},
    {.name = "softmax", softmax, softened, .gives_floats = true},
    {.name = "layer_norm", layer_norm, normalized, .gives_floats = true},
};

void when_operated(const operation *which, quoin_ops *ops, quoin_stream *stream, quoin_buffer *out,
                   quoin_buffer *in) {
    call c = {.ops = ops, .stream = stream, .out = out, .in = in, .n = quoin_buffer_size(out) / 4};
    if (which->gives_floats)
        convert_low_bytes(&c);
    which->enqueue(&c);
    for (size_t i = 0; i < c.owned_count; i++) {
        /* An operation cannot fail the buffer behind a view that is NULL. */
        if (!c.owned[i])
            quoin_stream_fail(stream, &(quoin_failure_desc){.code = QUOIN_OUT_OF_MEMORY,
                                                            .message = "no memory for a tensor",
                                                            .outputs = &out,
                                                            .output_count = 1});
        quoin_buffer_release(c.owned[i]);
    }
}

size_t answer_of(const operation *which, uint32_t *out, const uint32_t *in, size_t n) {
    for (size_t i = 0; i < n; i++)
        out[i] = which->gives_floats ? bits_of(real(in[i])) : in[i];
    return which->answer(out, in, n);
}
