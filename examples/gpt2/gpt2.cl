/* gpt2.cl: the example's own kernels. The host defines WIDTH, the model's, and GELU, in x. */
#include <quoin/random.cl>

/* A float at any address, as in a mapped file. */
typedef struct __attribute__((packed)) {
    float value;
} stored;

/* x = each token's embedding plus its position's, from position `first` on. */
kernel void embed(global float *x, const global int *tokens, const global stored *words,
                  const global stored *positions, uint first) {
    size_t row = get_global_id(0) / WIDTH, i = get_global_id(0) % WIDTH;
    x[row * WIDTH + i] = words[(size_t)tokens[first + row] * WIDTH + i].value +
                         positions[(first + row) * WIDTH + i].value;
}

/* With Gumbel's noise, the greatest logit is a sample of their softmax. */
kernel void add_noise(global float *logits, float temperature, ulong seed, ulong position) {
    float uniform = quoin_random_uniform(seed, position, get_global_id(0)).x;
    logits[get_global_id(0)] -= temperature * log(-log(fmax(uniform, FLT_MIN)));
}

#if defined __QUOIN_CUDA__ && WIDTH % 128 == 0
#define FOURS (WIDTH / 128) /* of a row, in each of 32 lanes */
#define EACH(i, n) _Pragma("unroll") for (uint i = 0; i < (n); i++)

float sum_of_row(float4 x) {
    return sub_group_reduce_add((x.x + x.y) + (x.z + x.w));
}

/* y = layer_norm(row) w + bias, and its GELU if asked. The columns of w run along memory, and a
 * sub-group takes two. It normalizes the row by itself while they load, which saves a launch. */
kernel __attribute__((reqd_work_group_size(128, 1, 1))) void
norm_linear(global float *y, const global float4 *row, const global float4 *gain,
            const global float4 *shift, const global float4 *w, const global float *bias,
            float epsilon, int activates) {
    uint lane = get_local_id(0) % 32, column = get_global_id(0) / 32 * 2;
    float4 weights[2][FOURS], v[FOURS], total = 0, squares = 0, sums[2] = {};
    EACH(i, FOURS) v[i] = row[i * 32 + lane];
    EACH(j, 2) EACH(i, FOURS) weights[j][i] = w[((size_t)(column + j) * FOURS + i) * 32 + lane];
    float x = bias[column + lane % 2];

    EACH(i, FOURS) total += v[i];
    float mean = sum_of_row(total) / WIDTH;
    EACH(i, FOURS) squares += (v[i] - mean) * (v[i] - mean);
    float scale = rsqrt(sum_of_row(squares) / WIDTH + epsilon);
    EACH(i, FOURS) {
        float4 normal = (v[i] - mean) * scale * gain[i * 32 + lane] + shift[i * 32 + lane];
        EACH(j, 2) sums[j] += normal * weights[j][i];
    }
    float first = sum_of_row(sums[0]), second = sum_of_row(sums[1]);
    x += lane % 2 ? second : first;
    if (lane < 2)
        y[column + lane] = activates ? GELU : x;
}
#endif
