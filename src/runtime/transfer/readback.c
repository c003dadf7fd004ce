#include "runtime/transfer/readback.h"

#include <string.h>

#include "base/alloc.h"
#include "base/copy.h"

/* A copy command costs about as much as moving this many bytes. */
enum { COMMAND_BYTES = 16 << 10, FEW_RUNS = 64, SMALL_HULL_BYTES = 32 << 20 };

bool quoin_snapshot_prefers_hull(const quoin_walk *walk) {
    size_t runs = quoin_walk_run_count(walk), hull = walk->end - walk->begin;
    return runs > FEW_RUNS && hull / runs < COMMAND_BYTES &&
           (hull <= SMALL_HULL_BYTES || hull / 4 <= walk->size);
}

/* At most `size` bytes at a position in the pieces, up to the end of one. */
static quoin_region locate(const quoin_snapshot *snapshot, size_t position, size_t size) {
    quoin_region region = snapshot->pieces[position / QUOIN_STAGE_BYTES].region;
    size_t within = position % QUOIN_STAGE_BYTES;
    return (quoin_region){region.page, region.offset + within,
                          QUOIN_MIN(size, region.size - within)};
}

static quoin_error *take_pieces(quoin_snapshot *snapshot, quoin_queue *queue, size_t size) {
    if (size > QUOIN_STAGE_BYTES) {
        quoin_piece *pieces = quoin_alloc_zeroed(size / QUOIN_STAGE_BYTES + 1, sizeof *pieces);
        if (!pieces)
            return quoin_error_no_memory();
        snapshot->pieces = pieces;
    }
    for (size_t at = 0; at < size; at += QUOIN_STAGE_BYTES) {
        quoin_error *error = quoin_staging_take(queue, QUOIN_MIN(size - at, QUOIN_STAGE_BYTES),
                                                &snapshot->pieces[snapshot->piece_count]);
        if (error)
            return error;
        snapshot->piece_count++;
    }
    return NULL;
}

static quoin_error *enqueue(quoin_snapshot *snapshot, quoin_queue *queue, size_t position,
                            size_t offset, size_t size) {
    quoin_storage *storage = snapshot->walk.storage;
    while (size) {
        quoin_region to = locate(snapshot, position, size);
        quoin_access access = {storage, offset, offset + to.size,
                               snapshot->destination ? QUOIN_ACCESS_READ : QUOIN_ACCESS_RAW, -1};
        quoin_slot slot;
        quoin_queue_admit(queue);
        quoin_error *error = quoin_queue_reserve(queue, "read", &access, 1, 0, &slot);
        if (error)
            return error;
        slot.command->kind = QUOIN_COMMAND_COPY;
        slot.command->copy.to = to;
        slot.command->copy.from = quoin_storage_region(storage, offset, to.size);
        slot.entry->report = &snapshot->failure;
        snapshot->done.serial = quoin_queue_latest(queue);
        quoin_queue_commit(queue);
        snapshot->place = queue->device->place;
        position += to.size;
        offset += to.size;
        size -= to.size;
    }
    return NULL;
}

void quoin_snapshot_take(quoin_snapshot *snapshot, quoin_queue *queue, const quoin_walk *walk,
                         void *destination) {
    snapshot->walk = *walk;
    snapshot->destination = destination;
    snapshot->whole_hull = quoin_snapshot_prefers_hull(walk);
    snapshot->pieces = &snapshot->only_piece;
    snapshot->piece_count = 0;
    snapshot->done = (quoin_point){queue, 0};
    snapshot->failure = NULL;

    size_t size = snapshot->whole_hull ? walk->end - walk->begin : walk->size;
    quoin_error *error = take_pieces(snapshot, queue, size);
    if (!error && snapshot->whole_hull) {
        error = enqueue(snapshot, queue, 0, walk->begin, size);
    } else {
        quoin_walk rest = *walk;
        quoin_run run;
        for (size_t at = 0; !error && quoin_walk_next(&rest, SIZE_MAX, &run); at += run.size)
            error = enqueue(snapshot, queue, at, run.offset, run.size);
    }
    /* A fault that came to light during a wait above has missed the copies that followed it. */
    if (destination && !snapshot->failure)
        snapshot->failure = quoin_failure_retain(quoin_walk_find_failure(walk));
    if (error) {
        quoin_failure_release(snapshot->failure);
        snapshot->failure = quoin_device_failure(queue->device, error);
        snapshot->place = ++queue->device->place;
    }
}

/* Copies to the destination, or from the source if there is one. */
static void exchange(const quoin_snapshot *snapshot, const char *source, bool past_cache) {
    quoin_walk rest = snapshot->walk;
    size_t packed = 0;
    for (quoin_run run; quoin_walk_next(&rest, SIZE_MAX, &run); packed += run.size) {
        size_t position = snapshot->whole_hull ? run.offset - rest.begin : packed;
        for (size_t done = 0; done < run.size;) {
            quoin_region staged = locate(snapshot, position + done, run.size - done);
            if (source)
                memcpy(quoin_region_host(staged), source + run.host_offset + done, staged.size);
            else if (past_cache)
                quoin_copy_past_cache(snapshot->destination + run.host_offset + done,
                                      quoin_region_host(staged), staged.size);
            else
                memcpy(snapshot->destination + run.host_offset + done, quoin_region_host(staged),
                       staged.size);
            done += staged.size;
        }
    }
}

void quoin_snapshot_deliver(const quoin_snapshot *snapshot, size_t read_bytes) {
    enum { CACHED_BYTES = 32 << 20 };
    exchange(snapshot, NULL, read_bytes > CACHED_BYTES);
}

void quoin_snapshot_patch(const quoin_snapshot *snapshot, const void *source) {
    exchange(snapshot, source, false);
}

void quoin_snapshot_release(quoin_snapshot *snapshot) {
    for (size_t i = 0; i < snapshot->piece_count; i++)
        quoin_stage_drop(snapshot->pieces[i].stage);
    if (snapshot->pieces != &snapshot->only_piece)
        quoin_free(snapshot->pieces);
    quoin_failure_release(snapshot->failure);
}
