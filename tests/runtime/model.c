#include "model.h"

#include <stdio.h>
#include <stdlib.h>

#include "runtime/resource/storage.h"
#include "runtime/verify.h"

enum { STREAMS = 8, SLOTS = 24, MAX_SPAN = 96, PENDING_READS = 8, PHASE_STEPS = 2000 };

typedef struct word {
    uint32_t value;
    uint32_t causes; /* a bit for each quoin_code; 0 if the value is right */
} word;

typedef struct shadow {
    size_t refs;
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

typedef struct model {
    const model_desc *desc;
    model_result result;
    uint64_t seed, step;
    quoin_device *device;
    kernels k;
    quoin_kernel *broken;
    quoin_stream *streams[STREAMS], *stream;
    span slots[SLOTS];
    pending_read reads[PENDING_READS];
    hidden_uses hidden[3];
    size_t hidden_count;
} model;

static size_t pick(model *m, size_t count) {
    return next_random(&m->seed) % count;
}

/* ---- Taking a wait away ---- */

static void hide(model *m, model_wait wait, span part) {
    if (m->desc->removed != wait)
        return;
    hidden_uses *saved = &m->hidden[m->hidden_count++];
    *saved = (hidden_uses){.storage = part.buffer->storage};
    quoin_uses *uses = &saved->storage->tracker.uses;
    quoin_device_lock(m->device);
    bool copied = quoin_uses_merge(&saved->uses, uses);
    for (size_t i = 0; i < uses->count; i++) {
        quoin_use *use = &quoin_uses_items(uses)[i];
        if (wait == MODEL_WRITE_AFTER_READ)
            use->touched = use->written;
        else if (wait == MODEL_READ_AFTER_WRITE || wait == MODEL_HOST_READ)
            use->written = 0;
        else if (wait != MODEL_WRITE_AFTER_WRITE || use->touched == use->written)
            use->touched = use->written = 0;
    }
    quoin_device_unlock(m->device);
    assert_true(copied);
}

/* Puts the uses back, so that only the one call went without its wait. */
static void unhide(model *m) {
    while (m->hidden_count) {
        hidden_uses *saved = &m->hidden[--m->hidden_count];
        quoin_device_lock(m->device);
        bool copied = quoin_uses_merge(&saved->storage->tracker.uses, &saved->uses);
        quoin_device_unlock(m->device);
        quoin_uses_clear(&saved->uses);
        assert_true(copied);
    }
}

static void hide_from_writer(model *m, span out) {
    hide(m, MODEL_WRITE_AFTER_READ, out);
    hide(m, MODEL_WRITE_AFTER_WRITE, out);
}

/* ---- Spans ---- */

/* Near either end of the slot, so that calls on a large buffer still meet. */
static span pick_part(model *m, span slot, size_t count) {
    size_t room = slot.count - count, offset = pick(m, QUOIN_MIN(room, 2 * MAX_SPAN) + 1);
    slot.offset = pick(m, 2) ? offset : room - offset;
    slot.words += slot.offset;
    slot.count = count;
    return slot;
}

/* Spans of one length. False if the first overlaps another. */
static bool pick_spans(model *m, span *spans, size_t number) {
    size_t most = pick(m, 4) ? MAX_SPAN / 4 : MAX_SPAN;
    for (size_t i = 0; i < number; i++) {
        spans[i] = m->slots[pick(m, SLOTS)];
        most = QUOIN_MIN(most, spans[i].count);
    }
    size_t count = 1 + pick(m, most);
    for (size_t i = 0; i < number; i++) {
        spans[i] = pick_part(m, spans[i], count);
        if (i && spans[i].shadow == spans[0].shadow && spans[i].words < spans[0].words + count &&
            spans[0].words < spans[i].words + count)
            return false;
    }
    return true;
}

static quoin_arg as_arg(span part) {
    return quoin_range(part.buffer, 4 * part.offset, 4 * part.count);
}

static uint32_t causes_in(const word *words, size_t count) {
    uint32_t causes = 0;
    for (size_t i = 0; i < count; i++)
        causes |= words[i].causes;
    return causes;
}

static void put(span out, size_t index, uint32_t value, uint32_t causes, bool heals) {
    out.words[index] = (word){value, causes | (heals ? 0 : out.words[index].causes)};
}

/* ---- Reads ---- */

/* Consumes the error. */
static void compare(model *m, const word *expected, const uint32_t *got, size_t count,
                    quoin_error *error) {
    uint32_t causes = causes_in(expected, count);
    char *mismatch = m->result.mismatch;
    size_t same = 0;
    while (!error && !causes && same < count && got[same] == expected[same].value)
        same++;
    *(error ? &m->result.failed_reads : &m->result.good_reads) += 1;
    if (!*mismatch && (error ? !(causes >> quoin_error_code(error) & 1) : same < count))
        snprintf(mismatch, sizeof m->result.mismatch,
                 "step %llu: expected causes %#x, got %s with %zu of %zu words right: %s",
                 (unsigned long long)m->step, causes, quoin_code_name(quoin_error_code(error)),
                 same, count, quoin_error_message(error));
    quoin_error_release(error);
}

static void read_span(model *m, span in) {
    uint32_t *got = malloc(4 * in.count);
    hide(m, MODEL_HOST_READ, in);
    quoin_error *error = quoin_read(m->stream, in.buffer, 4 * in.offset, got, 4 * in.count);
    unhide(m);
    compare(m, in.words, got, in.count, error);
    free(got);
}

static void read_now(model *m) {
    span in;
    pick_spans(m, &in, 1);
    read_span(m, in);
}

static void finish_read(model *m, pending_read *read) {
    if (read->marker)
        compare(m, read->expected, read->got, read->count, quoin_marker_wait(read->marker));
    quoin_marker_release(read->marker);
    read->marker = NULL;
}

static void read_later(model *m) {
    pending_read *read = &m->reads[pick(m, PENDING_READS)];
    span in;
    finish_read(m, read);
    pick_spans(m, &in, 1);
    read->count = in.count;
    memcpy(read->expected, in.words, in.count * sizeof *in.words);
    read->marker =
        quoin_read_async(m->stream, in.buffer, 4 * in.offset, read->got, 4 * in.count, NULL);
}

/* ---- Work ---- */

static void write_words(model *m) {
    span out;
    uint32_t values[MAX_SPAN];
    pick_spans(m, &out, 1);
    for (size_t i = 0; i < out.count; i++)
        put(out, i, values[i] = (uint32_t)next_random(&m->seed), 0, true);
    hide(m, MODEL_HOST_WRITE, out);
    quoin_write(m->stream, out.buffer, 4 * out.offset, values, 4 * out.count);
    unhide(m);
}

static void fill_span(model *m, span out) {
    uint32_t value = (uint32_t)next_random(&m->seed);
    for (size_t i = 0; i < out.count; i++)
        put(out, i, value, 0, true);
    quoin_fill(m->stream, out.buffer, 4 * out.offset, 4 * out.count, &value, sizeof value);
    unhide(m);
}

static void fill_words(model *m) {
    span out;
    pick_spans(m, &out, 1);
    hide_from_writer(m, out);
    fill_span(m, out);
}

static void copy_words(model *m) {
    span s[2];
    if (!pick_spans(m, s, 2))
        return;
    uint32_t causes = causes_in(s[1].words, s[1].count);
    for (size_t i = 0; i < s[0].count; i++)
        put(s[0], i, s[1].words[i].value, causes, true);
    hide_from_writer(m, s[0]);
    hide(m, MODEL_READ_AFTER_WRITE, s[1]);
    quoin_copy(m->stream, s[0].buffer, 4 * s[0].offset, s[1].buffer, 4 * s[1].offset,
               4 * s[0].count);
    unhide(m);
}

static void launch_bump(model *m) {
    span data;
    pick_spans(m, &data, 1);
    uint32_t step = (uint32_t)pick(m, 1000), causes = causes_in(data.words, data.count);
    for (size_t i = 0; i < data.count; i++)
        put(data, i, data.words[i].value + step, causes, false);
    quoin_launch(m->stream, m->k.bump,
                 &(quoin_launch_desc){QUOIN_ITEMS(data.count), QUOIN_ARGS(as_arg(data), step)});
}

/* A GPU error gets a batch to itself, so that the model knows what it fails. */
static void launch_combine(model *m, quoin_code fault) {
    span s[3];
    if (!pick_spans(m, s, 3))
        return;
    size_t count = s[0].count;
    bool heals = pick(m, 2), gpu_error = fault == QUOIN_DEVICE_FAULT || fault == QUOIN_WATCHDOG;
    uint32_t causes = causes_in(s[1].words, count) | causes_in(s[2].words, count);
    if (fault && (!causes || fault == QUOIN_COMPILE_FAILED))
        causes = 1u << fault;
    for (size_t i = 0; i < count; i++)
        put(s[0], i, 3 * s[1].words[i].value + s[2].words[i].value + 1, causes, heals);

    if (gpu_error) {
        quoin_stream_flush(m->stream);
        rig_fault_next_batch(m->stream, fault);
    }
    hide_from_writer(m, s[0]);
    hide(m, MODEL_READ_AFTER_WRITE, s[1]);
    hide(m, MODEL_READ_AFTER_WRITE, s[2]);
    uint32_t trouble = fault == QUOIN_OUT_OF_BOUNDS      ? OUT_OF_BOUNDS_WRITE
                       : fault == QUOIN_ASSERTION_FAILED ? FAILED_ASSERTION
                                                         : NO_TROUBLE;
    quoin_launch(
        m->stream, fault == QUOIN_COMPILE_FAILED ? m->broken : m->k.combine,
        &(quoin_launch_desc){QUOIN_ITEMS(count),
                             QUOIN_ARGS(heals ? quoin_out(as_arg(s[0])) : as_arg(s[0]),
                                        quoin_in(as_arg(s[1])), quoin_in(as_arg(s[2])), trouble)});
    unhide(m);
    if (gpu_error) {
        quoin_stream_flush(m->stream);
        rig_fault_next_batch(m->stream, QUOIN_OK);
    }
}

static void launch_well(model *m) {
    launch_combine(m, QUOIN_OK);
}

static void launch_badly(model *m) {
    static const quoin_code faults[] = {QUOIN_OUT_OF_BOUNDS, QUOIN_ASSERTION_FAILED,
                                        QUOIN_DEVICE_FAULT, QUOIN_WATCHDOG, QUOIN_COMPILE_FAILED};
    if (m->desc->removed)
        return; /* wrong bytes must show the missing wait, not a misplaced failure */
    m->result.faults++;
    launch_combine(m, faults[pick(m, QUOIN_COUNT(faults))]);
}

/* ---- Buffers ---- */

static void empty_slot(span *slot) {
    quoin_buffer_release(slot->buffer);
    if (slot->shadow && !--slot->shadow->refs)
        free(slot->shadow);
}

static void create_in(model *m, span *slot) {
    size_t count = 1 + pick(m, m->desc->max_words);
    empty_slot(slot);
    shadow *copy = calloc(1, sizeof *copy + count * sizeof(word));
    copy->refs = 1;
    *slot = (span){quoin_buffer_create(m->stream, &(quoin_buffer_desc){.size = 4 * count}), copy,
                   copy->words, 0, count};
    hide(m, MODEL_REUSE, *slot);
    fill_span(m, *slot);
}

static void replace_by_buffer(model *m) {
    create_in(m, &m->slots[pick(m, SLOTS)]);
}

static void replace_by_view(model *m) {
    span parent = m->slots[pick(m, SLOTS)], *slot = &m->slots[pick(m, SLOTS)];
    span view = pick_part(m, parent, 1 + pick(m, parent.count));
    view.buffer = quoin_buffer_view(parent.buffer, 4 * view.offset, 4 * view.count);
    view.offset = 0;
    view.shadow->refs++;
    empty_slot(slot);
    *slot = view;
}

/* ---- Streams ---- */

static void flush(model *m) {
    quoin_stream_flush(m->stream);
    rig_nudge(m->stream);
}

static void replace_stream(model *m) {
    quoin_stream **stream = &m->streams[pick(m, STREAMS)];
    quoin_stream_release(*stream);
    expect_success(quoin_stream_create(m->device, NULL, stream));
}

static void compact(model *m) {
    if (m->desc->compacts)
        expect_success(quoin_memory_cleanup(m->device));
}

static void take_step(model *m) {
    static const struct {
        size_t weight;
        void (*take)(model *);
    } steps[] = {
        {280, launch_well},    {100, launch_bump}, {140, copy_words}, {100, write_words},
        {100, fill_words},     {70, read_now},     {50, read_later},  {60, replace_by_buffer},
        {30, replace_by_view}, {20, launch_badly}, {43, flush},       {2, replace_stream},
        {5, compact}};
    if (pick(m, 2))
        m->stream = NULL;
    size_t stream = pick(m, STREAMS), roll = pick(m, 1000), kind = 0;
    m->stream = m->stream ? m->stream : m->streams[stream];
    for (; roll >= steps[kind].weight; kind++)
        roll -= steps[kind].weight;
    steps[kind].take(m);
    if (steps[kind].take == replace_stream)
        m->stream = m->streams[stream];
}

/* With a wait taken away the run goes on, since the reads must notice that too. */
static void verify(model *m) {
    if (m->result.flaw)
        return;
    m->result.flaw = quoin_device_verify(m->device);
    if (m->result.flaw && !m->desc->removed)
        fail_msg("step %llu: %s", (unsigned long long)m->step, m->result.flaw);
}

model_result model_run(fixture *t, const model_desc *desc) {
    model *m = given_memory(t, sizeof *m);
    m->desc = desc;
    m->seed = desc->seed;
    m->device = t->device;
    m->k = given_kernels(t);
    m->broken = broken_kernel(t->device);
    for (size_t i = 0; i < STREAMS; i++)
        expect_success(quoin_stream_create(t->device, NULL, &m->streams[i]));
    m->stream = m->streams[0];
    for (size_t i = 0; i < SLOTS; i++)
        create_in(m, &m->slots[i]);

    /* A lazy schedule tests the runtime's waits, and an eager one the back end's. */
    for (; m->step < desc->steps && !*m->result.mismatch; m->step++) {
        if (m->step % PHASE_STEPS == 0)
            rig_set_schedule(desc->removed               ? RIG_LAZY_ALONE
                             : m->step / PHASE_STEPS % 2 ? RIG_EAGER
                                                         : RIG_LAZY);
        take_step(m);
        verify(m);
    }

    for (size_t i = 0; i < PENDING_READS; i++)
        finish_read(m, &m->reads[i]);
    for (size_t i = 0; i < SLOTS; i++)
        read_span(m, m->slots[i]);
    for (size_t i = 0; i < SLOTS; i++)
        empty_slot(&m->slots[i]);
    for (size_t i = 0; i < STREAMS; i++) {
        quoin_error_release(quoin_stream_sync(m->streams[i]));
        quoin_stream_release(m->streams[i]);
    }
    quoin_kernel_release(m->broken);
    return m->result;
}
