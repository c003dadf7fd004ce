/* encoder.c: compute and blit encoders, with the checks of Metal's validation layer. */
#include "sim.h"

enum { INLINE_BYTES = 4096, CONSTANT_ALIGNMENT = 256, LOCAL_UNIT = 16, BLIT_UNIT = 4 };

typedef struct sim_range {
    uint64_t location, length;
} sim_range;

typedef struct sim_encoder {
    sim_object base;
    sim_commands *commands;
    bool ended;
    unsigned debug_depth;
    sim_pipeline *pipeline;
    struct {
        char *address;
        uint64_t offset, size;
    } slots[SIM_BUFFER_SLOTS];
    uint64_t local_bytes[SIM_BUFFER_SLOTS];
} sim_encoder;

/* ---- MTLCommandEncoder ---- */

static void require_open(const sim_encoder *self) {
    SIM_REQUIRE(!self->ended, "an encoder was used after endEncoding");
}

static void encoder_end(sim_encoder *self) {
    require_open(self);
    SIM_REQUIRE(self->debug_depth == 0, "endEncoding inside a debug group");
    self->ended = true;
    self->commands->has_encoder = false;
}

static void encoder_push_group(sim_encoder *self, SEL cmd, void *name) {
    (void)cmd;
    require_open(self);
    sim_expect(name, &sim_string_class, "pushDebugGroup:");
    self->debug_depth++;
}

static void encoder_pop_group(sim_encoder *self) {
    require_open(self);
    SIM_REQUIRE(self->debug_depth-- > 0, "popDebugGroup without a group");
}

static void encoder_destroy(void *object) {
    sim_encoder *self = object;
    SIM_REQUIRE(self->ended, "an encoder was released without endEncoding");
    sim_drop(self->commands);
}

static const sim_method encoder_methods[] = {
    SIM_METHOD("endEncoding", encoder_end, 10, 0),
    SIM_METHOD("pushDebugGroup:", encoder_push_group, 10, 0),
    SIM_METHOD("popDebugGroup", encoder_pop_group, 10, 0),
    SIM_METHOD("setLabel:", sim_set_label, 10, 0),
    {0}};

static void *encoder_create(sim_commands *commands, const sim_class *class) {
    sim_require_between_encoders(commands, "a new encoder");
    commands->has_encoder = true;
    sim_encoder *encoder = sim_create(class);
    encoder->commands = sim_hold(commands);
    return sim_autorelease(encoder);
}

/* Keeps the buffer for the command buffer, and gives the address of a range inside it. */
static char *use_range(sim_encoder *self, void *object, uint64_t offset, uint64_t size,
                       const char *selector) {
    require_open(self);
    sim_buffer *buffer = sim_expect(object, &sim_buffer_class, selector);
    SIM_REQUIRE(offset < buffer->length && size <= buffer->length - offset,
                "%s reaches past the end of its buffer", selector);
    sim_keep(self->commands, buffer);
    return buffer->bytes + offset;
}

/* ---- MTLComputeCommandEncoder ---- */

static void set_pipeline(sim_encoder *self, SEL cmd, void *pipeline) {
    (void)cmd;
    require_open(self);
    self->pipeline = sim_expect(pipeline, &sim_pipeline_class, "setComputePipelineState:");
    sim_keep(self->commands, pipeline);
}

static void require_slot(const sim_encoder *self, uint64_t index) {
    require_open(self);
    SIM_REQUIRE(index < SIM_BUFFER_SLOTS, "index %lu is beyond the %d slots", index,
                SIM_BUFFER_SLOTS);
}

static void set_buffer(sim_encoder *self, SEL cmd, sim_buffer *buffer, uint64_t offset,
                       uint64_t index) {
    (void)cmd;
    require_slot(self, index);
    self->slots[index].address = buffer ? use_range(self, buffer, offset, 0, "setBuffer:") : NULL;
    self->slots[index].offset = offset;
    self->slots[index].size = buffer ? buffer->length - offset : 0;
}

typedef struct inline_bytes {
    sim_object base;
    char *bytes;
} inline_bytes;

static void inline_bytes_destroy(void *object) {
    free(((inline_bytes *)object)->bytes);
}

static const sim_class inline_bytes_class = {"inline bytes", sizeof(inline_bytes), NULL, NULL,
                                             inline_bytes_destroy};

static void set_bytes(sim_encoder *self, SEL cmd, const void *bytes, uint64_t length,
                      uint64_t index) {
    (void)cmd;
    require_slot(self, index);
    SIM_REQUIRE(bytes && length > 0 && length <= INLINE_BYTES,
                "setBytes: takes 1 to %d bytes, not %lu", INLINE_BYTES, length);
    inline_bytes *copy = sim_create(&inline_bytes_class);
    copy->bytes = memcpy(sim_alloc(length), bytes, length);
    self->slots[index].address = copy->bytes;
    self->slots[index].offset = 0;
    self->slots[index].size = length;
    sim_keep(self->commands, copy);
    sim_drop(copy);
}

static void set_local(sim_encoder *self, SEL cmd, uint64_t length, uint64_t index) {
    (void)cmd;
    require_slot(self, index);
    SIM_REQUIRE(length % LOCAL_UNIT == 0, "a threadgroup memory length must be a multiple of %d",
                LOCAL_UNIT);
    self->local_bytes[index] = length;
}

static unsigned long buffer_argument(const sim_encoder *self, const sim_argument *argument) {
    const char *kernel = self->pipeline->name;
    unsigned index = argument->index;
    SIM_REQUIRE(self->slots[index].address, "%s: buffer %u is not bound", kernel, index);
    SIM_REQUIRE(self->slots[index].size >= argument->size,
                "%s: buffer %u has %lu bytes, and its type takes %u", kernel, index,
                self->slots[index].size, argument->size);
    /* The strictest GPUs' rule for the constant address space. */
    unsigned alignment = argument->is_constant ? CONSTANT_ALIGNMENT : argument->alignment;
    SIM_REQUIRE(self->slots[index].offset % alignment == 0,
                "%s: the offset of buffer %u is not a multiple of %u", kernel, index, alignment);
    return (unsigned long)self->slots[index].address;
}

static unsigned long *resolve_arguments(const sim_encoder *self) {
    const sim_pipeline *pipeline = self->pipeline;
    uint64_t offsets[SIM_BUFFER_SLOTS], total = pipeline->static_bytes;
    for (size_t i = 0; i < SIM_BUFFER_SLOTS; i++) {
        offsets[i] = total;
        total += self->local_bytes[i];
    }
    SIM_REQUIRE(total <= SIM_LOCAL_BYTES, "%s: %lu bytes of threadgroup memory pass the limit",
                pipeline->name, total);
    size_t count = 0;
    while (pipeline->arguments[count].kind != SIM_END)
        count++;
    unsigned long *values = sim_alloc(count * sizeof *values);
    for (size_t i = 0; i < count; i++) {
        const sim_argument *argument = &pipeline->arguments[i];
        SIM_REQUIRE(argument->kind == SIM_BUFFER || self->local_bytes[argument->index],
                    "%s: threadgroup memory %u has no length", pipeline->name, argument->index);
        values[i] = argument->kind == SIM_BUFFER ? buffer_argument(self, argument)
                                                 : offsets[argument->index];
    }
    return values;
}

static void append_dispatch(sim_encoder *self, sim_size groups, const char *counts,
                            sim_size threads) {
    require_open(self);
    SIM_REQUIRE(self->pipeline, "a dispatch without a pipeline");
    SIM_REQUIRE(threads.x && threads.y && threads.z, "a dispatch of empty threadgroups");
    SIM_REQUIRE(threads.x * threads.y * threads.z <= self->pipeline->max_threads,
                "%s: %lu threads pass maxTotalThreadsPerThreadgroup, so Metal would skip it",
                self->pipeline->name, threads.x * threads.y * threads.z);
    sim_append(self->commands, (sim_command){.kind = SIM_DISPATCH,
                                             .pipeline = self->pipeline,
                                             .groups = groups,
                                             .from = counts,
                                             .threads = threads,
                                             .arguments = resolve_arguments(self)});
}

static void dispatch(sim_encoder *self, SEL cmd, sim_size groups, sim_size threads) {
    (void)cmd;
    SIM_REQUIRE(groups.x && groups.y && groups.z, "a dispatch of no threadgroups");
    SIM_REQUIRE((groups.x | groups.y | groups.z) <= UINT32_MAX, "a group count passes 32 bits");
    append_dispatch(self, groups, NULL, threads);
}

static void dispatch_indirect(sim_encoder *self, SEL cmd, void *buffer, uint64_t offset,
                              sim_size threads) {
    (void)cmd;
    SIM_REQUIRE(offset % 4 == 0, "an indirect buffer's offset must be a multiple of 4");
    append_dispatch(self, (sim_size){0},
                    use_range(self, buffer, offset, 3 * sizeof(uint32_t), "an indirect dispatch"),
                    threads);
}

static const sim_method compute_methods[] = {
    SIM_METHOD("setBuffer:offset:atIndex:", set_buffer, 10, 0),
    SIM_METHOD("setBytes:length:atIndex:", set_bytes, 10, 0),
    SIM_METHOD("setComputePipelineState:", set_pipeline, 10, 0),
    SIM_METHOD("setThreadgroupMemoryLength:atIndex:", set_local, 10, 0),
    SIM_METHOD("dispatchThreadgroups:threadsPerThreadgroup:", dispatch, 10, 0),
    SIM_METHOD("dispatchThreadgroupsWithIndirectBuffer:indirectBufferOffset:threadsPerThreadgroup:",
               dispatch_indirect, 10, 0),
    {0}};
static const sim_class compute_class = {"MTLComputeCommandEncoder", sizeof(sim_encoder),
                                        compute_methods, encoder_methods, encoder_destroy};

void *sim_compute_encoder(sim_commands *commands) {
    return encoder_create(commands, &compute_class);
}

/* ---- MTLBlitCommandEncoder ---- */

static void require_short(uint64_t size) {
    SIM_REQUIRE(size <= UINT32_MAX, "a blit of 4 GiB or more, which Metal would leave unfinished");
}

static void blit_copy(sim_encoder *self, SEL cmd, void *from, uint64_t from_offset, void *to,
                      uint64_t to_offset, uint64_t size) {
    (void)cmd;
    SIM_REQUIRE(size && (from_offset | to_offset | size) % BLIT_UNIT == 0,
                "a blit copy's offsets and size must be multiples of %d, and the size not 0",
                BLIT_UNIT);
    require_short(size);
    SIM_REQUIRE(from != to || from_offset + size <= to_offset || to_offset + size <= from_offset,
                "a blit copy overlaps itself");
    sim_append(self->commands,
               (sim_command){.kind = SIM_COPY,
                             .from = use_range(self, from, from_offset, size, "copyFromBuffer:"),
                             .to = use_range(self, to, to_offset, size, "copyFromBuffer:"),
                             .size = size});
}

static void blit_fill(sim_encoder *self, SEL cmd, void *buffer, sim_range range, uint8_t value) {
    (void)cmd;
    SIM_REQUIRE(range.length && (range.location | range.length) % BLIT_UNIT == 0,
                "a blit fill's offset and length must be multiples of %d, and the length not 0",
                BLIT_UNIT);
    require_short(range.length);
    char *to = use_range(self, buffer, range.location, range.length, "fillBuffer:");
    sim_append(self->commands,
               (sim_command){.kind = SIM_FILL, .to = to, .size = range.length, .value = value});
}

static void blit_synchronize(void) {
    sim_violation("synchronizeResource: is for managed buffers, not shared ones");
}

static const sim_method blit_methods[] = {
    SIM_METHOD("copyFromBuffer:sourceOffset:toBuffer:destinationOffset:size:", blit_copy, 10, 0),
    SIM_METHOD("fillBuffer:range:value:", blit_fill, 10, 0),
    SIM_METHOD("synchronizeResource:", blit_synchronize, 10, 0),
    {0}};
static const sim_class blit_class = {"MTLBlitCommandEncoder", sizeof(sim_encoder), blit_methods,
                                     encoder_methods, encoder_destroy};

void *sim_blit_encoder(sim_commands *commands) {
    return encoder_create(commands, &blit_class);
}
