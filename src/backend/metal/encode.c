/* encode.c: encodes a batch's commands into a command buffer. Consecutive blits share an encoder,
 * and so do consecutive dispatches. */
#include <inttypes.h>
#include <string.h>

#include "backend/limits.h"
#include "backend/metal/metal.h"
#include "base/abi/metal.h"

enum {
    BLIT_UNIT = 4,         /* of a blit's offsets and sizes */
    LOCAL_UNIT = 16,       /* of a threadgroup memory length */
    MOVE_GROUP_SIZE = 256, /* threads */
    /* Longer copies and fills are split. The move kernel's indices have 32 bits, and a blit of 4
     * GiB or more skips bytes without reporting an error. */
    PIECE_BYTES = 1 << 30
};

_Static_assert((int)QUOIN_ABI_SLOT_COUNT == (int)QUOIN_METAL_BUFFER_SLOTS,
               "the compiler counts Metal's slots");

typedef struct encoding {
    const quoin_metal_device *device;
    quoin_metal_grids *grids;
    id commands;
    id encoder; /* the open one, autoreleased */
    bool is_blit;
    const quoin_metal_pipeline *pipeline; /* the one set on the open encoder */
    uint64_t local_bytes;                 /* likewise */
} encoding;

/* ---- Encoders and bindings ---- */

static void end_encoder(encoding *e) {
    SEND(e->encoder, encoder_end);
    e->encoder = NULL;
    e->pipeline = NULL;
    e->local_bytes = 0;
}

static quoin_error *begin_encoder(encoding *e, bool is_blit, id label) {
    if (e->encoder && e->is_blit == is_blit)
        return NULL;
    end_encoder(e);
    e->is_blit = is_blit;
    e->encoder = is_blit ? SEND(e->commands, commands_blit) : SEND(e->commands, commands_compute);
    if (!e->encoder)
        return quoin_error_create(QUOIN_DEVICE_FAULT, "Metal gave no command encoder");
    if (label)
        SEND_WITH(e->encoder, encoder_set_label, label);
    return NULL;
}

static quoin_error *begin_blit(encoding *e) {
    return begin_encoder(e, true, e->device->move.label);
}

/* An encoder keeps its threadgroup memory length from one dispatch to the next, and counts it
 * against the limit, so a dispatch that needs none must reset it. */
static quoin_error *begin_dispatch(encoding *e, const quoin_metal_pipeline *pipeline,
                                   uint64_t local_bytes) {
    quoin_error *error = begin_encoder(e, false, pipeline->label);
    if (error)
        return error;
    if (e->pipeline != pipeline)
        SEND_WITH(e->encoder, set_pipeline, pipeline->state);
    if (e->local_bytes != local_bytes)
        SEND_WITH(e->encoder, set_local, local_bytes, 0);
    e->pipeline = pipeline;
    e->local_bytes = local_bytes;
    return NULL;
}

static void bind_region(encoding *e, quoin_region region, uint64_t slot) {
    if (region.page && region.size)
        SEND_WITH(e->encoder, set_buffer, region.page->native, region.offset, slot);
    else
        SEND_WITH(e->encoder, set_buffer, e->device->placeholder, 0, slot);
}

/* The command buffer keeps a temporary buffer alive until it completes. */
static quoin_error *bind_bytes(encoding *e, const void *bytes, uint64_t size, uint64_t slot) {
    if (size <= QUOIN_METAL_INLINE_BYTES) {
        SEND_WITH(e->encoder, set_bytes, bytes, size, slot);
        return NULL;
    }
    id buffer =
        SEND_WITH(e->device->native, new_buffer_copying, bytes, size, MTLResourceStorageModeShared);
    if (!buffer)
        return quoin_error_create(QUOIN_OUT_OF_MEMORY,
                                  "Metal gave no buffer for %" PRIu64 " bytes of arguments", size);
    SEND_WITH(e->encoder, set_buffer, buffer, 0, slot);
    SEND(buffer, release);
    return NULL;
}

/* ---- Dispatches ---- */

static quoin_error *bind_compiled(encoding *e, const quoin_dispatch *dispatch) {
    const quoin_manifest *manifest = dispatch->pipeline->manifest;
    if (quoin_abi_binds_fault(manifest))
        bind_region(e, dispatch->fault, QUOIN_ABI_SLOT_FAULT);
    if (dispatch->print.page)
        bind_region(e, dispatch->print, QUOIN_ABI_SLOT_PRINT);
    if (manifest->flags & QUOIN_MANIFEST_USES_CONTROL)
        bind_region(e, dispatch->control, (uint64_t)quoin_abi_control_slot(manifest));
    for (uint32_t i = 0; i < dispatch->binding_count; i++)
        bind_region(e, dispatch->bindings[i], QUOIN_ABI_SLOT_BUFFERS + i);
    return bind_bytes(e, dispatch->arguments, dispatch->argument_bytes, QUOIN_ABI_SLOT_ARGUMENTS);
}

/* Argument i of a native kernel is its [[buffer(i)]]. */
static quoin_error *bind_native(encoding *e, const quoin_dispatch *dispatch) {
    quoin_error *error = NULL;
    for (uint32_t i = 0; i < dispatch->field_count && !error; i++) {
        const quoin_native_field *field = &dispatch->fields[i];
        if (field->binding >= 0)
            bind_region(e, dispatch->bindings[field->binding], i);
        else if (field->size)
            error =
                bind_bytes(e, (const char *)dispatch->arguments + field->offset, field->size, i);
    }
    return error;
}

static quoin_error *check_native_slot(const quoin_dispatch *dispatch, uint32_t slot, uint32_t size,
                                      uint32_t alignment) {
    if (slot >= dispatch->field_count)
        return quoin_error_create(QUOIN_INVALID_ARGUMENT,
                                  "the kernel uses [[buffer(%" PRIu32 ")]], but got %" PRIu32
                                  " arguments",
                                  slot, dispatch->field_count);
    const quoin_native_field *field = &dispatch->fields[slot];
    if (field->binding < 0 && field->size < size)
        return quoin_error_create(QUOIN_INVALID_ARGUMENT,
                                  "[[buffer(%" PRIu32 ")]] takes %" PRIu32
                                  " bytes, but got %" PRIu32,
                                  slot, size, field->size);
    if (field->binding >= 0 && dispatch->bindings[field->binding].offset % alignment)
        return quoin_error_create(QUOIN_INVALID_ARGUMENT,
                                  "[[buffer(%" PRIu32 ")]] must be aligned to %" PRIu32 " bytes",
                                  slot, alignment);
    return NULL;
}

static uint64_t dynamic_local_bytes(const quoin_dispatch *dispatch) {
    const quoin_metal_pipeline *pipeline = dispatch->pipeline->native;
    return quoin_align_up(QUOIN_MAX(dispatch->local_bytes, (uint32_t)pipeline->has_local_argument),
                          LOCAL_UNIT);
}

/* Metal counts an axis's threads in 32 bits. */
static uint32_t max_groups(uint32_t group_size) {
    return QUOIN_MIN(QUOIN_METAL_MAX_GROUPS, UINT32_MAX / QUOIN_MAX(group_size, 1));
}

/* Given any of these mistakes, Metal itself would abort or silently skip the dispatch. */
quoin_error *quoin_metal_check_dispatch(void *opaque_device, const quoin_dispatch *dispatch) {
    const quoin_metal_device *device = opaque_device;
    const quoin_metal_pipeline *pipeline = dispatch->pipeline->native;
    const uint32_t *size = dispatch->group_size;
    quoin_error *error = quoin_limits_check_group(quoin_volume(size), pipeline->max_threads);
    if (error)
        return error;
    for (uint32_t axis = 0; axis < 3; axis++)
        if (dispatch->groups[axis] > max_groups(size[axis]))
            return quoin_error_create(
                QUOIN_RESOURCE_LIMIT,
                "a launch has %" PRIu32 " groups of %" PRIu32 " on axis %" PRIu32
                "; Metal allows %" PRIu32 " groups of that size",
                dispatch->groups[axis], size[axis], axis, max_groups(size[axis]));
    uint64_t local_bytes = pipeline->static_local_bytes + dynamic_local_bytes(dispatch);
    error = quoin_limits_check_local(local_bytes, device->max_local_bytes,
                                     dispatch->pipeline->manifest);
    if (error)
        return error;
    bool is_native = !dispatch->pipeline->manifest;
    uint32_t slots =
        is_native ? dispatch->field_count : QUOIN_ABI_SLOT_BUFFERS + dispatch->binding_count;
    if (slots > QUOIN_METAL_BUFFER_SLOTS)
        return quoin_error_create(QUOIN_RESOURCE_LIMIT,
                                  "the launch needs %" PRIu32 " buffer slots; Metal has %d", slots,
                                  QUOIN_METAL_BUFFER_SLOTS);
    if (is_native && pipeline->has_local_argument && !dispatch->local_bytes)
        return quoin_error_create(QUOIN_INVALID_ARGUMENT,
                                  "the kernel uses [[threadgroup(0)]], but got no quoin_local");
    for (uint32_t i = 0; is_native && i < QUOIN_METAL_BUFFER_SLOTS && !error; i++)
        if (pipeline->slots[i].size)
            error = check_native_slot(dispatch, i, pipeline->slots[i].size,
                                      pipeline->slots[i].alignment);
    return error;
}

/* Copies the counts to `offset` in the queue's grids, or zeros if one passes its limit. */
static quoin_error *encode_grid_check(encoding *e, const quoin_dispatch *dispatch,
                                      uint64_t *offset) {
    quoin_error *error = begin_dispatch(e, &e->device->check_grid, 0);
    if (error)
        return error;
    *offset = (uint64_t)(e->grids->next++ % QUOIN_METAL_GRID_COUNT) * QUOIN_METAL_GRID_BYTES;
    /* Three limits; the command's number, or one too large if it has no control block; its guard.
     */
    enum { GUARD_BYTES = sizeof(quoin_abi_command_set) };
    uint32_t settings[4 + GUARD_BYTES / sizeof(uint32_t)] = {[3] = QUOIN_ABI_COMMAND_NUMBERS};
    if (dispatch->control.page &&
        ((const quoin_abi_header *)dispatch->arguments)->flags & QUOIN_ABI_TEST_GUARD)
        memcpy(settings + 4,
               (const char *)dispatch->arguments + dispatch->argument_bytes - GUARD_BYTES,
               GUARD_BYTES);
    for (size_t axis = 0; axis < 3; axis++)
        settings[axis] = max_groups(dispatch->group_size[axis]);
    if (dispatch->control.page && dispatch->pipeline->manifest)
        settings[3] = ((const quoin_abi_header *)dispatch->arguments)->number;
    const MTLSize one = {1, 1, 1};
    bind_region(e, dispatch->indirect, 0);
    SEND_WITH(e->encoder, set_buffer, e->grids->buffer, *offset, 1);
    bind_region(e, dispatch->fault, 2);
    SEND_WITH(e->encoder, set_bytes, settings, sizeof settings, 3);
    bind_region(e, dispatch->control, 4);
    SEND_WITH(e->encoder, dispatch, one, one);
    return NULL;
}

static MTLSize size_from(const uint32_t extents[3]) {
    return (MTLSize){extents[0], extents[1], extents[2]};
}

static quoin_error *encode_dispatch(encoding *e, const quoin_dispatch *d) {
    const quoin_metal_pipeline *pipeline = d->pipeline->native;
    uint64_t grid_offset = 0;
    quoin_error *error = quoin_metal_check_dispatch((void *)e->device, d);
    if (!error && d->indirect.page)
        error = encode_grid_check(e, d, &grid_offset);
    if (!error)
        error = begin_dispatch(e, pipeline, dynamic_local_bytes(d));
    if (!error)
        error = d->pipeline->manifest ? bind_compiled(e, d) : bind_native(e, d);
    if (error)
        return error;

    if (pipeline->label)
        SEND_WITH(e->encoder, encoder_push_group, pipeline->label);
    if (d->indirect.page)
        SEND_WITH(e->encoder, dispatch_indirect, e->grids->buffer, grid_offset,
                  size_from(d->group_size));
    else
        SEND_WITH(e->encoder, dispatch, size_from(d->groups), size_from(d->group_size));
    if (pipeline->label)
        SEND(e->encoder, encoder_pop_group);
    return NULL;
}

/* ---- Copies and fills ---- */

/* Binds the aligned address at or before the byte, and returns the byte's offset from there. */
static uint32_t bind_aligned(encoding *e, quoin_region region, size_t byte, uint64_t slot) {
    uint64_t offset = region.offset + byte, skip = offset % QUOIN_METAL_MOVE_BYTES;
    SEND_WITH(e->encoder, set_buffer, region.page->native, offset - skip, slot);
    return (uint32_t)skip;
}

/* With a period of 0, copies `from`. Otherwise fills with the pattern that is bound at slot 1. */
static void encode_moves(encoding *e, quoin_region to, quoin_region from, uint32_t period) {
    size_t piece = PIECE_BYTES - (period ? PIECE_BYTES % period : 0);
    uint64_t group_size = QUOIN_MIN(MOVE_GROUP_SIZE, e->device->move.max_threads);
    uint64_t group_bytes = group_size * QUOIN_METAL_MOVE_BYTES;
    for (size_t done = 0; done < to.size; done += piece) {
        quoin_metal_move move = {.to_skip = bind_aligned(e, to, done, 0),
                                 .from_skip = period ? 0 : bind_aligned(e, from, done, 1),
                                 .size = (uint32_t)QUOIN_MIN(piece, to.size - done),
                                 .period = period};
        uint64_t groups = (move.to_skip + move.size + group_bytes - 1) / group_bytes;
        SEND_WITH(e->encoder, set_bytes, &move, sizeof move, 2);
        SEND_WITH(e->encoder, dispatch, (MTLSize){groups, 1, 1}, (MTLSize){group_size, 1, 1});
    }
}

static quoin_error *encode_copy(encoding *e, quoin_region to, quoin_region from) {
    bool can_blit = (to.offset | from.offset | to.size) % BLIT_UNIT == 0;
    quoin_error *error = can_blit ? begin_blit(e) : begin_dispatch(e, &e->device->move, 0);
    if (error)
        return error;
    if (!can_blit) {
        encode_moves(e, to, from, 0);
        return NULL;
    }
    for (size_t done = 0; done < to.size; done += PIECE_BYTES)
        SEND_WITH(e->encoder, blit_copy, from.page->native, from.offset + done, to.page->native,
                  to.offset + done, QUOIN_MIN(PIECE_BYTES, to.size - done));
    return NULL;
}

static quoin_error *encode_fill(encoding *e, quoin_region to, const uint8_t *pattern,
                                uint32_t period) {
    bool is_one_byte = memcmp(pattern, pattern + 1, period - 1) == 0;
    bool can_blit = is_one_byte && (to.offset | to.size) % BLIT_UNIT == 0;
    quoin_error *error = can_blit ? begin_blit(e) : begin_dispatch(e, &e->device->move, 0);
    if (error)
        return error;
    if (can_blit) {
        for (size_t done = 0; done < to.size; done += PIECE_BYTES)
            SEND_WITH(e->encoder, blit_fill, to.page->native,
                      (NSRange){to.offset + done, QUOIN_MIN(PIECE_BYTES, to.size - done)},
                      *pattern);
        return NULL;
    }
    uint8_t repeated[QUOIN_MAX_PATTERN_BYTES + QUOIN_METAL_MOVE_BYTES];
    for (size_t i = 0; i < sizeof repeated; i++)
        repeated[i] = pattern[i % period];
    SEND_WITH(e->encoder, set_bytes, repeated, sizeof repeated, 1);
    encode_moves(e, to, (quoin_region){0}, period);
    return NULL;
}

quoin_error *quoin_metal_encode(const quoin_metal_device *device, quoin_metal_grids *grids,
                                id commands, const quoin_batch *batch) {
    encoding e = {.device = device, .grids = grids, .commands = commands};
    quoin_error *error = NULL;
    for (size_t i = 0; i < batch->command_count && !error; i++) {
        const quoin_command *command = &batch->commands[i];
        switch (command->kind) {
        case QUOIN_COMMAND_DISPATCH: error = encode_dispatch(&e, &command->dispatch); break;
        case QUOIN_COMMAND_COPY:
            error = encode_copy(&e, command->copy.to, command->copy.from);
            break;
        case QUOIN_COMMAND_FILL:
            error = encode_fill(&e, command->fill.to, command->fill.pattern,
                                command->fill.pattern_size);
            break;
        case QUOIN_COMMAND_EXTERNAL: break;
        }
    }
    end_encoder(&e);
    return error;
}
