/* quoin selftest: each mechanism that the runtime asks of a back end. */
#include <stdlib.h>
#include <string.h>

#include "selftest.h"

enum { N = 1000, BYTES = N * sizeof(int32_t), LARGE_WORDS = 1020 };

static const char source[] =
    "kernel void add(global int *to, global const int *from, int amount) {\n"
    "    size_t i = get_global_id(0);\n"
    "    to[i] = from[i] + amount;\n"
    "}\n"
    "kernel void reverse(global int *data, local int *cells) {\n"
    "    local int first;\n"
    "    cells[get_local_id(0)] = data[get_global_id(0)];\n"
    "    if (get_local_id(0) == 0) first = get_global_id(0);\n"
    "    barrier(CLK_LOCAL_MEM_FENCE);\n"
    "    data[get_global_id(0)] = cells[get_local_size(0) - 1 - get_local_id(0)] - first;\n"
    "}\n"
    "typedef struct { int words[1020]; } large;\n"
    "kernel void unpack(global int *to, large value) {\n"
    "    size_t i = get_global_id(0);\n"
    "    to[i] = value.words[i] + quoin_len(to) + quoin_rank(to) + quoin_shape(to, 1) +\n"
    "            quoin_stride(to, 0);\n"
    "}\n"
    "kernel void resample(write_only image1d_t to, image2d_t from, sampler_t sampler) {\n"
    "    int i = get_global_id(0);\n"
    "    float4 color = read_imagef(from, sampler, (float2)(i + 1, 1));\n"
    "    write_imagei(to, i, convert_int4_rte(color * 65535));\n"
    "}\n"
    "kernel void speak(int n) {\n"
    "    printf(\"%d %.2f %s\\n\", n, n / 4.0f, \"words\");\n"
    "    assert(n > 0);\n"
    "}\n";

/* Element i holds start + i. */
static quoin_buffer *ramp(selftest *t, int32_t start) {
    int32_t data[N];
    for (int i = 0; i < N; i++)
        data[i] = start + i;
    return quoin_buffer_create(t->stream, &(quoin_buffer_desc){.size = BYTES, .data = data});
}

static void expect_ramp(selftest *t, quoin_buffer *buffer, int32_t start, int32_t step, int count) {
    int32_t data[N];
    if (!selftest_expect(t, quoin_read(t->stream, buffer, 0, data, BYTES), QUOIN_OK))
        return;
    for (int i = 0; i < count; i++) {
        if (data[i] != start + i * step) {
            selftest_problem(t, "element %d is %d, not %d", i, data[i], start + i * step);
            return;
        }
    }
}

static void add(quoin_stream *stream, quoin_kernel *kernel, int items, quoin_buffer *to,
                quoin_buffer *from) {
    quoin_launch(stream, kernel, &(quoin_launch_desc){QUOIN_ITEMS(items), QUOIN_ARGS(to, from, 1)});
}

static void transfers(selftest *t, quoin_kernel *kernel) {
    (void)kernel;
    enum { SIZE = (5 << 20) + 3 };
    unsigned char *model = resize(NULL, SIZE), *got = resize(NULL, SIZE);
    for (size_t i = 0; i < SIZE; i++)
        model[i] = (unsigned char)(i % 251);
    quoin_buffer *buffer =
        quoin_buffer_create(t->stream, &(quoin_buffer_desc){.size = SIZE, .data = model});
    for (size_t step = 1; step <= 12; step++) {
        size_t at = 1001 * step, size = 3 * step * step;
        quoin_fill(t->stream, buffer, at, size, step % 2 ? "abc" : "zzz", 3);
        quoin_copy(t->stream, buffer, SIZE - at, buffer, at - step, size + 1);
        quoin_write(t->stream, buffer, at + 1, "written", step % 7);
        for (size_t i = 0; i < size; i++)
            model[at + i] = (unsigned char)(step % 2 ? 'a' + i % 3 : 'z');
        memcpy(model + SIZE - at, model + at - step, size + 1);
        memcpy(model + at + 1, "written", step % 7);
    }
    if (selftest_expect(t, quoin_read(t->stream, buffer, 0, got, SIZE), QUOIN_OK) &&
        memcmp(got, model, SIZE) != 0)
        selftest_problem(t, "the bytes that came back differ");
    quoin_buffer_release(buffer);
    free(model);
    free(got);
}

static void batches(selftest *t, quoin_kernel *kernel) {
    quoin_buffer *a = ramp(t, 0), *b = ramp(t, 0);
    quoin_profile *profile = quoin_profile_begin(t->stream);
    for (int i = 0; i < 150; i++) {
        add(t->stream, kernel, N, b, a);
        add(t->stream, kernel, N, a, b);
    }
    quoin_timing timing;
    if (selftest_expect(t, quoin_profile_end(profile, &timing), QUOIN_OK) && timing.launches != 300)
        selftest_problem(t, "the profile counted %d launches of 300", (int)timing.launches);
    expect_ramp(t, a, 300, 1, N);
    QUOIN_RELEASE(a, b);
}

static void streams(selftest *t, quoin_kernel *kernel) {
    quoin_stream *other;
    if (!selftest_expect(t, quoin_stream_create(t->device, NULL, &other), QUOIN_OK))
        return;
    quoin_buffer *a = ramp(t, 0), *b = ramp(t, 0);
    for (int i = 0; i < 20; i++) {
        add(t->stream, kernel, N, b, a);
        add(other, kernel, N, a, b);
    }
    expect_ramp(t, a, 40, 1, N);
    QUOIN_RELEASE(a, b, other);
}

static void indirect(selftest *t, quoin_kernel *kernel) {
    quoin_buffer *to = ramp(t, 0), *from = ramp(t, 5);
    quoin_buffer *counts = quoin_buffer_create(
        t->stream, &(quoin_buffer_desc){.size = 12, .data = (uint32_t[]){N / 50, 1, 1}});
    quoin_launch(
        t->stream, kernel,
        &(quoin_launch_desc){.indirect = counts, .group_size = {50}, QUOIN_ARGS(to, from, 2)});
    expect_ramp(t, to, 7, 1, N);
    QUOIN_RELEASE(to, from, counts);
}

static void local_memory(selftest *t, quoin_kernel *kernel) {
    quoin_buffer *data = ramp(t, 0);
    quoin_launch(t->stream, kernel,
                 &(quoin_launch_desc){QUOIN_ITEMS(N), .group_size = {100},
                                      QUOIN_ARGS(data, quoin_local(400))});
    expect_ramp(t, data, 99, -1, 100);
    quoin_buffer_release(data);
}

static void large_arguments(selftest *t, quoin_kernel *kernel) {
    int32_t words[LARGE_WORDS];
    for (int i = 0; i < LARGE_WORDS; i++)
        words[i] = 3 * i;
    quoin_buffer *to = ramp(t, 0);
    quoin_buffer *tensor =
        quoin_buffer_tensor(to, &(quoin_layout){.element_size = 4, .rank = 2, .shape = {25, 40}});
    quoin_launch(
        t->stream, kernel,
        &(quoin_launch_desc){QUOIN_ITEMS(N), QUOIN_ARGS(tensor, quoin_bytes(words, sizeof words))});
    expect_ramp(t, to, N + 2 + 40 + 40, 3, N);
    QUOIN_RELEASE(to, tensor);
}

static void failures(selftest *t, quoin_kernel *kernel) {
    quoin_buffer *input = ramp(t, 0), *failed = ramp(t, 0), *dependent = ramp(t, 0);
    add(t->stream, kernel, N + 1, failed, input);
    add(t->stream, kernel, N, dependent, failed);
    selftest_expect(t, quoin_buffer_wait(dependent), QUOIN_OUT_OF_BOUNDS);
    expect_ramp(t, input, 0, 1, N);
    quoin_copy(t->stream, failed, 0, input, 0, BYTES);
    expect_ramp(t, failed, 0, 1, N);
    QUOIN_RELEASE(input, failed, dependent);
}

static void printing(selftest *t, quoin_kernel *kernel) {
    quoin_launch(t->stream, kernel, &(quoin_launch_desc){QUOIN_ITEMS(1), QUOIN_ARGS(7)});
    if (selftest_expect(t, quoin_stream_sync(t->stream), QUOIN_OK) &&
        (!t->printed || strcmp(t->printed, "7 1.75 words\n") != 0))
        selftest_problem(t, "the kernel printed \"%s\"", t->printed ? t->printed : "");
    quoin_launch(t->stream, kernel, &(quoin_launch_desc){QUOIN_ITEMS(1), QUOIN_ARGS(0)});
    selftest_expect(t, quoin_stream_sync(t->stream), QUOIN_ASSERTION_FAILED);
}

static void compaction(selftest *t, quoin_kernel *kernel) {
    (void)kernel;
    enum { BUFFERS = 48 };
    quoin_buffer *kept[BUFFERS], *gaps[BUFFERS];
    for (int i = 0; i < BUFFERS; i++) {
        kept[i] = ramp(t, i);
        gaps[i] = quoin_buffer_create(t->stream, &(quoin_buffer_desc){.size = 200 << 10});
    }
    for (int i = 0; i < BUFFERS; i++)
        quoin_buffer_release(gaps[i]);
    selftest_expect(t, quoin_memory_cleanup(t->device), QUOIN_OK);
    for (int i = 0; i < BUFFERS; i++) {
        if (!t->problems)
            expect_ramp(t, kept[i], i, 1, N);
        quoin_buffer_release(kept[i]);
    }
    const quoin_device_info *info = quoin_device_describe(t->device);
    size_t too_much = info->memory_bytes + info->memory_budget; /* a default budget can rise */
    quoin_buffer *refused = quoin_buffer_create(t->stream, &(quoin_buffer_desc){.size = too_much});
    selftest_expect(t, quoin_buffer_check(refused), QUOIN_OUT_OF_MEMORY);
    quoin_buffer_release(refused);
}

/* Each result is the mean of four pixels. */
static void images(selftest *t, quoin_kernel *kernel) {
    uint16_t pixels[2][N + 1];
    for (int i = 0; i <= N; i++) {
        pixels[0][i] = (uint16_t)(2 * i);
        pixels[1][i] = (uint16_t)(2 * i + 12);
    }
    quoin_image_layout rows = {QUOIN_IMAGE_2D, QUOIN_ORDER_R, QUOIN_CHANNEL_UNORM16, .width = N + 1,
                               .height = 2};
    quoin_image_layout line = {QUOIN_IMAGE_1D, QUOIN_ORDER_R, QUOIN_CHANNEL_INT32, .width = N};
    quoin_buffer *from = quoin_image_create(t->stream, &(quoin_image_desc){rows, .data = pixels});
    quoin_buffer *to = quoin_image_create(t->stream, &(quoin_image_desc){line, .zeroed = true});
    quoin_arg sampler = quoin_sampler(QUOIN_SAMPLER_LINEAR | QUOIN_SAMPLER_CLAMP_TO_EDGE);
    quoin_launch(t->stream, kernel,
                 &(quoin_launch_desc){QUOIN_ITEMS(N), QUOIN_ARGS(to, from, sampler)});
    expect_ramp(t, to, 7, 2, N);
    QUOIN_RELEASE(from, to);
}

typedef struct mechanism {
    const char *name;
    void (*check)(selftest *, quoin_kernel *);
    const char *kernel; /* NULL if it needs none */
} mechanism;

static const mechanism mechanisms[] = {
    {"writes, copies and fills of odd sizes", transfers, NULL},
    {"batches of dependent launches, profiled", batches, "add"},
    {"order between two streams", streams, "add"},
    {"an indirect launch", indirect, "add"},
    {"local memory and barriers", local_memory, "reverse"},
    {"tensor layouts, and arguments beyond 4 KiB", large_arguments, "unpack"},
    {"an out-of-bounds access fails its outputs; a copy heals", failures, "add"},
    {"images, and a linear filter", images, "resample"},
    {"printf and assert", printing, "speak"},
    {"compaction, and the memory budget", compaction, NULL},
};

static void check_mechanism(selftest *t, const void *context) {
    const mechanism *m = context;
    quoin_kernel *kernel =
        m->kernel ? selftest_kernel(t, (quoin_program_desc){.source = source}, m->kernel) : NULL;
    m->check(t, kernel);
    quoin_kernel_release(kernel);
}

void selftest_runtime(selftest *t) {
    for (size_t i = 0; i < COUNT(mechanisms); i++)
        selftest_check(t, mechanisms[i].name, 0, check_mechanism, &mechanisms[i]);
}
