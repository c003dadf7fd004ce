/* runtime.c: Quoin beside NVIDIA's driver, with default settings.
 *
 *   bench_cuda_runtime [bandwidth | launches | buffers]...
 *
 * Each row runs both sides in turn, several times, and prints the medians of their wall-clock
 * times to completion. Then it checks what they computed.
 */
#include <quoin/quoin.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../common.h"
#include "base/os.h"
#include "peer.h"

enum {
    ROUNDS = 9,
    KERNELS = 8,
    SMALL = 4096, /* elements */
    GROUP = 256,
    STEPS = 10000,
    PERIOD = 6,
    CAPTURED = 100 * PERIOD, /* steps in the peer's graph */
    REPLAYS = 16,
    ROUND_TRIPS = 1000,
    LIVE = 1024,
    CHURN = 100000,
    LARGE = 64 << 20, /* elements */
    PASSES = 20
};

#define LARGE_BYTES (LARGE * sizeof(float))

static struct {
    quoin_stream *stream;
    quoin_kernel *steps[KERNELS], *add;
    quoin_buffer *small[2], *large[3], *live[LIVE];
    uint64_t seed;
    uint32_t read_total;
} ours = {.seed = 1};

static struct {
    cu_function *steps[KERNELS];
    cu_graph_exec *graph;
    cu_address small[2], large[2], live[LIVE];
    uint64_t seed;
    uint32_t read_total;
} theirs = {.seed = 1};

static peer driver;
static float *host_in, *host_out;
static void *pinned;

static void expect(bool holds, const char *what) {
    if (!holds)
        must(quoin_error_create(QUOIN_ASSERTION_FAILED, "wrong result: %s", what));
}

static uint32_t next_random(uint64_t *seed) {
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(*seed >> 33);
}

/* The counts turn each side's time into the time for one unit of work. */
static void race(const char *name, void (*our_side)(void), double our_count,
                 void (*their_side)(void), double their_count) {
    double us[2][ROUNDS];
    for (int round = -1; round < ROUNDS; round++) {
        for (int side = 0; side < 2; side++) {
            uint64_t start_ns = quoin_now_ns();
            (side ? their_side : our_side)();
            if (round >= 0)
                us[side][round] =
                    (double)(quoin_now_ns() - start_ns) / 1e3 / (side ? their_count : our_count);
        }
    }
    qsort(us[0], ROUNDS, sizeof(double), compare_doubles);
    qsort(us[1], ROUNDS, sizeof(double), compare_doubles);
    printf("%-46s %12.3f %12.3f %8.2fx\n", name, us[0][ROUNDS / 2], us[1][ROUNDS / 2],
           us[1][ROUNDS / 2] / us[0][ROUNDS / 2]);
    fflush(stdout);
}

static quoin_kernel *compile(const char *source) {
    quoin_program *program = quoin_program_create(quoin_stream_device(ours.stream),
                                                  &(quoin_program_desc){.source = source});
    quoin_kernel *kernel = quoin_kernel_create(program, "f");
    quoin_program_release(program);
    return kernel;
}

static void our_sync(void) {
    must(quoin_stream_sync(ours.stream));
}

static void their_sync(void) {
    must_cu(driver.cu->cuStreamSynchronize(driver.stream));
}

/* ---- Launches: each step reads what the one before wrote ---- */

static void our_step(uint32_t step, uint32_t kernel, uint32_t groups) {
    quoin_launch(
        ours.stream, ours.steps[kernel],
        &(quoin_launch_desc){QUOIN_ITEMS(groups * GROUP),
                             QUOIN_ARGS(ours.small[step % 2], ours.small[1 - step % 2], step)});
}

static void their_step(uint32_t step, uint32_t kernel, uint32_t groups) {
    void *arguments[] = {&theirs.small[step % 2], &theirs.small[1 - step % 2], &step};
    must_cu(driver.cuLaunchKernel(theirs.steps[kernel], groups, 1, 1, GROUP, 1, 1, 0, driver.stream,
                                  arguments, NULL));
}

static void our_cycle(void) {
    for (uint32_t step = 0; step < STEPS; step++)
        our_step(step, step % PERIOD, SMALL / GROUP);
    our_sync();
}

static void their_cycle(void) {
    for (uint32_t step = 0; step < STEPS; step++)
        their_step(step, step % PERIOD, SMALL / GROUP);
    their_sync();
}

/* A replayed graph repeats its arguments too, so both sides do. */
static void our_replays(void) {
    for (uint32_t step = 0; step < REPLAYS * CAPTURED; step++)
        our_step(step % CAPTURED, step % PERIOD, SMALL / GROUP);
    our_sync();
}

static void their_captured_steps(void) {
    for (uint32_t step = 0; step < CAPTURED; step++)
        their_step(step, step % PERIOD, SMALL / GROUP);
}

static void their_replays(void) {
    for (int replay = 0; replay < REPLAYS; replay++)
        must_cu(driver.cu->cuGraphLaunch(theirs.graph, driver.stream));
    their_sync();
}

static void wander(void (*take)(uint32_t, uint32_t, uint32_t), uint64_t *seed) {
    for (uint32_t step = 0; step < STEPS; step++) {
        uint32_t choice = next_random(seed);
        take(step, choice % KERNELS, 1 + choice / KERNELS % (SMALL / GROUP));
    }
}

static void our_wandering(void) {
    wander(our_step, &ours.seed);
    our_sync();
}

static void their_wandering(void) {
    wander(their_step, &theirs.seed);
    their_sync();
}

static void our_round_trips(void) {
    for (uint32_t step = 0, word; step < ROUND_TRIPS; step++) {
        our_step(step, 0, SMALL / GROUP);
        must(quoin_read(ours.stream, ours.small[step % 2], 0, &word, sizeof word));
        ours.read_total += word;
    }
}

static void their_round_trips(void) {
    uint32_t *word = pinned;
    for (uint32_t step = 0; step < ROUND_TRIPS; step++) {
        their_step(step, 0, SMALL / GROUP);
        peer_download(&driver, word, theirs.small[step % 2], sizeof *word);
        theirs.read_total += *word;
    }
}

static void their_blocking_round_trips(void) {
    for (uint32_t step = 0, word; step < ROUND_TRIPS; step++) {
        their_step(step, 0, SMALL / GROUP);
        must_cu(driver.cuMemcpyDtoH(&word, theirs.small[step % 2], sizeof word));
        theirs.read_total += word;
    }
}

static void expect_same_steps(void) {
    uint32_t our_words[SMALL], their_words[SMALL];
    for (int i = 0; i < 2; i++) {
        must(quoin_read(ours.stream, ours.small[i], 0, our_words, sizeof our_words));
        peer_download(&driver, their_words, theirs.small[i], sizeof their_words);
        expect(memcmp(our_words, their_words, sizeof our_words) == 0, "a sequence of launches");
    }
    expect(ours.read_total == theirs.read_total, "the words read back");
}

static void race_launches(void) {
    for (int k = 0; k < KERNELS; k++) {
        char source[256];
        snprintf(source, sizeof source,
                 "kernel void f(global uint *y, global const uint *x, uint step) {"
                 "  uint i = get_global_id(0); y[i] = x[i ^ 256] * %d + step; }",
                 2 * k + 3);
        ours.steps[k] = compile(source);
        snprintf(source, sizeof source,
                 "extern \"C\" __global__ void f(unsigned *y, const unsigned *x, unsigned step) {"
                 "  unsigned i = blockIdx.x * 256 + threadIdx.x; y[i] = x[i ^ 256] * %d + step; }",
                 2 * k + 3);
        theirs.steps[k] = peer_compile(&driver, source, "f");
    }
    for (int i = 0; i < 2; i++) {
        size_t size = SMALL * sizeof(uint32_t);
        ours.small[i] =
            quoin_buffer_create(ours.stream, &(quoin_buffer_desc){.size = size, .data = host_in});
        theirs.small[i] = peer_alloc(&driver, size);
        peer_upload(&driver, theirs.small[i], host_in, size);
    }
    race("a launch in a repeating sequence", our_cycle, STEPS, their_cycle, STEPS);
    expect_same_steps();
    theirs.graph = peer_capture(&driver, their_captured_steps);
    race("the same, against a replayed CUDA graph", our_replays, REPLAYS * CAPTURED, their_replays,
         REPLAYS * CAPTURED);
    expect_same_steps();
    race("a launch in a sequence that never repeats", our_wandering, STEPS, their_wandering, STEPS);
    expect_same_steps();
    race("one launch and a 4-byte read", our_round_trips, ROUND_TRIPS, their_round_trips,
         ROUND_TRIPS);
    expect_same_steps();

    /* The default stream allows a blocking copy, which can be faster than a copy and a wait. */
    cu_stream *own_stream = driver.stream;
    driver.stream = NULL;
    race("the same, against the default stream", our_round_trips, ROUND_TRIPS,
         their_blocking_round_trips, ROUND_TRIPS);
    race("a repeating launch, against the default stream", our_cycle, STEPS, their_cycle, STEPS);
    expect_same_steps();
    driver.stream = own_stream;
}

/* ---- Buffers of 256 bytes to 1 MiB, each replacing a random one ---- */

static size_t random_size(uint64_t *seed) {
    return (size_t)256 << next_random(seed) % 13;
}

static void our_churn(void) {
    for (int i = 0; i < CHURN; i++) {
        quoin_buffer **slot = &ours.live[next_random(&ours.seed) % LIVE];
        quoin_buffer_release(*slot);
        *slot =
            quoin_buffer_create(ours.stream, &(quoin_buffer_desc){.size = random_size(&ours.seed)});
    }
    our_sync();
}

static void their_churn(void) {
    for (int i = 0; i < CHURN; i++) {
        cu_address *slot = &theirs.live[next_random(&theirs.seed) % LIVE];
        if (*slot)
            must_cu(driver.cuMemFreeAsync(*slot, driver.stream));
        must_cu(driver.cuMemAllocAsync(slot, random_size(&theirs.seed), driver.stream));
    }
    their_sync();
}

static void race_allocation(void) {
    race("create and release a buffer, 1,024 live", our_churn, CHURN, their_churn, CHURN);
    for (int i = 0; i < LIVE; i++) {
        must(quoin_buffer_check(ours.live[i]));
        quoin_buffer_release(ours.live[i]);
    }
}

/* ---- 256 MiB. Quoin copies pageable memory on several threads, and the driver on one ---- */

static void our_upload(void) {
    quoin_write(ours.stream, ours.large[0], 0, host_in, LARGE_BYTES);
    our_sync();
}

static void their_upload(void) {
    peer_upload(&driver, theirs.large[0], host_in, LARGE_BYTES);
}

static void their_pinned_upload(void) {
    peer_upload(&driver, theirs.large[0], pinned, LARGE_BYTES);
}

static void our_download(void) {
    must(quoin_read(ours.stream, ours.large[0], 0, host_out, LARGE_BYTES));
}

static void their_download(void) {
    peer_download(&driver, host_out, theirs.large[0], LARGE_BYTES);
}

static void their_pinned_download(void) {
    peer_download(&driver, pinned, theirs.large[0], LARGE_BYTES);
}

static void our_adds(void) {
    for (int pass = 0; pass < PASSES; pass++)
        quoin_launch(ours.stream, ours.add,
                     &(quoin_launch_desc){QUOIN_ITEMS(LARGE),
                                          QUOIN_ARGS(ours.large[2], ours.large[0], ours.large[1])});
    our_sync();
}

static void their_copies(void) {
    for (int pass = 0; pass < PASSES; pass++)
        must_cu(
            driver.cu->cuMemcpyAsync(theirs.large[1], theirs.large[0], LARGE_BYTES, driver.stream));
    their_sync();
}

static void race_bandwidth(void) {
    for (int i = 0; i < 3; i++)
        ours.large[i] = quoin_buffer_create(
            ours.stream, &(quoin_buffer_desc){.size = LARGE_BYTES, .data = host_in + i});
    for (int i = 0; i < 2; i++)
        theirs.large[i] = peer_alloc(&driver, LARGE_BYTES);
    memcpy(pinned, host_in, LARGE_BYTES);
    race("upload 256 MiB, pageable, up to 12 threads", our_upload, 1, their_upload, 1);
    race("the same, against a copy from pinned memory", our_upload, 1, their_pinned_upload, 1);
    race("download 256 MiB, pageable, up to 7 threads", our_download, 1, their_download, 1);
    race("the same, against a copy to pinned memory", our_download, 1, their_pinned_download, 1);
    memset(host_out, 0, LARGE_BYTES);
    our_download();
    for (size_t i = 0; i < LARGE; i++)
        expect(host_out[i] == host_in[i], "a transfer");

    ours.add =
        compile("kernel void f(global float *y, global const float *a, global const float *b) {"
                "  size_t i = get_global_id(0); y[i] = a[i] + b[i]; }");
    race("a GB moved: one-line 64M add, against a copy", our_adds, PASSES * 3e-9 * LARGE_BYTES,
         their_copies, PASSES * 2e-9 * LARGE_BYTES);
    must(quoin_read(ours.stream, ours.large[2], 0, host_out, LARGE_BYTES));
    for (size_t i = 0; i < LARGE; i++)
        expect(host_out[i] == host_in[i] + host_in[i + 1], "the add");
}

static bool is_chosen(char **names, const char *name) {
    for (char **chosen = names; *chosen; chosen++)
        if (strcmp(*chosen, name) == 0)
            return true;
    return !*names;
}

int main(int argc, char **argv) {
    quoin_device *device;
    quoin_error *error = quoin_device_open(&(quoin_device_desc){.name = "cuda:0"}, &device);
    if (quoin_error_code(error) == QUOIN_NO_DEVICE) {
        printf("Quoin against NVIDIA's driver: skipped: %s\n", quoin_error_message(error));
        quoin_error_release(error);
        return 0;
    }
    must(error);
    ours.stream = quoin_device_stream(device);
    driver = peer_open();
    must_cu(driver.cu->cuMemHostAlloc(&pinned, LARGE_BYTES, 0));
    host_in = malloc(LARGE_BYTES + 2 * sizeof(float));
    host_out = malloc(LARGE_BYTES);
    if (!host_in || !host_out)
        must(quoin_error_no_memory());
    uint64_t seed = 2;
    for (size_t i = 0; i < LARGE + 2; i++)
        host_in[i] = (float)next_random(&seed) * 0x1p-31F;

    const quoin_device_info *info = quoin_device_describe(device);
    printf("%s, CUDA driver %d.%d, %s\n%-46s %12s %12s %9s\n", info->description,
           driver.cu->version / 1000, driver.cu->version % 1000 / 10, info->toolchain,
           "microseconds", "Quoin", "NVIDIA", "speed");
    static const struct {
        const char *name;
        void (*run)(void);
    } parts[] = {
        {"bandwidth", race_bandwidth}, {"launches", race_launches}, {"buffers", race_allocation}};
    for (size_t i = 0; i < QUOIN_COUNT(parts); i++)
        if (is_chosen(argv + (argc > 0), parts[i].name))
            parts[i].run();
    return 0;
}
