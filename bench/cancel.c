/* The time from quoin_stream_cancel until the stream is idle, for several kinds of long work. After
 * each, the outputs must have failed with QUOIN_CANCELLED, and the stream must compute rightly. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include <quoin/quoin.h>

#include "common.h"

enum { GROUP_ITEMS = 256, WORDS = 1024, ROUNDS = 5, MAX_STREAMS = 40, RUN_MS = 150 };

static const char source[] =
    "#define MIX(x) (x * 1664525u + 1013904223u ^ x >> 7)\n"
    "#define KEEP(x) if (x == 12345u) out[get_local_id(0)] = x\n"
    "kernel void endless(global volatile uint *out, uint n) { while (out[0] != n) out[1]++; }\n"
    "kernel void barriers(global uint *out, uint n) {\n"
    "    local uint flag;\n"
    "    do {\n"
    "        barrier(CLK_LOCAL_MEM_FENCE);\n"
    "        if (get_local_id(0) == 0) flag = out[0];\n"
    "        barrier(CLK_LOCAL_MEM_FENCE);\n"
    "    } while (flag != n);\n"
    "    out[1] = flag;\n"
    "}\n"
    "kernel void counted(global uint *out, uint n) {\n"
    "    uint x = get_global_id(0);\n"
    "    for (uint i = 0; i < n; i++) x = MIX(x);\n"
    "    KEEP(x);\n"
    "}\n"
    "kernel void straight(global uint *out, uint n) {\n"
    "    uint x = get_global_id(0) + get_global_id(1) + n;\n"
    "    for (int i = 0; i < 16; i++) x = MIX(x);\n"
    "    KEEP(x);\n"
    "}\n"
    "kernel void count(global uint *out, uint n) { out[get_global_id(0)] = get_global_id(0) + n; "
    "}\n";

typedef struct workload {
    const char *title, *kernel;
    size_t groups[2];
    uint32_t n;
    size_t launches, streams;
} workload;

/* Those that end would each take an H100 from seconds to minutes. */
static const workload workloads[] = {
    {"an endless loop", "endless", {1, 1}, 1, 1, 1},
    {"an endless loop with barriers", "barriers", {4096, 1}, 1, 1, 1},
    {"endless loops on 40 streams", "endless", {4096, 1}, 1, 1, MAX_STREAMS},
    {"2^24 groups, each short", "counted", {1 << 24, 1}, 200000, 1, 1},
    {"2^16 groups, each long", "counted", {1 << 16, 1}, 50000000, 1, 1},
    {"2^37 groups, without a long loop", "straight", {1 << 22, 1 << 15}, 0, 1, 1},
    {"500 queued launches of 2^21 groups", "straight", {1 << 21, 1}, 0, 500, 1},
};

static void check(quoin_error *error, quoin_code expected) {
    if (quoin_error_code(error) != expected) {
        fprintf(stderr, "expected %s, got %s: %s\n", quoin_code_name(expected),
                quoin_code_name(quoin_error_code(error)), quoin_error_message(error));
        exit(EXIT_FAILURE);
    }
    quoin_error_release(error);
}

static void launch(quoin_stream *stream, quoin_kernel *kernel, const workload *work,
                   quoin_buffer *out) {
    quoin_launch(stream, kernel,
                 &(quoin_launch_desc){QUOIN_GROUPS(work->groups[0], work->groups[1]),
                                      .group_size = {GROUP_ITEMS, 1}, QUOIN_ARGS(out, work->n)});
}

/* Leaves the buffer as zeros. */
static void check_stream(quoin_stream *stream, quoin_kernel *count, quoin_buffer *out) {
    uint32_t words[WORDS];
    quoin_launch(stream, count,
                 &(quoin_launch_desc){QUOIN_ITEMS(WORDS), QUOIN_ARGS(quoin_out(out), 7u)});
    check(quoin_read(stream, out, 0, words, sizeof words), QUOIN_OK);
    for (uint32_t i = 0; i < WORDS; i++) {
        if (words[i] != i + 7) {
            fprintf(stderr, "word %u is wrong after a cancellation\n", i);
            exit(EXIT_FAILURE);
        }
    }
    quoin_fill(stream, out, 0, sizeof words, "", 1);
    check(quoin_stream_sync(stream), QUOIN_OK);
}

typedef struct bench {
    quoin_stream *dry, *streams[MAX_STREAMS];
    quoin_buffer *outs[MAX_STREAMS];
    quoin_kernel *count;
} bench;

static double time_cancelling(const bench *b, quoin_kernel *kernel, const workload *work,
                              int round) {
    for (size_t s = 0; s < work->streams; s++)
        check_stream(b->streams[s], b->count, b->outs[s]);
    launch(b->dry, kernel, work, b->outs[0]);
    for (size_t s = 0; s < work->streams; s++)
        for (size_t i = 0; i < work->launches; i++)
            launch(b->streams[s], kernel, work, b->outs[s]);
    nanosleep(&(struct timespec){.tv_nsec = (RUN_MS + 17L * round) * 1000000}, NULL);

    double start_ms = now_ms();
    for (size_t s = 0; s < work->streams; s++)
        quoin_stream_cancel(b->streams[s]);
    for (size_t s = 0; s < work->streams; s++)
        check(quoin_stream_sync(b->streams[s]), QUOIN_CANCELLED);
    double time_ms = now_ms() - start_ms;
    for (size_t s = 0; s < work->streams; s++) {
        check(quoin_buffer_wait(b->outs[s]), QUOIN_CANCELLED);
        check_stream(b->streams[s], b->count, b->outs[s]);
    }
    return time_ms;
}

int main(void) {
    quoin_device *device;
    check(quoin_device_open(NULL, &device), QUOIN_OK);
    quoin_program *program = quoin_program_create(device, &(quoin_program_desc){.source = source});
    bench b = {.count = quoin_kernel_create(program, "count")};
    check(quoin_stream_create(device, &(quoin_stream_desc){.dry_run = true}, &b.dry), QUOIN_OK);
    for (size_t s = 0; s < MAX_STREAMS; s++) {
        check(quoin_stream_create(device, NULL, &b.streams[s]), QUOIN_OK);
        b.outs[s] = quoin_buffer_create(b.streams[s],
                                        &(quoin_buffer_desc){.size = WORDS * sizeof(uint32_t)});
    }
    printf("From cancelling to an idle stream, on %s; the worst of %d, in ms\n",
           quoin_device_describe(device)->description, ROUNDS);
    for (size_t i = 0; i < sizeof workloads / sizeof *workloads; i++) {
        quoin_kernel *kernel = quoin_kernel_create(program, workloads[i].kernel);
        double worst_ms = 0;
        for (int round = 0; round < ROUNDS; round++) {
            double time_ms = time_cancelling(&b, kernel, &workloads[i], round);
            worst_ms = time_ms > worst_ms ? time_ms : worst_ms;
        }
        printf("%-40s %8.2f\n", workloads[i].title, worst_ms);
        fflush(stdout);
        quoin_kernel_release(kernel);
    }
    for (size_t s = 0; s < MAX_STREAMS; s++)
        QUOIN_RELEASE(b.outs[s], b.streams[s]);
    QUOIN_RELEASE(b.dry, b.count, program, device);
    return EXIT_SUCCESS;
}
