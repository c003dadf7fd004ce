/* features.c: what a GPU can do.
 *
 * A real GPU's family says so. A virtual machine's GPU passes its work to the host's, and reports
 * an older family than that one's, so it gets each feature whose probe kernel gives right results.
 * No family says how the lanes of a SIMD-group matrix lie, so the first program that has products
 * probes that. If the probe gives no answer, a later program tries again, after a pause that
 * doubles each time.
 */
#include <inttypes.h>
#include <string.h>
#include <time.h>

#include "backend/metal/metal.h"

enum {
    THREADS = 2 * QUOIN_METAL_SIMD_WIDTH,
    RESULT_WORDS = 8 * THREADS,
    POLL_NS = 200000,
    MAX_FAULTS = 2, /* after repeated faults, the system may ignore all of the process's work */
    MATRIX_SIDE = 8,
    MATRIX_ELEMENTS = MATRIX_SIDE * MATRIX_SIDE
};

#define FIRST_PAUSE_NS UINT64_C(1000000000)
#define TIMEOUT_PAUSE_NS UINT64_C(60000000000)

#define PROBE_HEAD                                                       \
    "#include <metal_stdlib>\n"                                          \
    "using namespace metal;\n"                                           \
    "kernel void quoin_probe(device uint *out [[buffer(0)]],\n"          \
    "                        uint i [[thread_position_in_grid]],\n"      \
    "                        uint lane [[thread_index_in_simdgroup]],\n" \
    "                        uint group [[simdgroup_index_in_threadgroup]]) {\n"

/* ---- The probes: each calls what the emitter calls for its feature ---- */

static const char sub_groups_source[] =
    PROBE_HEAD "    device uint *mine = out + 8u * i;\n"
               "    mine[0] = group << 8 | lane;\n"
               "    mine[1] = simd_sum(i);\n"
               "    mine[2] = (uint)simd_min((int)i) << 8 | (uint)simd_max((float)i);\n"
               "    mine[3] = simd_prefix_inclusive_sum(1u);\n"
               "    mine[4] = simd_shuffle(i, (ushort)(31u - lane));\n"
               "    mine[5] = (uint)simd_shuffle_xor((float)i, (ushort)5);\n"
               "    mine[6] = (uint)(simd_vote::vote_t)simd_ballot(lane > group);\n"
               "    mine[7] = simd_any(i == 40u) ? 1u : 2u;\n"
               "}\n";

static bool sub_groups_are_right(const uint32_t *words) {
    for (uint32_t i = 0; i < THREADS; i++, words += 8) {
        uint32_t lane = i % 32, group = i / 32, first = i - lane;
        const uint32_t expected[8] = {group << 8 | lane,         32 * first + 31 * 32 / 2,
                                      first << 8 | (first + 31), lane + 1,
                                      first + 31 - lane,         i ^ 5,
                                      ~0U << (group + 1),        group ? 1 : 2};
        if (memcmp(words, expected, sizeof expected) != 0)
            return false;
    }
    return true;
}

/* Element i of a matrix m is i. Each SIMD-group computes 1 + m * transpose(m) + m * m. The
 * emitter also adds floats atomically where there are tiles, so each thread adds one after those.
 */
static const char tiles_source[] =
    PROBE_HEAD "    threadgroup ushort bits[2][64];\n"
               "    threadgroup float sums[128];\n"
               "    bits[0][i] = as_type<ushort>((half)(float)i);\n"
               "    bits[1][i] = (ushort)(as_type<uint>((float)i) >> 16);\n"
               "    if (i == 0u) out[128] = 0u;\n"
               "    threadgroup_barrier(mem_flags::mem_device | mem_flags::mem_threadgroup);\n"
               "    device atomic_float *total = (device atomic_float *)(out + 128);\n"
               "    atomic_fetch_add_explicit(total, 1.0f, memory_order_relaxed);\n"
               "    const ulong2 origin = ulong2(0UL, 0UL);\n"
               "    simdgroup_half8x8 a, b;\n"
               "    simdgroup_load(a, (const threadgroup half *)bits[0], 8UL, origin, false);\n"
               "    simdgroup_load(b, (const threadgroup half *)bits[0], 8UL, origin, true);\n"
               "#if __METAL_VERSION__ >= 310\n"
               "    simdgroup_matrix<bfloat, 8, 8> c;\n"
               "    simdgroup_load(c, (const threadgroup bfloat *)bits[1], 8UL, origin, false);\n"
               "#else\n"
               "    simdgroup_half8x8 c = a;\n"
               "#endif\n"
               "    simdgroup_float8x8 sum = make_filled_simdgroup_matrix<float, 8, 8>(1.0f);\n"
               "    simdgroup_multiply_accumulate(sum, a, b, sum);\n"
               "    simdgroup_multiply_accumulate(sum, c, c, sum);\n"
               "    simdgroup_store(sum, sums + 64u * group, 8UL, origin, false);\n"
               "    simdgroup_barrier(mem_flags::mem_threadgroup);\n"
               "    for (uint k = 64u * group + lane; k < 64u * group + 64u; k += 32u)\n"
               "        out[k] = (uint)sums[k];\n"
               "}\n";

static bool tiles_are_right(const uint32_t *words) {
    for (uint32_t i = 0; i < 2 * MATRIX_ELEMENTS; i++) {
        uint32_t row = i / MATRIX_SIDE % MATRIX_SIDE, column = i % MATRIX_SIDE, expected = 1;
        for (uint32_t k = 0; k < MATRIX_SIDE; k++)
            expected +=
                (row * MATRIX_SIDE + k) * ((column * MATRIX_SIDE + k) + (k * MATRIX_SIDE + column));
        if (words[i] != expected)
            return false;
    }
    float total;
    memcpy(&total, &words[2 * MATRIX_ELEMENTS], sizeof total);
    return total == THREADS;
}

/* Computes c + a * b from the elements that builtins/shares.cl gives each thread. With n = 8 * row
 * + column, a has n, b has n * n, and c has n + 64 in the second SIMD-group. */
static const char lanes_source[] =
    PROBE_HEAD "    uint row = (i >> 2 & 4u) | (i >> 1 & 3u);\n"
               "    uint n = 8u * row + ((i >> 1 & 4u) | (i << 1 & 2u)), at = (i >> 5) * 64u + n;\n"
               "    simdgroup_float8x8 a, b, c;\n"
               "    a.thread_elements()[0] = (float)n;\n"
               "    a.thread_elements()[1] = (float)(n + 1u);\n"
               "    b.thread_elements()[0] = (float)(n * n);\n"
               "    b.thread_elements()[1] = (float)((n + 1u) * (n + 1u));\n"
               "    c.thread_elements()[0] = (float)at;\n"
               "    c.thread_elements()[1] = (float)(at + 1u);\n"
               "    simdgroup_multiply_accumulate(c, a, b, c);\n"
               "    out[at] = (uint)c.thread_elements()[0];\n"
               "    out[at + 1u] = (uint)c.thread_elements()[1];\n"
               "}\n";

static bool lanes_are_right(const uint32_t *words) {
    for (uint32_t i = 0; i < 2 * MATRIX_ELEMENTS; i++) {
        uint32_t row = i / MATRIX_SIDE % MATRIX_SIDE, column = i % MATRIX_SIDE, expected = i;
        for (uint32_t k = 0; k < MATRIX_SIDE; k++) {
            uint32_t in_b = k * MATRIX_SIDE + column;
            expected += (row * MATRIX_SIDE + k) * in_b * in_b;
        }
        if (words[i] != expected)
            return false;
    }
    return true;
}

typedef struct probe {
    const char *name, *source;
    bool (*is_right)(const uint32_t *words);
} probe;

static const probe sub_groups = {"probe_sub_groups.metal", sub_groups_source, sub_groups_are_right};
static const probe tiles = {"probe_tiles.metal", tiles_source, tiles_are_right};
static const probe lanes = {"probe_lanes.metal", lanes_source, lanes_are_right};

/* ---- Running one ---- */

/* Only the first two say anything about the GPU's features. */
typedef enum verdict { PRESENT, ABSENT, NOT_RUN, TIMED_OUT, FAULTED } verdict;

typedef struct finding {
    verdict verdict;
    quoin_error *cause; /* owned; NULL only for PRESENT */
} finding;

static finding not_given(const char *object) {
    return (finding){NOT_RUN, quoin_error_create(QUOIN_RESOURCE_LIMIT, "Metal gave no %s", object)};
}

/* Polls, so that a command buffer that outlasts the limit can be left behind: it has no handler,
 * and keeps what it uses alive. */
static finding await_results(id commands, const probe *p, const uint32_t *words,
                             uint64_t limit_ns) {
    uint64_t deadline_ns = quoin_now_ns() + limit_ns, status;
    while ((status = SEND(commands, commands_status)) < MTLCommandBufferStatusCompleted) {
        if (quoin_now_ns() >= deadline_ns)
            return (finding){TIMED_OUT,
                             quoin_error_create(QUOIN_WATCHDOG,
                                                "the GPU did not finish a probe in %" PRIu64 " ms",
                                                limit_ns / 1000000)};
        nanosleep(&(struct timespec){.tv_nsec = POLL_NS}, NULL);
    }
    if (status != MTLCommandBufferStatusCompleted) {
        id reason = SEND(commands, commands_error);
        bool lacked_memory = SEND(reason, error_code) == MTLCommandBufferErrorOutOfMemory;
        return (finding){lacked_memory ? NOT_RUN : FAULTED,
                         quoin_metal_execution_error(reason, false)};
    }
    if (!p->is_right(words))
        return (finding){ABSENT, quoin_error_create(QUOIN_UNSUPPORTED,
                                                    "a probe gave other results than expected")};
    return (finding){PRESENT, NULL};
}

static finding run_pipeline(const quoin_metal_device *device, const probe *p,
                            const quoin_metal_pipeline *pipeline, uint64_t limit_ns) {
    if (pipeline->width != QUOIN_METAL_SIMD_WIDTH || pipeline->max_threads < THREADS)
        return (finding){ABSENT, quoin_error_create(QUOIN_UNSUPPORTED,
                                                    "the GPU cannot run a probe as two SIMD-groups "
                                                    "of %d threads",
                                                    QUOIN_METAL_SIMD_WIDTH)};
    id results = SEND_WITH(device->native, new_buffer, RESULT_WORDS * sizeof(uint32_t),
                           MTLResourceStorageModeShared);
    const uint32_t *words = SEND(results, buffer_contents);
    id queue = words ? SEND_WITH(device->native, new_queue, 1) : NULL;
    id commands = SEND(queue, queue_commands), encoder = SEND(commands, commands_compute);
    if (encoder) {
        SEND_WITH(encoder, set_pipeline, pipeline->state);
        SEND_WITH(encoder, set_buffer, results, 0, 0);
        SEND_WITH(encoder, dispatch, (MTLSize){1, 1, 1}, (MTLSize){THREADS, 1, 1});
        SEND(encoder, encoder_end);
        SEND(commands, commands_commit);
    }
    finding found = encoder ? await_results(commands, p, words, limit_ns)
                            : not_given(words ? "command encoder" : "buffer");
    SEND(queue, release);
    SEND(results, release);
    return found;
}

/* A failed build is no answer, since Metal's compiler is a service that can fail on any source. */
static finding run_probe(quoin_metal_device *device, const probe *p, quoin_source_hook on_source,
                         uint64_t limit_ns) {
    id library = NULL;
    quoin_metal_pipeline pipeline = {0};
    quoin_source_hook_call(on_source, p->name, p->source);
    quoin_error *error = quoin_metal_build_library(device, p->source, &library);
    if (!error)
        error = quoin_metal_pipeline_init(&pipeline, device, library, "quoin_probe", NULL, false);
    finding found =
        error ? (finding){NOT_RUN, error} : run_pipeline(device, p, &pipeline, limit_ns);
    quoin_metal_pipeline_release(&pipeline);
    SEND(library, release);
    return found;
}

static bool passes(quoin_metal_device *device, const probe *p, uint64_t limit_ns) {
    finding found = run_probe(device, p, device->on_source, limit_ns);
    quoin_error_release(found.cause);
    return found.verdict == PRESENT;
}

/* ---- Choosing ---- */

static bool is_in(const quoin_metal_device *device, int64_t family) {
    return SEND_WITH(device->native, device_supports, family);
}

uint32_t quoin_metal_family_features(const quoin_metal_device *device) {
    return QUOIN_TARGET_FMA |
           (is_in(device, MTLGPUFamilyApple7) ? QUOIN_TARGET_SUB_GROUPS | QUOIN_TARGET_TILES : 0);
}

uint32_t quoin_metal_features(quoin_metal_device *device, uint64_t limit_ns) {
    uint32_t promised = quoin_metal_family_features(device);
    bool has_sub_groups, has_tiles = false;
    if (promised & QUOIN_TARGET_TILES) {
        has_sub_groups = has_tiles = true;
    } else if (strstr(quoin_metal_text(SEND(device->native, device_name)), "Paravirtual")) {
        has_sub_groups = passes(device, &sub_groups, limit_ns);
        /* The emitter takes tiles to mean Apple silicon, and an Intel Mac can host such a GPU too.
         * Every Apple GPU in a Mac is of the Apple7 family or a later one. */
        has_tiles =
            has_sub_groups && is_in(device, MTLGPUFamilyApple1) && passes(device, &tiles, limit_ns);
    } else {
        has_sub_groups =
            is_in(device, MTLGPUFamilyMac2) && device->move.width == QUOIN_METAL_SIMD_WIDTH;
    }
    device->lanes = (quoin_metal_lanes){.may_probe = has_tiles, .limit_ns = limit_ns};
    return promised | (has_sub_groups ? QUOIN_TARGET_SUB_GROUPS : 0) |
           (has_tiles ? QUOIN_TARGET_TILES : 0);
}

/* The caller holds probe_lock. */
static quoin_error *probe_lanes(quoin_metal_device *device, quoin_source_hook on_source) {
    quoin_metal_lanes *known = &device->lanes;
    void *pool = quoin_metal.pool_push();
    finding found = run_probe(device, &lanes, on_source, known->limit_ns);
    quoin_metal.pool_pop(pool);

    if (found.verdict == PRESENT) {
        known->has_layout = true;
        known->may_probe = false;
        return NULL;
    }
    quoin_error *error = quoin_error_wrap(found.cause, "probing the lanes of SIMD-group matrices");
    known->faults += found.verdict == FAULTED;
    if (found.verdict == ABSENT || known->faults == MAX_FAULTS) {
        known->may_probe = false;
        return quoin_error_follow(error, "matrix products on this device do without their layout");
    }
    uint64_t least_ns = found.verdict == TIMED_OUT ? TIMEOUT_PAUSE_NS : FIRST_PAUSE_NS;
    known->pause_ns = QUOIN_MAX(2 * known->pause_ns, least_ns);
    known->retry_ns = quoin_now_ns() + known->pause_ns;
    return quoin_error_follow(error,
                              "matrix products do without their layout in this program, and in "
                              "those made in the next %" PRIu64 " s",
                              known->pause_ns / 1000000000);
}

quoin_error *quoin_metal_product_features(void *opaque_device, quoin_source_hook on_source,
                                          uint32_t *features) {
    quoin_metal_device *device = opaque_device;
    QUOIN_DEFER_CANCELLATION;
    pthread_mutex_lock(&device->probe_lock);
    bool is_due = device->lanes.may_probe && quoin_now_ns() >= device->lanes.retry_ns;
    quoin_error *error = is_due ? probe_lanes(device, on_source) : NULL;
    *features = device->lanes.has_layout ? QUOIN_TARGET_LANE_LAYOUT : 0;
    pthread_mutex_unlock(&device->probe_lock);
    return error;
}
