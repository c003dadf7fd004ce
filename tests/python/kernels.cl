kernel void saxpy(global float *y, global const float *x, float a) {
    size_t i = get_global_id(0);
    y[i] += a * x[i];
}

kernel void gather(global float *y, global const float *x, long index) {
    y[get_global_id(0)] = x[index];
}

/* Only a compiler that knows the two overlap reads b again. */
kernel void echo(global float *a, global float *b) {
    size_t i = get_global_id(0);
    float before = b[i];
    a[i] = before + 1;
    a[i] = b[i] * 10 + before;
}

kernel void double_strided(global float *y, global const float *x) {
    size_t column = get_global_id(0), row = get_global_id(1);
    y[row * quoin_stride(y, 0) + column * quoin_stride(y, 1)] =
        2 * x[row * quoin_stride(x, 0) + column * quoin_stride(x, 1)];
}

typedef struct {
    int count;
    float weight;
} pair;

kernel void values(global float *y, global const pair *pairs, global const float2 *complex,
                   global const uchar *flags, global const float8 *wide, global const int *absent,
                   pair p, float3 v, uint u, ulong big, local float *scratch) {
    scratch[0] = pairs[1].weight;
    barrier(CLK_LOCAL_MEM_FENCE);
    y[0] = scratch[0], y[1] = complex[0].y, y[2] = flags[1], y[3] = wide[0].s7, y[4] = !absent;
    y[5] = p.count * p.weight, y[6] = v.z, y[7] = u, y[8] = big >> 60;
}

kernel void exact(global ulong *y, global const pair *pairs, ulong2 v, ulong n) {
    y[0] = v.x, y[1] = v.y, y[2] = n, y[3] = pairs[2 * quoin_stride(pairs, 0)].count;
}

kernel void ids(global int *y) {
    y[(get_global_id(1) - get_global_offset(1)) * get_global_size(0) + get_global_id(0)] =
        100 * get_global_id(1) + 10 * get_group_id(0) + get_local_id(0);
}

/* Runs for as long as x[0] is 0. */
kernel void spin(global volatile float *x) {
    while (x[0] == 0)
        x[1] += 1;
}

kernel void say(int n) {
    printf("number %d\n", n);
}
