/* model_calls.c: the model's launches, transfers and streams, with what each does to the shadow. */
#include <stdio.h>
#include <stdlib.h>

#include "model_state.h"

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

/* ---- Words ---- */

uint32_t causes_in(const word *words, size_t count) {
    uint32_t causes = 0;
    for (size_t i = 0; i < count; i++)
        causes |= words[i].causes;
    return causes;
}

static bool may_be_cancelled(const model *m) {
    return m->desc->stops && m->stream_index < CANCELLED_STREAMS;
}

/* Small groups make many of them, so that a launch is sliced. */
static size_t group_size(const model *m) {
    return m->desc->stops ? STOP_GROUP_ITEMS : 0;
}

void put(const model *m, span out, size_t index, uint32_t value, uint32_t causes, bool heals) {
    causes |= may_be_cancelled(m) ? MAYBE_CANCELLED : 0;
    out.words[index] = (word){value, causes | (heals ? 0 : out.words[index].causes)};
}

/* ---- Reads ---- */

void compare(model *m, const word *expected, const uint32_t *got, size_t count,
             quoin_error *error) {
    uint32_t causes = causes_in(expected, count);
    if (causes & MAYBE_CANCELLED)
        causes = (causes & ~MAYBE_CANCELLED) | (error ? 1u << QUOIN_CANCELLED : 0);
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

void read_span(model *m, span in) {
    uint32_t *got = malloc(4 * in.count);
    hide(m, MODEL_HOST_READ, in);
    quoin_error *error = quoin_read(m->stream, in.buffer, 4 * in.offset, got, 4 * in.count);
    unhide(m);
    compare(m, in.words, got, in.count, error);
    free(got);
}

static void read_now(model *m) {
    span in;
    if (!pick_spans(m, &in, 1, true))
        return;
    read_span(m, in);
}

void finish_read(model *m, pending_read *read) {
    if (read->marker)
        compare(m, read->expected, read->got, read->count, quoin_marker_wait(read->marker));
    quoin_marker_release(read->marker);
    read->marker = NULL;
}

static void read_later(model *m) {
    pending_read *read = &m->reads[pick(m, PENDING_READS)];
    span in;
    finish_read(m, read);
    if (!pick_spans(m, &in, 1, true))
        return;
    read->count = in.count;
    memcpy(read->expected, in.words, in.count * sizeof *in.words);
    read->expected->causes |= may_be_cancelled(m) ? MAYBE_CANCELLED : 0;
    read->marker =
        quoin_read_async(m->stream, in.buffer, 4 * in.offset, read->got, 4 * in.count, NULL);
}

/* ---- Work ---- */

static void write_words(model *m) {
    span out;
    uint32_t values[MAX_SPAN];
    if (!pick_spans(m, &out, 1, false))
        return;
    for (size_t i = 0; i < out.count; i++)
        put(m, out, i, values[i] = (uint32_t)next_random(&m->seed), 0, true);
    hide(m, MODEL_HOST_WRITE, out);
    quoin_write(m->stream, out.buffer, 4 * out.offset, values, 4 * out.count);
    unhide(m);
}

static void fill_span(model *m, span out) {
    uint32_t value = (uint32_t)next_random(&m->seed);
    for (size_t i = 0; i < out.count; i++)
        put(m, out, i, value, 0, true);
    quoin_fill(m->stream, out.buffer, 4 * out.offset, 4 * out.count, &value, sizeof value);
    unhide(m);
}

static void fill_words(model *m) {
    span out;
    if (!pick_spans(m, &out, 1, false))
        return;
    hide_from_writer(m, out);
    fill_span(m, out);
}

static void copy_words(model *m) {
    span s[2];
    if (!pick_spans(m, s, 2, false))
        return;
    uint32_t causes = causes_in(s[1].words, s[1].count);
    for (size_t i = 0; i < s[0].count; i++)
        put(m, s[0], i, s[1].words[i].value, causes, true);
    hide_from_writer(m, s[0]);
    hide(m, MODEL_READ_AFTER_WRITE, s[1]);
    quoin_copy(m->stream, s[0].buffer, 4 * s[0].offset, s[1].buffer, 4 * s[1].offset,
               4 * s[0].count);
    unhide(m);
}

static void launch_bump(model *m) {
    span data;
    if (!pick_spans(m, &data, 1, false))
        return;
    uint32_t step = (uint32_t)pick(m, 1000), causes = causes_in(data.words, data.count);
    for (size_t i = 0; i < data.count; i++)
        put(m, data, i, data.words[i].value + step, causes, false);
    quoin_launch(m->stream, m->world->k.bump,
                 &(quoin_launch_desc){QUOIN_ITEMS(data.count), QUOIN_ARGS(as_arg(data), step)});
}

/* A GPU error gets a batch to itself, so that the model knows what it fails. */
static void launch_combine(model *m, quoin_code fault) {
    span s[3];
    if (!pick_spans(m, s, 3, false))
        return;
    size_t count = s[0].count;
    bool heals = pick(m, 2), gpu_error = fault == QUOIN_DEVICE_FAULT || fault == QUOIN_WATCHDOG;
    uint32_t causes = causes_in(s[1].words, count) | causes_in(s[2].words, count);
    if (fault == QUOIN_COMPILE_FAILED)
        causes = 0;
    if (fault && !(causes & ~MAYBE_CANCELLED))
        causes |= 1u << fault;
    for (size_t i = 0; i < count; i++)
        put(m, s[0], i, 3 * s[1].words[i].value + s[2].words[i].value + 1, causes, heals);

    if (gpu_error) {
        when_issued(m->stream);
        rig_fault_next_batch(m->stream, fault);
    }
    hide_from_writer(m, s[0]);
    hide(m, MODEL_READ_AFTER_WRITE, s[1]);
    hide(m, MODEL_READ_AFTER_WRITE, s[2]);
    uint32_t trouble = fault == QUOIN_OUT_OF_BOUNDS      ? OUT_OF_BOUNDS_WRITE
                       : fault == QUOIN_ASSERTION_FAILED ? FAILED_ASSERTION
                                                         : NO_TROUBLE;
    quoin_launch(
        m->stream, fault == QUOIN_COMPILE_FAILED ? m->world->broken : m->world->k.combine,
        &(quoin_launch_desc){QUOIN_ITEMS(count), .group_size = {group_size(m)},
                             QUOIN_ARGS(heals ? quoin_out(as_arg(s[0])) : as_arg(s[0]),
                                        quoin_in(as_arg(s[1])), quoin_in(as_arg(s[2])), trouble)});
    unhide(m);
    if (gpu_error) {
        when_issued(m->stream);
        rig_fault_next_batch(m->stream, QUOIN_OK);
    }
}

static void launch_well(model *m) {
    launch_combine(m, QUOIN_OK);
}

/* No guard sees a GPU error, and threads would share its batch. So it is for the plain model. */
static void launch_badly(model *m) {
    static const quoin_code faults[] = {QUOIN_OUT_OF_BOUNDS, QUOIN_ASSERTION_FAILED,
                                        QUOIN_COMPILE_FAILED, QUOIN_DEVICE_FAULT, QUOIN_WATCHDOG};
    bool is_plain = !m->desc->stops && m->desc->threads <= 1;
    if (m->desc->stops && pick(m, 8))
        return; /* it has other faults, and most words should be right */
    m->result.faults++;
    launch_combine(m, faults[pick(m, is_plain ? QUOIN_COUNT(faults) : 3)]);
}

/* ---- Kernels that would hang on failed bytes ---- */

static void launch_poison(model *m) {
    span out;
    if (!pick_spans(m, &out, 1, false))
        return;
    bool asserts = pick(m, 2);
    m->result.faults++;
    for (size_t i = 0; i < out.count; i++)
        put(m, out, i, 0, 1u << (asserts ? QUOIN_ASSERTION_FAILED : QUOIN_OUT_OF_BOUNDS), false);
    quoin_launch(m->stream, m->world->stop.poison,
                 &(quoin_launch_desc){QUOIN_ITEMS(out.count), .group_size = {group_size(m)},
                                      QUOIN_ARGS(as_arg(out), (uint32_t)asserts)});
}

/* The kernel copies its input, a word for each work-item. A launch that is empty changes nothing,
 * but is still skipped for a failed input. */
static void launch_copying(model *m, quoin_kernel *kernel, bool indirect) {
    span s[2];
    if (!pick_spans(m, s, 2, false))
        return;
    size_t count = s[0].count;
    bool heals = pick(m, 2), empty = indirect && pick(m, 2);
    uint32_t causes = causes_in(s[1].words, count);
    for (size_t i = 0; i < count; i++)
        put(m, s[0], i, s[!empty].words[i].value, causes, heals && !empty);
    quoin_launch_desc desc = {
        .group_size = {indirect ? 1 : group_size(m)},
        QUOIN_ARGS(heals ? quoin_out(as_arg(s[0])) : as_arg(s[0]), quoin_in(as_arg(s[1])))};
    uint32_t counts[3] = {(uint32_t)count, !empty, 1};
    if (indirect)
        desc.indirect = quoin_buffer_create(
            m->stream, &(quoin_buffer_desc){.size = sizeof counts, .data = counts});
    desc.dimensions = !indirect;
    desc.items[0] = indirect ? 0 : count;
    quoin_launch(m->stream, kernel, &desc);
    quoin_buffer_release(desc.indirect);
}

static void launch_relay(model *m) {
    launch_copying(m, m->world->stop.relay, false);
}

static void launch_walk(model *m) {
    launch_copying(m, pick(m, 2) ? m->world->stop.walk : m->world->stop.unchecked_walk, false);
}

static void launch_indirect(model *m) {
    launch_copying(m, m->world->stop.walk, true);
}

/* ---- Buffers ---- */

void create_in(model *m, size_t slot) {
    size_t count = 1 + pick(m, m->desc->max_words);
    shadow *copy = calloc(1, sizeof *copy + count * sizeof(word));
    copy->refs = 1;
    pthread_rwlock_init(&copy->lock, NULL);
    /* A tight budget has no room for both, but other threads must not find the slot empty. */
    if (m->desc->threads <= 1)
        replace_slot(m, slot, (span){0});
    span whole = {create_any(m, count), copy, copy->words, 0, count};
    hide(m, MODEL_REUSE, whole);
    fill_span(m, whole);
    replace_slot(m, slot, whole);
}

static void replace_by_buffer(model *m) {
    create_in(m, pick(m, SLOTS));
}

static void replace_by_view(model *m) {
    span parent = retain_slot(m, pick(m, SLOTS));
    size_t slot = pick(m, SLOTS);
    span view = pick_part(m, parent, 1 + pick(m, parent.count));
    view.buffer = quoin_buffer_view(parent.buffer, 4 * view.offset, 4 * view.count);
    view.offset = 0;
    assert_int_equal(quoin_buffer_overlap(view.buffer, parent.buffer),
                     view.count < parent.count ? QUOIN_OVERLAP_PARTIAL : QUOIN_OVERLAP_EXACT);
    quoin_buffer_release(parent.buffer);
    replace_slot(m, slot, view);
}

/* ---- Streams ---- */

static void flush(model *m) {
    quoin_stream_flush(m->stream);
    rig_nudge(m->stream);
}

/* Some cancellations have an endless kernel to stop, which may have started. */
static void cancel(model *m) {
    span out;
    if (!may_be_cancelled(m))
        return;
    if (!pick(m, 4) && pick_spans(m, &out, 1, false)) {
        uint32_t causes = causes_in(out.words, out.count) | 1u << QUOIN_CANCELLED;
        for (size_t i = 0; i < out.count; i++)
            put(m, out, i, 0, causes, false);
        quoin_launch(m->stream, m->world->stop.endless,
                     &(quoin_launch_desc){QUOIN_ITEMS(out.count), .group_size = {group_size(m)},
                                          QUOIN_ARGS(as_arg(out))});
        if (pick(m, 2))
            flush(m);
    }
    m->result.cancellations++;
    quoin_stream_cancel(m->stream);
}

/* Any word may then come from cancelled work, so this is rare. */
static void cancel_device(model *m) {
    if (m->desc->threads > 1)
        return;
    for (const span *slot = m->world->slots; slot < m->world->slots + SLOTS; slot++)
        for (size_t i = 0; i < slot->count; i++)
            slot->words[i].causes |= MAYBE_CANCELLED;
    for (size_t i = 0; i < PENDING_READS; i++)
        m->reads[i].expected->causes |= MAYBE_CANCELLED;
    quoin_device_cancel(m->device);
}

static void replace_stream(model *m) {
    quoin_stream *fresh;
    expect_success(quoin_stream_create(m->device, NULL, &fresh));
    pthread_mutex_lock(&m->world->lock);
    quoin_stream **place = &m->world->streams[pick(m, STREAMS)], *old = *place;
    *place = fresh;
    pthread_mutex_unlock(&m->world->lock);
    quoin_stream_release(old);
}

static void compact(model *m) {
    if (m->desc->compacts)
        expect_success(quoin_memory_cleanup(m->device));
}

typedef struct step {
    size_t weight;
    void (*take)(model *);
    enum { ALWAYS, WITH_WAITS, WITH_STOPS } when;
} step;

static const step steps[] = {
    {280, launch_well, ALWAYS},
    {100, launch_bump, ALWAYS},
    {140, copy_words, ALWAYS},
    {100, write_words, ALWAYS},
    {100, fill_words, ALWAYS},
    {70, read_now, ALWAYS},
    {50, read_later, ALWAYS},
    {60, replace_by_buffer, ALWAYS},
    {30, replace_by_view, ALWAYS},
    {43, flush, ALWAYS},
    {2, replace_stream, ALWAYS},
    {5, compact, ALWAYS},
    /* Wrong bytes must show a missing wait, so no failure may hide them. */
    {20, launch_badly, WITH_WAITS},
    {6, refuse_call, WITH_WAITS},
    {50, launch_on_images, WITH_WAITS},
    {50, operate, WITH_WAITS},
    {20, work_natively, WITH_WAITS},
    {6, read_in_place, WITH_WAITS},
    {2, precompile, WITH_WAITS},
    {35, launch_poison, WITH_STOPS},
    {60, launch_relay, WITH_STOPS},
    {110, launch_walk, WITH_STOPS},
    {45, launch_indirect, WITH_STOPS},
    {50, cancel, WITH_STOPS},
    {2, cancel_device, WITH_STOPS},
};

static size_t weight_of(const model *m, const step *kind) {
    bool is_taken =
        kind->when == WITH_STOPS ? m->desc->stops : kind->when == ALWAYS || !m->desc->removed;
    return is_taken ? kind->weight : 0;
}

void take_step(model *m) {
    size_t total = 0;
    for (size_t i = 0; i < QUOIN_COUNT(steps); i++)
        total += weight_of(m, &steps[i]);
    const step *kind = steps;
    for (size_t roll = pick(m, total); roll >= weight_of(m, kind); kind++)
        roll -= weight_of(m, kind);
    kind->take(m);
    release_held(m);
}
