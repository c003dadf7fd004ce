/* image_commands.c: the calls that read, write, copy, fill and map images. */
#include "image.h"
#include "transfer.h"

/* Checks the call, the image and the region, and gives the region's area in the image's root. */
static cl_int image_locate(const enqueue_call *call, cl_mem image, const size_t *origin,
                           const size_t *region, rect *area) {
    cl_int status = memory_check(call, image);
    if (status || !is_image(image))
        return status ? status : CL_INVALID_MEM_OBJECT;
    if (!origin || !region)
        return CL_INVALID_VALUE;
    const size_t *extents = image->image.extents;
    for (size_t axis = 0; axis < 3; axis++)
        if (!region[axis] || origin[axis] > extents[axis] ||
            region[axis] > extents[axis] - origin[axis])
            return CL_INVALID_VALUE;
    size_t row_bytes = extents[0] * image->image.pixel_size;
    *area = image_rect(image, origin, region, row_bytes, row_bytes * image->image.layout.height);
    area->offset += image->origin;
    return CL_SUCCESS;
}

static cl_int read_or_write(enqueue_call call, transfer_kind kind, cl_mem image,
                            const size_t *origin, const size_t *region, size_t row_pitch,
                            size_t slice_pitch, const void *host) {
    rect area;
    cl_int status = image_locate(&call, image, origin, region, &area);
    if (status)
        return status;
    rect at_host = image_rect(image, (size_t[3]){0}, region, row_pitch, slice_pitch);
    return enqueue_host_transfer(&call, kind, image, area, host, at_host);
}

cl_int clEnqueueReadImage(cl_command_queue queue, cl_mem image, cl_bool blocking,
                          const size_t *origin, const size_t *region, size_t row_pitch,
                          size_t slice_pitch, void *host, cl_uint wait_count, const cl_event *waits,
                          cl_event *event) {
    enqueue_call call = {queue, CL_COMMAND_READ_IMAGE, wait_count, waits, event, blocking};
    return read_or_write(call, READ, image, origin, region, row_pitch, slice_pitch, host);
}

cl_int clEnqueueWriteImage(cl_command_queue queue, cl_mem image, cl_bool blocking,
                           const size_t *origin, const size_t *region, size_t row_pitch,
                           size_t slice_pitch, const void *host, cl_uint wait_count,
                           const cl_event *waits, cl_event *event) {
    enqueue_call call = {queue, CL_COMMAND_WRITE_IMAGE, wait_count, waits, event, blocking};
    return read_or_write(call, WRITE, image, origin, region, row_pitch, slice_pitch, host);
}

cl_int clEnqueueCopyImage(cl_command_queue queue, cl_mem from, cl_mem to, const size_t *from_origin,
                          const size_t *to_origin, const size_t *region, cl_uint wait_count,
                          const cl_event *waits, cl_event *event) {
    enqueue_call call = {queue, CL_COMMAND_COPY_IMAGE, wait_count, waits, event, false};
    rect from_area, to_area;
    cl_int status = image_locate(&call, from, from_origin, region, &from_area);
    if (status || (status = image_locate(&call, to, to_origin, region, &to_area)))
        return status;
    if (from->image.layout.order != to->image.layout.order ||
        from->image.layout.type != to->image.layout.type)
        return CL_IMAGE_FORMAT_MISMATCH;
    return enqueue_copy(&call, from, from_area, to, to_area);
}

static cl_int copy_with_buffer(enqueue_call call, cl_mem image, const size_t *origin,
                               const size_t *region, cl_mem buffer, size_t offset) {
    rect in_image;
    cl_int status = image_locate(&call, image, origin, region, &in_image);
    if (status)
        return status;
    rect in_buffer = rect_packed(&in_image, offset);
    if ((status = buffer_locate(&call, buffer, &in_buffer)))
        return status;
    if (image->parent == buffer)
        return CL_INVALID_MEM_OBJECT;
    return call.type == CL_COMMAND_COPY_IMAGE_TO_BUFFER
               ? enqueue_copy(&call, image, in_image, buffer, in_buffer)
               : enqueue_copy(&call, buffer, in_buffer, image, in_image);
}

cl_int clEnqueueCopyImageToBuffer(cl_command_queue queue, cl_mem image, cl_mem buffer,
                                  const size_t *origin, const size_t *region, size_t offset,
                                  cl_uint wait_count, const cl_event *waits, cl_event *event) {
    enqueue_call call = {queue, CL_COMMAND_COPY_IMAGE_TO_BUFFER, wait_count, waits, event, false};
    return copy_with_buffer(call, image, origin, region, buffer, offset);
}

cl_int clEnqueueCopyBufferToImage(cl_command_queue queue, cl_mem buffer, cl_mem image,
                                  size_t offset, const size_t *origin, const size_t *region,
                                  cl_uint wait_count, const cl_event *waits, cl_event *event) {
    enqueue_call call = {queue, CL_COMMAND_COPY_BUFFER_TO_IMAGE, wait_count, waits, event, false};
    return copy_with_buffer(call, image, origin, region, buffer, offset);
}

cl_int clEnqueueFillImage(cl_command_queue queue, cl_mem image, const void *color,
                          const size_t *origin, const size_t *region, cl_uint wait_count,
                          const cl_event *waits, cl_event *event) {
    enqueue_call call = {queue, CL_COMMAND_FILL_IMAGE, wait_count, waits, event, false};
    rect area;
    cl_int status = image_locate(&call, image, origin, region, &area);
    if (status || !color)
        return status ? status : CL_INVALID_VALUE;
    char pixel[MAX_PIXEL_BYTES];
    format_pack(&image->image.layout, color, pixel);
    return enqueue_fill(&call, image, area, pixel, image->image.pixel_size);
}

void *clEnqueueMapImage(cl_command_queue queue, cl_mem image, cl_bool blocking, cl_map_flags flags,
                        const size_t *origin, const size_t *region, size_t *row_pitch,
                        size_t *slice_pitch, cl_uint wait_count, const cl_event *waits,
                        cl_event *event, cl_int *result) {
    enqueue_call call = {queue, CL_COMMAND_MAP_IMAGE, wait_count, waits, event, blocking};
    rect area;
    cl_int status = image_locate(&call, image, origin, region, &area);
    if (!status && (!row_pitch || (!slice_pitch && image_has_slices(image))))
        status = CL_INVALID_VALUE;
    if (status)
        return created(NULL, status, result);

    const image_fields *fields = &image->image;
    size_t row = image->host ? fields->row_pitch : fields->extents[0] * fields->pixel_size;
    size_t slice = image->host ? fields->slice_pitch : row * fields->layout.height;
    *row_pitch = row;
    if (slice_pitch)
        *slice_pitch = image_has_slices(image) ? slice : 0;
    return enqueue_map(&call, image, flags, area, image_rect(image, origin, region, row, slice),
                       result);
}
