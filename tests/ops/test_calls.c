/* What holds for every operation: refusals, failures, healing, and its cost before it is used. The
 * tests in Python check the results. */
#include <math.h>
#include <pthread.h>

#include "../../ops/operand.h"
#include "conformance/fixture.h"

static quoin_ops *ops;

static int begin(void **state) {
    int result = fixture_begin(state);
    if (result == 0)
        ops = quoin_ops_create(((fixture *)*state)->device, NULL);
    return result;
}

static int end(void **state) {
    quoin_ops_release(ops);
    return fixture_end(state);
}

#define ZEROS(type, ...)                                                                         \
    keep_buffer(t, quoin_tensor_create(t->stream, &(quoin_tensor_desc){QUOIN_TYPE_##type,        \
                                                                       QUOIN_SHAPE(__VA_ARGS__), \
                                                                       .zeroed = true}))
#define FLOATS(...) ZEROS(FLOAT, __VA_ARGS__)
#define VIEW(buffer, ...) keep_buffer(t, quoin_buffer_tensor(buffer, &(quoin_layout){__VA_ARGS__}))

/* The call returns the code, and its first output and its stream both carry the reason. */
#define EXPECT_REFUSAL_OF(code, reason, operation, output, ...)                            \
    do {                                                                                   \
        quoin_buffer *first = output;                                                      \
        assert_int_equal(quoin_ops_##operation(ops, t->stream, first, __VA_ARGS__), code); \
        assert_contains(expect_failure(t, quoin_buffer_check(first), code), reason);       \
        assert_contains(expect_failure(t, quoin_stream_sync(t->stream), code), reason);    \
    } while (0)
#define EXPECT_REFUSAL(...) EXPECT_REFUSAL_OF(__VA_ARGS__)
#define EXPECT_INVALID(...) EXPECT_REFUSAL(QUOIN_INVALID_ARGUMENT, __VA_ARGS__)

static void needs_sub_groups(fixture *t) {
    given_features(t, QUOIN_FEATURE_SUB_GROUPS, "sub-groups");
}

static void tensors_that_no_operation_takes_are_refused_by_name(void **state) {
    fixture *t = *state;
    quoin_buffer *x = FLOATS(4), *bytes = given_buffer(t, NULL, 20);
    EXPECT_INVALID("quoin_ops_convert: 'x' has no type", convert, FLOATS(4), bytes);
    EXPECT_INVALID("'y' has no type", convert, given_buffer(t, NULL, 16), x);
    EXPECT_INVALID("'x' has the shape [4], which does not broadcast to y's [4, 3]", convert,
                   FLOATS(4, 3), x);
    EXPECT_INVALID("the output 'y' may make its elements overlap", convert,
                   VIEW(FLOATS(4), QUOIN_SHAPE(2, 4), .strides = {0, 1}, .type = QUOIN_TYPE_FLOAT),
                   x);
    EXPECT_INVALID("'y' must be aligned to 4 bytes", convert,
                   VIEW(keep_buffer(t, quoin_buffer_view(bytes, 1, 16)), QUOIN_SHAPE(4),
                        .type = QUOIN_TYPE_FLOAT),
                   x);
    EXPECT_INVALID("span 20 bytes; the buffer has 16\n", convert, FLOATS(5),
                   VIEW(x, QUOIN_SHAPE(5), .type = QUOIN_TYPE_FLOAT));
    EXPECT_REFUSAL(QUOIN_OUT_OF_MEMORY, "passing 'x' to quoin_ops_convert", convert, FLOATS(4),
                   NULL);
    if (!(quoin_device_describe(t->device)->features & QUOIN_FEATURE_DOUBLE))
        EXPECT_REFUSAL(QUOIN_UNSUPPORTED, "'y' holds double", convert, ZEROS(DOUBLE, 4), x);
}

static void a_product_names_what_is_wrong(void **state) {
    fixture *t = *state;
    quoin_buffer *a = FLOATS(2, 3), *b = FLOATS(3, 4);
    EXPECT_INVALID("the depths of 'a', [2, 3], and of 'b', [2, 3], differ", matmul, FLOATS(2, 3), a,
                   a, NULL);
    EXPECT_INVALID("'c' has the shape [4, 2], but must have [2, 4]", matmul, FLOATS(4, 2), a, b,
                   NULL);
    EXPECT_INVALID("do not broadcast", matmul, FLOATS(2, 2, 4), FLOATS(2, 2, 3), FLOATS(5, 3, 4),
                   NULL);
    EXPECT_INVALID("'a' holds int, but must hold half, bfloat, float or double", matmul,
                   FLOATS(2, 4), ZEROS(INT, 2, 3), b, NULL);
    EXPECT_INVALID("'b' holds half, but must hold float", matmul, FLOATS(2, 4), a,
                   ZEROS(HALF, 3, 4), NULL);
    EXPECT_INVALID("'bias' has the shape [2]", matmul, FLOATS(2, 4), a, b,
                   &(quoin_matmul_desc){.bias = FLOATS(2)});
    EXPECT_INVALID("reserved", matmul, FLOATS(2, 4), a, b, &(quoin_matmul_desc){.reserved[5] = 1});
    quoin_buffer *endless =
        VIEW(a, QUOIN_SHAPE(2, (size_t)1 << 31), .strides = {1, 0}, .type = QUOIN_TYPE_FLOAT);
    quoin_buffer *deep =
        VIEW(b, QUOIN_SHAPE((size_t)1 << 31, 4), .strides = {0, 1}, .type = QUOIN_TYPE_FLOAT);
    EXPECT_REFUSAL(QUOIN_RESOURCE_LIMIT, "the limit is 1073741824", matmul, FLOATS(2, 4), endless,
                   deep, NULL);
}

static void an_epilogue_is_one_expression(void **state) {
    fixture *t = *state;
    quoin_buffer *a = FLOATS(2, 3), *b = FLOATS(3, 4);
#define WITH(text) matmul, FLOATS(2, 4), a, b, &(quoin_matmul_desc){.epilogue = text}
    EXPECT_INVALID("but has ';'", WITH("x); } kernel void k() { (0"));
    EXPECT_INVALID("but has '#'", WITH("x\n#define ROWS 0"));
    EXPECT_INVALID("the epilogue is empty", WITH(" "));
    EXPECT_INVALID("parentheses do not match", WITH("x) + (x"));
    EXPECT_REFUSAL(QUOIN_COMPILE_FAILED, "epilogue:1:5: error", WITH("x + y"));
    EXPECT_REFUSAL(QUOIN_COMPILE_FAILED, "'B'", WITH("x * B"));
    EXPECT_REFUSAL(QUOIN_COMPILE_FAILED, "'ITEMS'", WITH("x + ITEMS"));
    char *endless = memset(given_memory(t, 5001), 'x', 5000);
    EXPECT_REFUSAL(QUOIN_RESOURCE_LIMIT, "limit of 4096 bytes", WITH(endless));
    expect_success(quoin_buffer_check(a));
}

static void a_descriptor_lets_refusals_keep_the_outputs(void **state) {
    fixture *t = *state;
    quoin_ops *keeping =
        quoin_ops_create(t->device, &(quoin_ops_desc){.refusals_keep_outputs = true});
    quoin_buffer *y = FLOATS(2);
    assert_int_equal(quoin_ops_convert(keeping, t->stream, y, FLOATS(3)), QUOIN_INVALID_ARGUMENT);
    expect_failure(t, quoin_stream_sync(t->stream), QUOIN_INVALID_ARGUMENT);
    assert_int_equal(quoin_ops_matmul(keeping, t->stream, y, FLOATS(2), FLOATS(2, 2),
                                      &(quoin_matmul_desc){.epilogue = "y"}),
                     QUOIN_COMPILE_FAILED);
    expect_failure(t, quoin_stream_sync(t->stream), QUOIN_COMPILE_FAILED);
    expect_array(t, y, ((float[]){0, 0}));
    QUOIN_RELEASE(keeping, ops);

    ops = quoin_ops_create(t->device, &(quoin_ops_desc){.reserved[5] = 1});
    EXPECT_INVALID("reserved", convert, y, FLOATS(2));
}

static void the_other_operations_name_what_is_wrong(void **state) {
    fixture *t = *state;
    needs_sub_groups(t);
    quoin_buffer *x = FLOATS(2, 3), *list = FLOATS(6), *q = FLOATS(3, 2, 8);
    EXPECT_INVALID("no axis -3", reduce, FLOATS(2), x, QUOIN_REDUCE_SUM, -3);
    EXPECT_INVALID("must have [3]", reduce, FLOATS(2), x, QUOIN_REDUCE_SUM, 0);
    EXPECT_INVALID("must have one element", reduce, FLOATS(2), x, QUOIN_REDUCE_SUM, QUOIN_ALL_AXES);
    EXPECT_INVALID("6 is no quoin_reduction", reduce, FLOATS(2), x, (quoin_reduction)6, 1);
    EXPECT_INVALID("must hold int, uint, long or ulong", reduce, FLOATS(2), x, QUOIN_REDUCE_ARGMAX,
                   1);
    EXPECT_INVALID("an empty axis", reduce, FLOATS(2), FLOATS(2, 0), QUOIN_REDUCE_MAX, 1);
    EXPECT_INVALID("no scan by argmin", scan, FLOATS(6), list, QUOIN_REDUCE_ARGMIN, 0, false);
    EXPECT_INVALID("'x' holds int", softmax, ZEROS(INT, 2), ZEROS(INT, 2));
    EXPECT_INVALID("'weight' has the shape [6], but must have [3]", layer_norm, FLOATS(2, 3), x,
                   &(quoin_layer_norm_desc){.weight = list});
    EXPECT_INVALID("epsilon", layer_norm, FLOATS(2, 3), x,
                   &(quoin_layer_norm_desc){.epsilon = NAN});
    EXPECT_INVALID("epsilon", layer_norm, FLOATS(2, 3), x,
                   &(quoin_layer_norm_desc){.epsilon = 1e300});
    EXPECT_INVALID("'keys' has the shape [2, 3], but must have 1 axis", sort, FLOATS(2, 3), x,
                   NULL);
    EXPECT_INVALID("'values' has the shape [5]", sort_pairs, FLOATS(6), FLOATS(6), list, FLOATS(5),
                   NULL);
    EXPECT_INVALID("'flags' holds float", select, FLOATS(6), ZEROS(INT, 1), list, list);
    EXPECT_INVALID("'y' holds int", random, ZEROS(INT, 2), NULL);
    EXPECT_INVALID("the 3 heads of 'q' are no multiple of the 2 of 'k'", attention, FLOATS(3, 2, 8),
                   q, FLOATS(2, 2, 8), FLOATS(2, 2, 8), NULL);
    EXPECT_INVALID("'v' has the shape [3, 5, 8]", attention, FLOATS(3, 2, 8), q, q, FLOATS(3, 5, 8),
                   NULL);
    EXPECT_REFUSAL(QUOIN_RESOURCE_LIMIT, "the limit is 256", attention, FLOATS(1, 257),
                   FLOATS(1, 257), FLOATS(1, 257), FLOATS(1, 257), NULL);
}

static void what_only_the_device_can_see_fails_the_outputs(void **state) {
    fixture *t = *state;
    needs_sub_groups(t);
    quoin_buffer *y = FLOATS(1, 8), *q = FLOATS(1, 8), *length = ZEROS(INT, 1);
    quoin_write(t->stream, length, 0, &(int32_t){-1}, 4);
    quoin_ops_attention(ops, t->stream, y, q, q, q, &(quoin_attention_desc){.key_lengths = length});
    assert_contains(expect_failure(t, quoin_buffer_wait(y), QUOIN_ASSERTION_FAILED),
                    "key_length <= keys");

    quoin_buffer *flags = ZEROS(CHAR, 3), *count = ZEROS(INT, 1), *kept = FLOATS(2);
    quoin_fill(t->stream, flags, 0, 3, "\1", 1);
    quoin_ops_select(ops, t->stream, kept, count, FLOATS(3), flags);
    assert_contains(expect_failure(t, quoin_buffer_wait(count), QUOIN_ASSERTION_FAILED),
                    "selected <= length_of_y");
    expect_failure(t, quoin_buffer_wait(kept), QUOIN_ASSERTION_FAILED);
    expect_failure(t, quoin_stream_sync(t->stream), QUOIN_ASSERTION_FAILED);
}

enum { LONG = 300000, OPERATIONS = 7 };

/* Each takes several launches, with temporaries between them. y and x have LONG floats. */
static quoin_code run(int operation, quoin_stream *stream, quoin_buffer *y, quoin_buffer *x) {
    quoin_layout layout = {QUOIN_SHAPE(LONG / 2), .strides = {2}, .type = QUOIN_TYPE_FLOAT};
    quoin_buffer *even = quoin_buffer_tensor(y, &layout), *from = quoin_buffer_tensor(x, &layout);
    quoin_buffer *first = quoin_buffer_tensor(y, &(quoin_layout){.type = QUOIN_TYPE_FLOAT});
    quoin_code code;
    switch (operation) {
    case 0: code = quoin_ops_reduce(ops, stream, first, x, QUOIN_REDUCE_SUM, 0); break;
    case 1: code = quoin_ops_scan(ops, stream, y, x, QUOIN_REDUCE_SUM, 0, false); break;
    case 2: code = quoin_ops_softmax(ops, stream, y, x); break;
    case 3: code = quoin_ops_softmax(ops, stream, even, from); break;
    case 4: code = quoin_ops_sort(ops, stream, y, x, NULL); break;
    case 5: code = quoin_ops_matmul(ops, stream, first, x, x, NULL); break;
    default: code = quoin_ops_convert(ops, stream, even, from);
    }
    QUOIN_RELEASE(even, from, first);
    return code;
}

static void a_failure_follows_the_data_and_a_good_call_heals(void **state) {
    fixture *t = *state;
    needs_sub_groups(t);
    quoin_buffer *good = FLOATS(LONG), *bad = FLOATS(LONG);
    quoin_stream_fail(t->stream, &(quoin_failure_desc){QUOIN_IO_FAILED, "the disk is gone", &bad,
                                                       .output_count = 1});
    for (int operation = 0; operation < OPERATIONS; operation++) {
        quoin_buffer *y = FLOATS(LONG), *first = keep_buffer(t, quoin_buffer_view(y, 0, 4));
        assert_int_equal(run(operation, t->stream, y, bad), QUOIN_IO_FAILED);
        assert_contains(expect_failure(t, quoin_buffer_wait(first), QUOIN_IO_FAILED),
                        "the disk is gone");
        assert_int_equal(run(operation, t->stream, y, good), QUOIN_OK);
        expect_success(quoin_buffer_wait(first));
    }
    quoin_buffer *sum = VIEW(bad, .type = QUOIN_TYPE_FLOAT);
    quoin_ops_matmul(ops, t->stream, sum, good, good, &(quoin_matmul_desc){.accumulate = true});
    expect_failure(t, quoin_buffer_wait(sum), QUOIN_IO_FAILED);
    expect_failure(t, quoin_stream_sync(t->stream), QUOIN_IO_FAILED);
}

static void a_temporary_without_memory_fails_the_output(void **state) {
    fixture *t = *state;
    needs_sub_groups(t);
    quoin_buffer *y = FLOATS(2);
    quoin_buffer *huge = VIEW(FLOATS(4), QUOIN_SHAPE(2, (size_t)1 << 40), .strides = {2, 0},
                              .type = QUOIN_TYPE_FLOAT);
    assert_int_equal(quoin_ops_reduce(ops, t->stream, y, huge, QUOIN_REDUCE_SUM, 1),
                     QUOIN_OUT_OF_MEMORY);
    expect_failure(t, quoin_buffer_wait(y), QUOIN_OUT_OF_MEMORY);
    expect_failure(t, quoin_stream_sync(t->stream), QUOIN_OUT_OF_MEMORY);
}

/* The weights are few but far apart, and a copy would take all that lies between them. */
static void a_few_rows_read_misaligned_weights_where_they_lie(void **state) {
    enum { FAR = 8 << 20, BYTES = (FAR + 2) * sizeof(float) };
    fixture *t = *state;
    needs_sub_groups(t);
    if (strcmp(quoin_device_describe(t->device)->backend, "cuda") == 0) {
        print_message("skipped, as CUDA takes a copy\n");
        skip();
    }
    quoin_buffer *file = keep_buffer(t, quoin_buffer_view(ZEROS(UCHAR, 3 + BYTES), 3, BYTES));
    quoin_write(t->stream, file, 0, (float[]){1, 2}, 2 * sizeof(float));
    quoin_write(t->stream, file, FAR * sizeof(float), (float[]){3, 4}, 2 * sizeof(float));
    quoin_buffer *x = FLOATS(2), *y = FLOATS(2);
    quoin_write(t->stream, x, 0, (float[]){1, 10}, 2 * sizeof(float));
    size_t before = quoin_memory_report(t->device).peak_reserved_bytes;

    quoin_ops_matmul(ops, t->stream, y, x,
                     VIEW(file, QUOIN_SHAPE(2, 2), .strides = {FAR, 1}, .type = QUOIN_TYPE_FLOAT),
                     NULL);
    expect_array(t, y, ((float[]){31, 42}));
    quoin_ops_matmul(ops, t->stream, y, x,
                     VIEW(file, QUOIN_SHAPE(2, 2), .strides = {1, FAR}, .type = QUOIN_TYPE_FLOAT),
                     NULL);
    expect_array(t, y, ((float[]){21, 43}));

    assert_true(quoin_memory_report(t->device).peak_reserved_bytes - before < BYTES);
}

static uint64_t kernels_loaded(fixture *t) {
    quoin_stats stats = quoin_device_stats(t->device);
    return stats.compilations + stats.cache_hits;
}

/* A plan goes on after a refusal, and divides by the number of packs in a row. */
static void a_temporary_that_the_host_could_not_make_has_packs(void **state) {
    (void)state;
    quoin_operand missing = {NULL, "x", QUOIN_TYPE_FLOAT, 1, {5}, {1}};
    assert_int_equal(quoin_operand_pack_width(&missing, 0, 16), 1);
}

static void a_kernel_is_loaded_at_its_first_use_or_by_a_dry_run(void **state) {
    fixture *t = *state;
    needs_sub_groups(t);
    uint64_t before = kernels_loaded(t);
    quoin_ops_release(quoin_ops_create(t->device, NULL));
    assert_int_equal(kernels_loaded(t), before);

    quoin_stream *dry;
    expect_success(quoin_stream_create(t->device, &(quoin_stream_desc){.dry_run = true}, &dry));
    quoin_buffer *y = FLOATS(4), *x = FLOATS(4);
    assert_int_equal(quoin_ops_softmax(ops, dry, y, FLOATS(5)), QUOIN_INVALID_ARGUMENT);
    assert_int_equal(quoin_ops_softmax(ops, dry, y, x), QUOIN_OK);
    quoin_stream_release(dry);
    expect_array(t, y, ((float[]){0, 0, 0, 0}));
    before = kernels_loaded(t);
    quoin_ops_softmax(ops, t->stream, y, x);
    expect_array(t, y, ((float[]){0.25F, 0.25F, 0.25F, 0.25F}));
    assert_int_equal(kernels_loaded(t), before);
}

typedef struct worker {
    quoin_device *device;
    quoin_buffer *x;
    float results[3];
} worker;

static void *work(void *context) {
    worker *w = context;
    quoin_stream *stream = quoin_device_stream(w->device);
    quoin_buffer *y =
        quoin_tensor_create(stream, &(quoin_tensor_desc){QUOIN_TYPE_FLOAT, QUOIN_SHAPE(LONG)});
    for (int operation = 0; operation < 3; operation++) {
        run(operation, stream, y, w->x);
        size_t offset = operation ? (LONG - 1) * sizeof(float) : 0;
        quoin_error_release(quoin_read(stream, y, offset, &w->results[operation], sizeof(float)));
    }
    quoin_buffer_release(y);
    return NULL;
}

static void threads_share_the_operations_and_get_the_same_bits(void **state) {
    fixture *t = *state;
    needs_sub_groups(t);
    quoin_buffer *x = FLOATS(LONG);
    quoin_ops_random(ops, t->stream, x, NULL);
    worker workers[4];
    pthread_t threads[4];
    for (size_t i = 0; i < 4; i++) {
        workers[i] = (worker){t->device, .x = x};
        assert_int_equal(pthread_create(&threads[i], NULL, work, &workers[i]), 0);
    }
    for (size_t i = 0; i < 4; i++) {
        pthread_join(threads[i], NULL);
        assert_memory_equal(workers[i].results, workers[0].results, sizeof workers[0].results);
    }
    assert_true(fabsf(workers[0].results[0] / LONG - 0.5F) < 0.01F);
    assert_true(fabsf(workers[0].results[1] / workers[0].results[0] - 1) < 1e-5F);
}

#define ops_test(function) cmocka_unit_test_setup_teardown(function, begin, end)

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        ops_test(tensors_that_no_operation_takes_are_refused_by_name),
        ops_test(a_product_names_what_is_wrong),
        ops_test(an_epilogue_is_one_expression),
        ops_test(a_descriptor_lets_refusals_keep_the_outputs),
        ops_test(the_other_operations_name_what_is_wrong),
        ops_test(what_only_the_device_can_see_fails_the_outputs),
        ops_test(a_failure_follows_the_data_and_a_good_call_heals),
        ops_test(a_temporary_without_memory_fails_the_output),
        ops_test(a_few_rows_read_misaligned_weights_where_they_lie),
        ops_test(a_temporary_that_the_host_could_not_make_has_packs),
        ops_test(a_kernel_is_loaded_at_its_first_use_or_by_a_dry_run),
        ops_test(threads_share_the_operations_and_get_the_same_bits),
    };
    fixture_use_one_isa();
    return RUN_ON_EVERY_DEVICE(argc, argv, tests);
}
