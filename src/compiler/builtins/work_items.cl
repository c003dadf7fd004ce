/* work_items.cl: ids, sizes, barriers, fences and group copies. */

uint get_work_dim(void) { return __quoin_dimensions(); }

__for(F: local_id group_id)
size_t get_$F(uint axis) {
    return axis == 0 ? __quoin_$F(0) : axis == 1 ? __quoin_$F(1) : axis == 2 ? __quoin_$F(2) : 0u;
}

size_t get_global_offset(uint axis) {
    return axis == 0   ? __quoin_global_origin(0)
           : axis == 1 ? __quoin_global_origin(1)
           : axis == 2 ? __quoin_global_origin(2)
                       : 0ul;
}

size_t get_global_id(uint axis) {
    return axis == 0   ? __quoin_global_id(0) + __quoin_global_origin(0)
           : axis == 1 ? __quoin_global_id(1) + __quoin_global_origin(1)
           : axis == 2 ? __quoin_global_id(2) + __quoin_global_origin(2)
                       : 0ul;
}

size_t get_global_size(uint axis) {
    return axis == 0   ? __quoin_global_size(0)
           : axis == 1 ? __quoin_global_size(1)
           : axis == 2 ? __quoin_global_size(2)
                       : 1ul;
}

size_t get_local_size(uint axis) {
    return axis == 0   ? __quoin_group_size(0)
           : axis == 1 ? __quoin_group_size(1)
           : axis == 2 ? __quoin_group_size(2)
                       : 1u;
}

size_t get_num_groups(uint axis) {
    return axis == 0   ? __quoin_group_count(0)
           : axis == 1 ? __quoin_group_count(1)
           : axis == 2 ? __quoin_group_count(2)
                       : 1u;
}

uint __group_items(void) {
    return __quoin_group_size(0) * __quoin_group_size(1) * __quoin_group_size(2);
}

size_t get_local_linear_id(void) {
    uint row = __quoin_local_id(2) * __quoin_group_size(1) + __quoin_local_id(1);
    return row * __quoin_group_size(0) + __quoin_local_id(0);
}

size_t get_global_linear_id(void) {
    size_t row = __quoin_global_id(2) * __quoin_global_size(1) + __quoin_global_id(1);
    return row * __quoin_global_size(0) + __quoin_global_id(0);
}

__for(F: barrier work_group_barrier)
void $F(cl_mem_fence_flags flags) {
    if (flags & CLK_GLOBAL_MEM_FENCE)
        __quoin_barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    else
        __quoin_barrier(CLK_LOCAL_MEM_FENCE);
}

__for(F: mem_fence read_mem_fence write_mem_fence)
void $F(cl_mem_fence_flags flags) {
    if (flags & CLK_GLOBAL_MEM_FENCE)
        __quoin_fence(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    else
        __quoin_fence(CLK_LOCAL_MEM_FENCE);
}

/* A stride that is beyond any buffer becomes one whose multiples cannot wrap back into a buffer, for
 * as many elements as local memory can hold. */
size_t __safe_stride(size_t stride) {
    return stride + (1ul << 40) < 1ul << 41 ? stride : (1ul << 60) + (1ul << 40);
}

/* The group's work-items share a copy at once, so waiting for it is a barrier. */
__for(T: numbers, N: widths)
event_t async_work_group_strided_copy(local $T$N *to, const global $T$N *from, size_t count,
                                      size_t stride, event_t event) {
    for (size_t i = get_local_linear_id(); i < count; i += __group_items())
        to[i] = from[i * __safe_stride(stride)];
    return event;
}

__for(T: numbers, N: widths)
event_t async_work_group_strided_copy(global $T$N *to, const local $T$N *from, size_t count,
                                      size_t stride, event_t event) {
    for (size_t i = get_local_linear_id(); i < count; i += __group_items())
        to[i * __safe_stride(stride)] = from[i];
    return event;
}

__for(T: numbers, N: widths)
event_t async_work_group_copy(local $T$N *to, const global $T$N *from, size_t count,
                              event_t event) {
    return async_work_group_strided_copy(to, from, count, 1ul, event);
}

__for(T: numbers, N: widths)
event_t async_work_group_copy(global $T$N *to, const local $T$N *from, size_t count,
                              event_t event) {
    return async_work_group_strided_copy(to, from, count, 1ul, event);
}

void wait_group_events(int count, const private event_t *events) {
    __quoin_barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
}

/* A hint, which no target takes. */
__for(T: numbers, N: widths)
void prefetch(const global $T$N *p, size_t count) {}

/* Each work-item takes one row, of those that begin within the group's first 128 KiB. */
__yields
void quoin_group_prefetch(const global void *p, size_t bytes, size_t rows, size_t stride_bytes) {
    size_t row = get_local_linear_id(), taken = min(bytes, 1ul << 17);
    __quoin_prefetch((const global uchar *)p + row * stride_bytes,
                     (row < rows) & (row * taken < 1ul << 17) ? taken : 0ul);
}

__yields
void quoin_group_prefetch(const global void *p, size_t bytes) {
    quoin_group_prefetch(p, bytes, 1ul, 0ul);
}
