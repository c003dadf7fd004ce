/* buffer_commands.c: the calls that read, write, copy, fill and map buffers. */
#include "transfer.h"

static cl_int read_or_write(enqueue_call call, transfer_kind kind, cl_mem buffer, rect area,
                            const void *host, rect at_host) {
    cl_int status = buffer_locate(&call, buffer, &area);
    return status ? status : enqueue_host_transfer(&call, kind, buffer, area, host, at_host);
}

cl_int clEnqueueReadBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, size_t offset,
                           size_t size, void *host, cl_uint wait_count, const cl_event *waits,
                           cl_event *event) {
    enqueue_call call = {queue, CL_COMMAND_READ_BUFFER, wait_count, waits, event, blocking};
    return read_or_write(call, READ, buffer, rect_of_range(offset, size), host,
                         rect_of_range(0, size));
}

cl_int clEnqueueWriteBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, size_t offset,
                            size_t size, const void *host, cl_uint wait_count,
                            const cl_event *waits, cl_event *event) {
    enqueue_call call = {queue, CL_COMMAND_WRITE_BUFFER, wait_count, waits, event, blocking};
    return read_or_write(call, WRITE, buffer, rect_of_range(offset, size), host,
                         rect_of_range(0, size));
}

cl_int clEnqueueReadBufferRect(cl_command_queue queue, cl_mem buffer, cl_bool blocking,
                               const size_t *origin, const size_t *host_origin,
                               const size_t *region, size_t row_pitch, size_t slice_pitch,
                               size_t host_row_pitch, size_t host_slice_pitch, void *host,
                               cl_uint wait_count, const cl_event *waits, cl_event *event) {
    enqueue_call call = {queue, CL_COMMAND_READ_BUFFER_RECT, wait_count, waits, event, blocking};
    return read_or_write(call, READ, buffer, rect_of_region(origin, region, row_pitch, slice_pitch),
                         host,
                         rect_of_region(host_origin, region, host_row_pitch, host_slice_pitch));
}

cl_int clEnqueueWriteBufferRect(cl_command_queue queue, cl_mem buffer, cl_bool blocking,
                                const size_t *origin, const size_t *host_origin,
                                const size_t *region, size_t row_pitch, size_t slice_pitch,
                                size_t host_row_pitch, size_t host_slice_pitch, const void *host,
                                cl_uint wait_count, const cl_event *waits, cl_event *event) {
    enqueue_call call = {queue, CL_COMMAND_WRITE_BUFFER_RECT, wait_count, waits, event, blocking};
    return read_or_write(call, WRITE, buffer,
                         rect_of_region(origin, region, row_pitch, slice_pitch), host,
                         rect_of_region(host_origin, region, host_row_pitch, host_slice_pitch));
}

static cl_int copy(enqueue_call call, cl_mem from, rect from_area, cl_mem to, rect to_area) {
    cl_int status = buffer_locate(&call, from, &from_area);
    if (status || (status = buffer_locate(&call, to, &to_area)))
        return status;
    if (from == to && from_area.strides[0] != to_area.strides[0] &&
        from_area.strides[1] != to_area.strides[1])
        return CL_INVALID_VALUE;
    return enqueue_copy(&call, from, from_area, to, to_area);
}

cl_int clEnqueueCopyBuffer(cl_command_queue queue, cl_mem from, cl_mem to, size_t from_offset,
                           size_t to_offset, size_t size, cl_uint wait_count, const cl_event *waits,
                           cl_event *event) {
    enqueue_call call = {queue, CL_COMMAND_COPY_BUFFER, wait_count, waits, event, false};
    return copy(call, from, rect_of_range(from_offset, size), to, rect_of_range(to_offset, size));
}

cl_int clEnqueueCopyBufferRect(cl_command_queue queue, cl_mem from, cl_mem to,
                               const size_t *from_origin, const size_t *to_origin,
                               const size_t *region, size_t from_row_pitch, size_t from_slice_pitch,
                               size_t to_row_pitch, size_t to_slice_pitch, cl_uint wait_count,
                               const cl_event *waits, cl_event *event) {
    enqueue_call call = {queue, CL_COMMAND_COPY_BUFFER_RECT, wait_count, waits, event, false};
    return copy(call, from, rect_of_region(from_origin, region, from_row_pitch, from_slice_pitch),
                to, rect_of_region(to_origin, region, to_row_pitch, to_slice_pitch));
}

cl_int clEnqueueFillBuffer(cl_command_queue queue, cl_mem buffer, const void *pattern,
                           size_t pattern_size, size_t offset, size_t size, cl_uint wait_count,
                           const cl_event *waits, cl_event *event) {
    enqueue_call call = {queue, CL_COMMAND_FILL_BUFFER, wait_count, waits, event, false};
    /* A fill of no bytes may lie anywhere up to the end, as the range before it does. */
    rect area = size ? rect_of_range(offset, size) : rect_of_range(0, offset ? offset : 1);
    cl_int status = buffer_locate(&call, buffer, &area);
    if (status)
        return status;
    if (!pattern || !pattern_size || pattern_size > MAX_PATTERN_BYTES ||
        (pattern_size & (pattern_size - 1)) || offset % pattern_size || size % pattern_size)
        return CL_INVALID_VALUE;
    return size ? enqueue_fill(&call, buffer, area, pattern, pattern_size)
                : enqueue(&call, calloc(1, sizeof(command)));
}

void *clEnqueueMapBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking,
                         cl_map_flags flags, size_t offset, size_t size, cl_uint wait_count,
                         const cl_event *waits, cl_event *event, cl_int *result) {
    enqueue_call call = {queue, CL_COMMAND_MAP_BUFFER, wait_count, waits, event, blocking};
    rect area = rect_of_range(offset, size);
    cl_int status = buffer_locate(&call, buffer, &area);
    return status ? created(NULL, status, result)
                  : enqueue_map(&call, buffer, flags, area, rect_of_range(offset, size), result);
}
