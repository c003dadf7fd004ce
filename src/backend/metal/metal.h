/* metal.h: what the files of the Metal back end share. docs/metal.md says how far it has been
 * tested.
 *
 * Invariant: buffers are hazard-tracked, encoders are serial, and command buffers retain
 * what they use, so Metal itself orders the commands of one queue. Each id in a struct is an owned
 * reference or nil.
 *
 * Threading: a device's lock guards its list of queues, their progress and private_bytes, and its
 * probe_lock what is known of the lanes. Everything else in a device or a pipeline is fixed once it
 * has been made.
 */
#ifndef QUOIN_BACKEND_METAL_METAL_H
#define QUOIN_BACKEND_METAL_METAL_H

#include "backend/backend.h"
#include "backend/metal/api.h"
#include "base/os.h"

enum { QUOIN_METAL_SIMD_WIDTH = 32, QUOIN_METAL_MAX_GROUPS = 1 << 30 };
#define QUOIN_METAL_PROBE_LIMIT_NS UINT64_C(5000000000)

typedef struct quoin_metal_pipeline {
    id state, label;
    uint32_t max_threads, width;
    uint64_t static_local_bytes;
    bool has_local_argument;
    /* For a native kernel, what it expects in each buffer slot; a size of 0 if it uses none. */
    struct {
        uint32_t size, alignment;
    } slots[QUOIN_METAL_BUFFER_SLOTS];
} quoin_metal_pipeline;

/* What is known of how the lanes of a SIMD-group matrix lie. */
typedef struct quoin_metal_lanes {
    bool may_probe; /* the GPU has such matrices, and no probe has settled the question */
    bool has_layout;
    uint32_t faults;   /* of the probe's command buffers */
    uint64_t limit_ns; /* how long to wait for one */
    uint64_t pause_ns; /* after the last probe that gave no answer */
    uint64_t retry_ns; /* when that pause ends, by quoin_now_ns */
} quoin_metal_lanes;

typedef struct quoin_metal_device {
    id native, options;
    id placeholder; /* bound for null and empty arguments, since every used slot needs a buffer */
    uint32_t language; /* as in quoin_target */
    uint64_t max_local_bytes, max_buffer_bytes;
    quoin_metal_pipeline move, check_grid; /* see helpers.c */
    bool has_unified_memory, validates_shaders;
    quoin_source_hook on_source; /* only while the device opens */

    pthread_mutex_t lock;
    struct quoin_metal_queue *queues;
    uint64_t private_bytes; /* of all the private pages ever made */

    pthread_mutex_t probe_lock;
    quoin_metal_lanes lanes;
} quoin_metal_device;

/* The functions below need an open autorelease pool, except those in quoin_metal_ops. */

/* ---- cores.c and features.c ---- */

/* 0 if the system does not say. */
uint32_t quoin_metal_core_count(id device);

/* The QUOIN_TARGET_* that the GPU's family promises. Needs only the native device. */
uint32_t quoin_metal_family_features(const quoin_metal_device *device);

/* The QUOIN_TARGET_* that the GPU has. A virtual one is probed, and lacks a feature whose kernel
 * fails in any way, or has not ended within the limit. Needs the helpers. */
uint32_t quoin_metal_features(quoin_metal_device *device, uint64_t limit_ns);
/* Gives QUOIN_TARGET_LANE_LAYOUT or 0. Probes, within the same limit, if that is still unknown and
 * no pause is under way. Returns an error only if this call probed, and found no layout. */
quoin_error *quoin_metal_product_features(void *device, quoin_source_hook on_source,
                                          uint32_t *features);

/* ---- pipeline.c ---- */

/* Gives an owned library. */
quoin_error *quoin_metal_build_library(quoin_metal_device *device, const char *source, id *library);
/* Sets the device's options and language to the newest that compile the source, and gives the
 * owned library. */
quoin_error *quoin_metal_choose_language(quoin_metal_device *device, const char *source,
                                         id *library);
/* `reflect` fills the slots. On failure there is nothing to release. */
quoin_error *quoin_metal_pipeline_init(quoin_metal_pipeline *pipeline, quoin_metal_device *device,
                                       id library, const char *entry, const char *label,
                                       bool reflect);
void quoin_metal_pipeline_release(quoin_metal_pipeline *pipeline);

quoin_error *quoin_metal_compile(void *device, const quoin_pipeline_desc *desc, const char *source,
                                 quoin_text *binary);
quoin_error *quoin_metal_pipeline_load(void *device, const quoin_pipeline_desc *desc,
                                       const void *binary, size_t size, quoin_pipeline *pipeline);
void quoin_metal_pipeline_unload(void *device, quoin_pipeline *pipeline);

/* ---- helpers.c and encode.c ---- */

/* The arguments of the quoin_move kernel, which writes `size` bytes at offset `to_skip` of its
 * first buffer. Byte k comes from offset `from_skip` + k of its second buffer in a copy, and from
 * offset k % `period` in a fill. A copy has a period of 0. */
typedef struct quoin_metal_move {
    uint32_t to_skip, from_skip, size, period;
} quoin_metal_move;

enum { QUOIN_METAL_MOVE_BYTES = 16 }; /* bytes per thread; also aligns both bindings */

quoin_error *quoin_metal_helpers_init(quoin_metal_device *device);

/* A ring of slots, in which a queue's indirect launches put their checked group counts. */
typedef struct quoin_metal_grids {
    id buffer;
    uint32_t next;
} quoin_metal_grids;

enum { QUOIN_METAL_GRID_BYTES = 16, QUOIN_METAL_GRID_COUNT = 256 };

quoin_error *quoin_metal_check_dispatch(void *device, const quoin_dispatch *dispatch);

/* Appends the batch's commands. No encoder is left open, even on failure. */
quoin_error *quoin_metal_encode(const quoin_metal_device *device, quoin_metal_grids *grids,
                                id commands, const quoin_batch *batch);

/* ---- queue.c ---- */

quoin_error *quoin_metal_probe_queues(quoin_metal_device *device);
/* The error for a failed command buffer's NSError, which may be nil. */
quoin_error *quoin_metal_execution_error(id reason, bool is_revoked);

quoin_error *quoin_metal_queue_create(void *device, const char *label, void **queue);
quoin_error *quoin_metal_queue_reset(void *queue);
void quoin_metal_queue_destroy(void *queue);
void *quoin_metal_queue_native(void *queue);
quoin_error *quoin_metal_queue_check_native(void *queue);
void quoin_metal_submit(void *queue, quoin_batch *batch);
bool quoin_metal_wait(void *queue, uint64_t serial, uint64_t deadline_ns, bool urgent);
quoin_outcome quoin_metal_collect(void *queue, quoin_batch *batch);

#endif
