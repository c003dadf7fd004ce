/* quoin selftest --speed: the cost of a launch, bandwidth, and the rate of matrix products.
 *
 * Times are the host's, since not every device gives its own. A size grows until one operation
 * takes a while, so that the run is brief on any device. Every result is checked.
 */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "selftest.h"

enum { ROUNDS = 5, LAUNCHES = 200, MIN_BYTES = 1 << 18, MAX_BYTES = 1 << 28 };
enum { MIN_SIDE = 128, MAX_SIDE = 4096 };

static const double enough_seconds = 0.02;

static const char source[] = "kernel void count(global uint *total) { *total += 1; }\n"
                             "kernel void invert(global uint4 *to, global const uint4 *from) {\n"
                             "    to[get_global_id(0)] = ~from[get_global_id(0)];\n"
                             "}\n";

static bool finish(selftest *t) {
    return selftest_expect(t, quoin_stream_sync(t->stream), QUOIN_OK);
}

/* The figure names the device, so that a line that is quoted alone cannot mislead. */
static void name_device(selftest *t) {
    append(&t->finding, ", on %s", quoin_device_describe(t->device)->description);
}

/* ---- Launches ---- */

typedef enum launch_cost { ENQUEUE, IN_A_ROW, ROUND_TRIP } launch_cost;

static void time_launches(selftest *t, const void *context) {
    launch_cost cost = *(const launch_cost *)context;
    quoin_kernel *kernel = selftest_kernel(t, (quoin_program_desc){.source = source}, "count");
    uint32_t total, launched = 0;
    quoin_buffer *buffer = selftest_buffer(t, NULL, sizeof total);
    double best = INFINITY;
    for (int round = 0; round <= ROUNDS && !t->problems; round++) {
        double start = selftest_seconds();
        for (int i = 0; i < LAUNCHES && !t->problems; i++, launched++) {
            quoin_launch(t->stream, kernel,
                         &(quoin_launch_desc){QUOIN_ITEMS(1), QUOIN_ARGS(buffer)});
            if (cost == ROUND_TRIP)
                finish(t);
        }
        double enqueued = selftest_seconds();
        finish(t);
        best = fmin(best, (cost == ENQUEUE ? enqueued : selftest_seconds()) - start);
    }
    if (!t->problems &&
        selftest_expect(t, quoin_read(t->stream, buffer, 0, &total, sizeof total), QUOIN_OK) &&
        total != launched)
        selftest_problem(t, "%" PRIu32 " launches of %" PRIu32 " ran", total, launched);
    append(&t->finding, "%.2f us", 1e6 * best / LAUNCHES);
    name_device(t);
    QUOIN_RELEASE(kernel, buffer);
}

/* ---- Large operations ---- */

typedef struct operation {
    void (*enqueue)(selftest *, const struct operation *);
    quoin_buffer *out, *a, *b;
    size_t size; /* bytes, or the side of a matrix */
    quoin_kernel *kernel;
    quoin_ops *ops;
    quoin_type type;
} operation;

static double time_repeats(selftest *t, const operation *op, size_t repeats) {
    double start = selftest_seconds();
    for (size_t i = 0; i < repeats; i++)
        op->enqueue(t, op);
    finish(t);
    return (selftest_seconds() - start) / (double)repeats;
}

/* The seconds of one operation. Below the final size one rough time will do. */
static double time_operation(selftest *t, const operation *op, bool is_largest, bool *is_final) {
    double best = time_repeats(t, op, 1); /* compiles, and touches the memory */
    if (!t->problems)
        best = time_repeats(t, op, 1);
    *is_final = t->problems || is_largest || best >= enough_seconds;
    size_t repeats = (size_t)fmin(LAUNCHES, ceil(enough_seconds / best));
    for (int round = 0; *is_final && round < ROUNDS && !t->problems; round++)
        best = fmin(best, time_repeats(t, op, repeats));
    return best;
}

/* Whether three buffers of this size are more than the device should be asked for. */
static bool is_too_large(const selftest *t, size_t bytes) {
    const quoin_device_info *info = quoin_device_describe(t->device);
    return bytes > info->memory_budget / 8 || bytes > info->max_buffer_bytes;
}

static void enqueue_move(selftest *t, const operation *op) {
    if (op->kernel)
        quoin_launch(t->stream, op->kernel,
                     &(quoin_launch_desc){QUOIN_ITEMS(op->size / 16), QUOIN_ARGS(op->out, op->a)});
    else
        quoin_copy(t->stream, op->out, 0, op->a, 0, op->size);
}

static void expect_moved(selftest *t, const operation *op, uint32_t *words) {
    if (!selftest_expect(t, quoin_read(t->stream, op->out, 0, words, op->size), QUOIN_OK))
        return;
    for (uint32_t i = 0; i < op->size / sizeof *words && !t->problems; i++)
        if (words[i] != (op->kernel ? ~i : i))
            selftest_problem(t, "word %" PRIu32 " is wrong: 0x%08" PRIx32, i, words[i]);
}

/* The context is the kernel's name, or NULL for a copy. */
static void time_bandwidth(selftest *t, const void *context) {
    operation op = {.enqueue = enqueue_move, .size = MIN_BYTES};
    if (context)
        op.kernel = selftest_kernel(t, (quoin_program_desc){.source = source}, context);
    for (bool is_final = false; !is_final; op.size *= 4) {
        uint32_t *words = resize(NULL, op.size);
        for (uint32_t i = 0; i < op.size / sizeof *words; i++)
            words[i] = i;
        op.a = selftest_buffer(t, words, op.size);
        op.out = selftest_buffer(t, NULL, op.size);
        bool is_largest = op.size == MAX_BYTES || is_too_large(t, 4 * op.size);
        double seconds = time_operation(t, &op, is_largest, &is_final);
        if (is_final && !t->problems) {
            expect_moved(t, &op, words);
            append(&t->finding, "%.5g GB/s, %s", 2e-9 * (double)op.size / seconds,
                   format_bytes(op.size).text);
            name_device(t);
        }
        QUOIN_RELEASE(op.a, op.out);
        free(words);
    }
    quoin_kernel_release(op.kernel);
}

/* ---- Matrix products, by quoin_ops_matmul ---- */

/* With no data, it holds zeros. */
static quoin_buffer *square(selftest *t, quoin_type type, size_t side, const void *data) {
    quoin_tensor_desc desc = {type, QUOIN_SHAPE(side, side), .data = data, .zeroed = !data};
    return quoin_tensor_create(t->stream, &desc);
}

static quoin_buffer *matrix(selftest *t, int which, quoin_type type, size_t side) {
    size_t count = side * side, size = count * quoin_type_size(type);
    void *data = resize(NULL, size);
    for (size_t i = 0; i < count; i++) {
        int value = selftest_element(which, i / side, i % side);
        if (type == QUOIN_TYPE_FLOAT)
            ((float *)data)[i] = (float)value;
        else
            ((uint16_t *)data)[i] = selftest_narrow(type, value);
    }
    quoin_buffer *buffer = square(t, type, side, data);
    free(data);
    return buffer;
}

static void enqueue_product(selftest *t, const operation *op) {
    quoin_ops_matmul(op->ops, t->stream, op->out, op->a, op->b, NULL);
}

/* Compares c * v with a * (b * v), which covers every element in quadratic time. All the numbers
 * are whole, and exact in a double. */
static void expect_product(selftest *t, const operation *op) {
    size_t side = op->size;
    float *c = resize(NULL, side * side * sizeof *c);
    double *b_v = resize(NULL, side * sizeof *b_v);
    for (size_t row = 0; row < side; row++) {
        b_v[row] = 0;
        for (size_t i = 0; i < side; i++)
            b_v[row] += selftest_element(1, row, i) * (double)(i + 1);
    }
    selftest_expect(t, quoin_read(t->stream, op->out, 0, c, side * side * sizeof *c), QUOIN_OK);
    for (size_t row = 0; row < side && !t->problems; row++) {
        double difference = 0;
        for (size_t i = 0; i < side; i++)
            difference +=
                c[row * side + i] * (double)(i + 1) - selftest_element(0, row, i) * b_v[i];
        if (difference != 0)
            selftest_problem(t, "row %zu of a product of side %zu is wrong", row, side);
    }
    free(c);
    free(b_v);
}

static void time_product(selftest *t, const void *context) {
    operation op = {.enqueue = enqueue_product,
                    .size = MIN_SIDE,
                    .ops = quoin_ops_create(t->device, NULL),
                    .type = *(const quoin_type *)context};
    for (bool is_final = false; !is_final; op.size *= 2) {
        size_t bytes = op.size * op.size * sizeof(float);
        op.a = matrix(t, 0, op.type, op.size);
        op.b = matrix(t, 1, op.type, op.size);
        op.out = square(t, QUOIN_TYPE_FLOAT, op.size, NULL);
        bool is_largest = op.size == MAX_SIDE || is_too_large(t, 4 * bytes);
        double seconds = time_operation(t, &op, is_largest, &is_final);
        if (is_final && !t->problems) {
            expect_product(t, &op);
            append(&t->finding, "%.6g GFLOP/s, side %zu", 2e-9 * pow((double)op.size, 3) / seconds,
                   op.size);
            name_device(t);
        }
        QUOIN_RELEASE(op.a, op.b, op.out);
    }
    quoin_ops_release(op.ops);
}

void selftest_speed(selftest *t) {
    selftest_check(t, "enqueuing a launch", 0, time_launches, &(launch_cost){ENQUEUE});
    selftest_check(t, "a launch among many, until all have run", 0, time_launches,
                   &(launch_cost){IN_A_ROW});
    selftest_check(t, "a launch and a wait for it", 0, time_launches, &(launch_cost){ROUND_TRIP});
    selftest_check(t, "bandwidth of a copy", 0, time_bandwidth, NULL);
    selftest_check(t, "bandwidth of a kernel", 0, time_bandwidth, "invert");
    selftest_check(t, "matrix product, float", 0, time_product, &(quoin_type){QUOIN_TYPE_FLOAT});
    selftest_check(t, "matrix product, half tiles", QUOIN_FEATURE_TILES, time_product,
                   &(quoin_type){QUOIN_TYPE_HALF});
    selftest_check(t, "matrix product, bfloat tiles", QUOIN_FEATURE_TILES, time_product,
                   &(quoin_type){QUOIN_TYPE_BFLOAT});
}
