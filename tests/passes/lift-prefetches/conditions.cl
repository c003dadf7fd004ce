// The first prefetch takes no bytes unless `wanted` is set. The second needs a load, so it goes.
// target: cuda
kernel void k(global float *y, global const float *x, global const int *index, int wanted) {
    if (wanted)
        quoin_group_prefetch(x + get_group_id(0) * 64, 256);
    quoin_group_prefetch(x + index[0], 256);
    y[get_global_id(0)] = x[get_global_id(0)];
}
