typedef struct {
    int a;
    float b;
} pair;

kernel void scalars(global void *unused, global float *reals, global long *integers, char c,
                    ushort us, int i, ulong ul, float f, half h, bfloat b, pair p, int2 v) {
    reals[0] = f;
    reals[1] = h;
    reals[2] = b;
    reals[3] = p.b;
    integers[0] = c;
    integers[1] = us;
    integers[2] = i;
    integers[3] = ul;
    integers[4] = p.a;
    integers[5] = v.y;
}

kernel void ids(global uint *out, uint width) {
    size_t x = get_global_id(0) - get_global_offset(0), y = get_global_id(1) - get_global_offset(1);
    out[y * width + x] = 1000 * get_global_id(1) + get_global_id(0);
}

kernel void reverse(global uint *data, local uint *scratch) {
    scratch[get_local_id(0)] = data[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    data[get_global_id(0)] = scratch[get_local_size(0) - 1 - get_local_id(0)];
}

kernel void measure(global uint *out, global const uint *tensor) {
    out[0] = quoin_len(tensor);
    out[1] = quoin_rank(tensor);
    for (uint axis = 0; axis < 2; axis++) {
        out[2 + axis] = quoin_shape(tensor, axis);
        out[4 + axis] = quoin_stride(tensor, axis);
    }
}

kernel void say(global const int *value) {
    printf("%d|%5u|%#x|%hhd|%ld|%.2f|%c|%s|100%%\n", *value, 7u, 255, (char)-3, -5000000000L, 1.5f,
           'q', "text");
}

kernel void divide(global int *data) {
    data[0] = data[1] / data[2];
    data[3] = data[4] / data[5] + data[1] % data[2];
}
