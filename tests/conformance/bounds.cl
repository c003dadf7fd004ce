/* Out-of-bounds accesses. The tests name lines of this file. */

kernel void shifted_copy(global int *out, global const int *in, long read_shift, long write_shift) {
    long i = get_global_id(0);
    int value = in[i + read_shift];
    out[i + write_shift] = value + 1;
}

kernel void arrays(global int *out, global const int *indices) {
    local int shared[8];
    int own[4] = {10, 20, 30, 40};
    int i = get_local_id(0);
    shared[i] = i + 1;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[i] = own[indices[i]];
    out[i] += shared[indices[8 + i]];
    assert(indices[16 + i] == 0);
}

kernel void guarded(global int *out, global const int *in, int n) {
    int i = get_global_id(0);
    if (i < n)
        out[i] = (i > 0 ? in[i - 1] : 0) + (i + 1 < n && in[i + 1] > 0);
}

kernel void gather_tensor(global int *out, global const int *in) {
    size_t x = get_global_id(0), y = get_global_id(1);
    out[y * quoin_shape(in, 1) + x] =
        in[y * quoin_stride(in, 0) + x * quoin_stride(in, 1)] + 1000 * quoin_rank(in) +
        10000 * quoin_len(out);
}

constant int table[2] = {1, 2};

/* Each form writes 7 to an int, through a pointer that may not lead there. */
kernel void detours(global int *first, global int *second, global uchar *bytes, int form, int at) {
    int own[2] = {0};
    global int *both[2] = {first, second};
    if (form < 2)
        both[form][at] = 7;
    else if (form == 2)
        ((global int *)(size_t)table)[at] = 7;
    else if (form == 3)
        atomic_xchg((global int *)(size_t)own + at, 7);
    else if (form == 4)
        *(global int *)(bytes + at) = 7;
    else if (form == 5)
        ((global int *)(bytes + at))[get_global_id(0)] = 7;
    else
        atomic_xchg((global int *)(bytes + at), 7);
}
