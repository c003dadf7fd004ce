/* model_state.h: what the model's files share.
 *
 * Threading: each thread has a `model`, and they share one `world`. A step locks the shadows of the
 * buffers that it uses. So calls that conflict come in a known order, and all others overlap.
 */
#ifndef QUOIN_TESTS_RUNTIME_MODEL_STATE_H
#define QUOIN_TESTS_RUNTIME_MODEL_STATE_H

#include <stdatomic.h>

#include "model.h"
#include "operations.h"
#include "runtime/resource/storage.h"
#include "stops.h"

enum { STREAMS = 8, CANCELLED_STREAMS = 2, SLOTS = 24, MAX_SPAN = 96, PENDING_READS = 8 };

/* Among a word's causes: it comes from work that a cancellation may or may not have reached. */
#define MAYBE_CANCELLED (UINT32_C(1) << 31)

typedef struct word {
    uint32_t value;
    uint32_t causes; /* a bit for each quoin_code; 0 if the value is right */
} word;

typedef struct shadow {
    atomic_size_t refs;
    pthread_rwlock_t lock;
    word words[];
} shadow;

/* Some words of a buffer. A slot is one that covers its buffer, and owns it. */
typedef struct span {
    quoin_buffer *buffer;
    shadow *shadow;
    word *words;
    size_t offset, count;
} span;

typedef struct pending_read {
    quoin_marker *marker;
    size_t count;
    word expected[MAX_SPAN];
    uint32_t got[MAX_SPAN];
} pending_read;

typedef struct hidden_uses {
    quoin_storage *storage;
    quoin_uses uses;
} hidden_uses;

typedef struct world {
    kernels k;
    stop_kernels stop;
    quoin_kernel *broken, *shift;
    quoin_ops *ops;
    bool is_cpu;
    atomic_size_t imports; /* whose memory Quoin has not given back yet */
    pthread_mutex_t lock;  /* guards the rest */
    quoin_stream *streams[STREAMS];
    span slots[SLOTS];
} world;

typedef struct model {
    const model_desc *desc;
    world *world;
    quoin_device *device;
    model_result result;
    uint64_t seed, step;
    bool
        is_focused; /* on one stream and few bytes, so that pending commands depend on each other */
    size_t stream_index;
    quoin_stream *stream; /* retained */
    span held[3];         /* retained and locked, until the step ends */
    size_t held_count;
    pending_read reads[PENDING_READS];
    hidden_uses hidden[3];
    size_t hidden_count;
} model;

static inline size_t pick(model *m, size_t count) {
    return next_random(&m->seed) % count;
}

/* ---- model_spans.c ---- */

/* A slot's contents, with new references. */
span retain_slot(model *m, size_t slot);
void release_span(span part);

/* Consumes the span's references. */
void replace_slot(model *m, size_t slot, span contents);

span pick_part(model *m, span slot, size_t count);

/* Spans of one length, held until the step ends. The step writes the first, unless it only reads.
 * False if the first overlaps another, or if another thread is in the way. */
bool pick_spans(model *m, span *spans, size_t number, bool only_reads);
/* The same, with exactly so many words each. They may overlap. */
bool pick_spans_of(model *m, span *spans, size_t number, size_t count);
void release_held(model *m);

/* ---- model_calls.c ---- */

static inline quoin_arg as_arg(span part) {
    return quoin_range(part.buffer, 4 * part.offset, 4 * part.count);
}

uint32_t causes_in(const word *words, size_t count);

/* Notes what the step's work leaves in a word. */
void put(const model *m, span out, size_t index, uint32_t value, uint32_t causes, bool heals);

/* Judges a read. Consumes the error. */
void compare(model *m, const word *expected, const uint32_t *got, size_t count, quoin_error *error);

void create_in(model *m, size_t slot);
void read_span(model *m, span in);
void finish_read(model *m, pending_read *read);

/* Makes one random call, on the model's stream. */
void take_step(model *m);

/* ---- model_clients.c ---- */

/* A new buffer, typed tensor, image or import of so many words. */
quoin_buffer *create_any(model *m, size_t count);

void launch_on_images(model *m);
void operate(model *m);
void refuse_call(model *m);
void work_natively(model *m);
void read_in_place(model *m);
void precompile(model *m);

#endif
