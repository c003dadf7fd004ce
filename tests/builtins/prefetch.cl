/* Kernels that prefetch. Each adds 1 to x, into y. */

#define ADD_ONE y[get_global_id(0)] = x[get_global_id(0)] + 1

kernel void any_range(global int *y, const global int *x, long offset, ulong bytes, ulong rows,
                      ulong stride) {
    quoin_group_prefetch((const global char *)x + offset, bytes, rows, stride);
    ADD_ONE;
}

kernel void only_prefetched(global int *y, const global int *x, const global int *other) {
    quoin_group_prefetch(other, 1024);
    quoin_group_prefetch(y + get_group_id(0), 4);
    ADD_ONE;
}

void ask_for(const global int *p, uint count) {
    for (uint i = 0; i < count; i++)
        quoin_group_prefetch(p + 64 * i, 256);
}

kernel void anywhere(global int *y, const global int *x, uint count) {
    ask_for(x, count);
    ask_for(x, 2);
    quoin_group_prefetch(x + x[0], 64);
    quoin_group_prefetch(count % 2 ? x : y, 64);
    quoin_group_prefetch((const global int *)(size_t)count, 64);
    quoin_group_prefetch((const global int *)0, 64);
    if (count > 1)
        quoin_group_prefetch(x, count / (count - 2));
    else if (x[1])
        quoin_group_prefetch(x, 64);
    ADD_ONE;
    quoin_group_prefetch(x, 64);
}
