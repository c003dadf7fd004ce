/* model_clients.c: the model's calls that a library on Quoin would make: tensors, images,
 * operations, imports and external work. */
#include <stdlib.h>

#include "model_state.h"

static quoin_buffer *view_of(span part) {
    return quoin_buffer_view(part.buffer, 4 * part.offset, 4 * part.count);
}

/* NULL where the host cannot reach the words. The rig only hides the CPU's. */
static uint32_t *words_at(const world *w, const quoin_native_buffer *native) {
    return w->is_cpu ? (uint32_t *)(uintptr_t)native->address : native->host;
}

/* ---- Making buffers ---- */

enum { IMPORT_ALIGNMENT = 16384 }; /* whole pages, which any device can import */

typedef struct import {
    world *world;
    void *memory;
    size_t size;
} import;

/* Work that still used the memory would then give wrong bytes. */
static void end_import(void *user) {
    import *given = user;
    for (size_t i = 0; i < given->size / 4; i++)
        ((volatile uint32_t *)given->memory)[i] = 0xbad;
    free(given->memory);
    given->world->imports--;
    free(given);
}

static quoin_buffer *create_import(model *m, size_t size) {
    import *given = malloc(sizeof *given);
    *given = (import){
        m->world, aligned_alloc(IMPORT_ALIGNMENT, quoin_align_up(size, IMPORT_ALIGNMENT)), size};
    m->world->imports++;
    return quoin_buffer_import(m->device, &(quoin_import_desc){.memory = given->memory,
                                                               .size = size,
                                                               .release = end_import,
                                                               .user = given});
}

quoin_buffer *create_any(model *m, size_t count) {
    switch (m->desc->removed ? SIZE_MAX : pick(m, 12)) {
    case 0: return create_import(m, 4 * count);
    case 1:
    case 2:
        return quoin_tensor_create(m->stream,
                                   &(quoin_tensor_desc){QUOIN_TYPE_UINT, QUOIN_SHAPE(count)});
    case 3:
        return quoin_image_create(m->stream,
                                  &(quoin_image_desc){.layout = image_of_words(count, 1, 0)});
    default: return quoin_buffer_create(m->stream, &(quoin_buffer_desc){.size = 4 * count});
    }
}

/* ---- Images and operations ---- */

static quoin_buffer *image_on(span part, size_t width, size_t height, size_t pitch) {
    quoin_image_layout layout = image_of_words(width, height, pitch);
    quoin_buffer *view = view_of(part), *image = quoin_buffer_image(view, &layout);
    quoin_buffer_release(view);
    return image;
}

static void wait_for_writers(span part) {
    quoin_error_release(quoin_buffer_wait(part.buffer));
}

/* A launch that fails also fails the gaps between its output's rows. With gaps, only failures that
 * are known already are healed in the output, or ignored in the input's gaps. */
void launch_on_images(model *m) {
    span s[2];
    if (!pick_spans(m, s, 2, false))
        return;
    size_t pitch = 1 + pick(m, s[0].count), height = s[0].count / pitch;
    size_t width = pick(m, 2) ? pitch : 1 + pick(m, pitch);
    size_t reach = (height - 1) * pitch + width;
    bool heals = pick(m, 2), has_gaps = reach > width * height;
    uint32_t causes = 0;
    for (size_t y = 0; y < height; y++)
        causes |= causes_in(s[1].words + y * pitch, width);
    quoin_buffer *out = image_on(s[0], width, height, pitch);
    quoin_buffer *in = image_on(s[1], width, height, pitch);
    if (has_gaps && heals)
        wait_for_writers(s[0]);
    if (has_gaps && causes != causes_in(s[1].words, reach))
        wait_for_writers(s[1]);
    for (size_t i = 0; i < reach; i++) {
        size_t x = i % pitch;
        word from = x < width ? s[1].words[i + (x + 1 < width)] : s[0].words[i];
        put(m, s[0], i, from.value, causes, heals && x < width);
    }
    when_shifted(m->stream, m->world->shift, heals ? quoin_out(out) : QUOIN_ARG(out), in);
    QUOIN_RELEASE(out, in);
}

void operate(model *m) {
    span s[2];
    if (!pick_spans_of(m, s, 2, FEW_WORDS))
        return;
    const operation *which = &operations[pick(m, OPERATIONS)];
    uint32_t in[FEW_WORDS], out[FEW_WORDS];
    uint32_t causes = which->ignores_input ? 0 : causes_in(s[1].words, FEW_WORDS);
    for (size_t i = 0; i < FEW_WORDS; i++)
        in[i] = s[1].words[i].value;
    for (size_t i = 0, count = answer_of(which, out, in, FEW_WORDS); i < count; i++)
        put(m, s[0], i, out[i], causes, true);
    quoin_buffer *to = view_of(s[0]), *from = view_of(s[1]);
    when_operated(which, m->world->ops, m->stream, to, from);
    QUOIN_RELEASE(to, from);
}

/* The gaps of a tensor do not fail. */
void refuse_call(model *m) {
    span out;
    if (!pick_spans(m, &out, 1, false))
        return;
    size_t stride = 1 + pick(m, 3), count = (out.count + stride - 1) / stride;
    for (size_t i = 0; i < count; i++)
        put(m, out, i * stride, 0, 1u << QUOIN_IO_FAILED, false);
    quoin_buffer *view = view_of(out);
    quoin_buffer *tensor = quoin_buffer_tensor(
        view, &(quoin_layout){QUOIN_SHAPE(count), .strides = {stride}, .type = QUOIN_TYPE_UINT});
    quoin_stream_fail(m->stream, &(quoin_failure_desc){.code = QUOIN_IO_FAILED,
                                                       .message = "refused",
                                                       .outputs = &tensor,
                                                       .output_count = 1});
    QUOIN_RELEASE(view, tensor);
}

void precompile(model *m) {
    span data;
    if (!pick_spans(m, &data, 1, true))
        return;
    const quoin_launch_desc desc = {QUOIN_ITEMS(data.count), QUOIN_ARGS(as_arg(data), 1)};
    const quoin_kernel_launch launch = {.kernel = m->world->k.bump, .launch = &desc};
    expect_success(quoin_precompile(
        m->device, &(quoin_precompile_desc){.launches = &launch, .launch_count = 1}));
}

/* ---- Other code's work ---- */

typedef struct native_job {
    const world *world;
    int status;
} native_job;

static int copy_natively(void *user, void *queue, const quoin_native_buffer *buffers) {
    const native_job *job = user;
    if (job->world->is_cpu && !queue)
        memcpy(words_at(job->world, buffers), words_at(job->world, buffers + 1), buffers->size);
    return job->status;
}

/* On a GPU, or with a native queue, it leaves the output's bytes alone, and so only passes failures
 * on. */
void work_natively(model *m) {
    span s[2];
    if (!pick_spans(m, s, 2, false))
        return;
    native_job job = {m->world, .status = !pick(m, 12)};
    bool copies = m->world->is_cpu && !m->device->ops->queue_native, heals = copies && pick(m, 2);
    uint32_t causes = causes_in(s[1].words, s[1].count) |
                      (heals ? 0 : causes_in(s[0].words, s[0].count)) |
                      (job.status ? 1u << QUOIN_DEVICE_FAULT : 0);
    for (size_t i = 0; i < s[0].count; i++)
        put(m, s[0], i, s[copies].words[i].value, causes, heals);
    quoin_native_enqueue(
        m->stream, &(quoin_native_desc){copy_natively, &job,
                                        QUOIN_ARGS(heals ? quoin_out(as_arg(s[0])) : as_arg(s[0]),
                                                   quoin_in(as_arg(s[1])))});
}

/* The address must outlast a cleanup. */
void read_in_place(model *m) {
    span in;
    if (!pick_spans(m, &in, 1, true))
        return;
    quoin_buffer *view = view_of(in);
    quoin_native_buffer native;
    expect_success(quoin_buffer_pin_async(view, &native));
    assert_int_equal(native.address % quoin_buffer_alignment(view), 0);
    if (m->desc->compacts)
        expect_success(quoin_memory_cleanup(m->device));
    expect_success(quoin_device_wait(m->device));
    if (words_at(m->world, &native))
        compare(m, in.words, words_at(m->world, &native), in.count, quoin_buffer_check(view));
    quoin_buffer_unpin(view);
    quoin_buffer_release(view);
}
