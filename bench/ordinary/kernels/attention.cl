// One query against a cache of keys and values, with a group for each head.
#define HEAD 64
#define MAX_LENGTH 1024

__kernel void attention(__global float *out, __global const float *query,
                        __global const float *keys, __global const float *values, int length) {
    __local float score[MAX_LENGTH];
    __local float partial[HEAD];
    int head = get_group_id(0), lid = get_local_id(0);
    __global const float *q = query + head * HEAD;
    __global const float *k = keys + (size_t)head * length * HEAD;
    __global const float *v = values + (size_t)head * length * HEAD;

    float top = -INFINITY;
    for (int t = lid; t < length; t += HEAD) {
        float sum = 0.0f;
        for (int d = 0; d < HEAD; d++)
            sum += q[d] * k[t * HEAD + d];
        score[t] = sum * 0.125f;
        top = fmax(top, score[t]);
    }
    partial[lid] = top;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = 0; i < HEAD; i++)
        top = fmax(top, partial[i]);
    for (int t = lid; t < length; t += HEAD)
        score[t] = exp(score[t] - top);
    barrier(CLK_LOCAL_MEM_FENCE);

    float total = 0.0f, sum = 0.0f;
    for (int t = 0; t < length; t++) {
        total += score[t];
        sum += score[t] * v[t * HEAD + lid];
    }
    out[head * HEAD + lid] = sum / total;
}
