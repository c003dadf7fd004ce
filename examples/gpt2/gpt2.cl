/* gpt2.cl: the example's own kernels. The host defines WIDTH, INNER, and GELU in terms of x. */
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

/* ---- One token on an NVIDIA GPU ----
 *
 * A matrix takes only microseconds to read, so each kernel prefetches its own while the one before
 * it runs. The columns of w run along memory. */
#if FUSED
#define FOURS (WIDTH / 128) /* of a row, in each of 32 lanes */
#define EACH(i, n) _Pragma("unroll") for (uint i = 0; i < (n); i++)

float sum_of_lanes(float4 x) {
    float sum = (x.x + x.y) + (x.z + x.w);
    EACH(bit, 5) sum += sub_group_shuffle_xor(sum, 1u << bit);
    return sum;
}

/* y = layer_norm(row) w + bias, and its GELU if asked. A sub-group takes two columns. It normalizes
 * the row by itself while they load, which saves a launch. */
kernel __attribute__((reqd_work_group_size(128, 1, 1))) void
norm_linear(global float *y, const global float4 *row, const global float4 *gain,
            const global float4 *shift, const global float4 *w, const global float *bias,
            float epsilon, int activates) {
    uint lane = get_local_id(0) % 32, left = get_group_id(0) * 8;
    uint column = left + get_local_id(0) / 32 * 2;
    quoin_group_prefetch(w + left * (WIDTH / 4), 8 * WIDTH * sizeof(float));
    float4 v[FOURS], weights[2][FOURS], gains[FOURS], shifts[FOURS];
    EACH(i, FOURS) v[i] = row[i * 32 + lane];
    EACH(j, 2) EACH(i, FOURS) weights[j][i] = w[((column + j) * FOURS + i) * 32 + lane];
    EACH(i, FOURS) gains[i] = gain[i * 32 + lane], shifts[i] = shift[i * 32 + lane];
    float x = bias[column + lane % 2];

    float4 total = 0, squares = 0, sums[2] = {};
    EACH(i, FOURS) total += v[i];
    float mean = sum_of_lanes(total) * (1.0f / WIDTH);
    EACH(i, FOURS) squares += (v[i] - mean) * (v[i] - mean);
    float scale = rsqrt(sum_of_lanes(squares) * (1.0f / WIDTH) + epsilon);
    EACH(i, FOURS) EACH(j, 2)
        sums[j] += ((v[i] - mean) * scale * gains[i] + shifts[i]) * weights[j][i];
    float first = sum_of_lanes(sums[0]), second = sum_of_lanes(sums[1]);
    x += lane % 2 ? second : first;
    if (lane < 2)
        y[column + lane] = activates ? GELU : x;
}

/* The next two do x += row w + bias. Each has 128 groups, about one for each multiprocessor, so a
 * group takes FOURS columns. Here the row has WIDTH elements, and a sub-group takes one column. */
kernel __attribute__((reqd_work_group_size(32 * FOURS, 1, 1))) void
mix_heads(global float *x, const global float4 *row, const global float4 *w,
          const global float *bias) {
    uint lane = get_local_id(0) % 32, left = get_group_id(0) * FOURS;
    uint column = left + get_local_id(0) / 32;
    quoin_group_prefetch(w + left * (WIDTH / 4), FOURS * WIDTH * sizeof(float));
    float4 sum = 0;
    EACH(i, FOURS) sum += row[i * 32 + lane] * w[(column * FOURS + i) * 32 + lane];
    float result = x[column] + bias[column] + sum_of_lanes(sum);
    if (lane == 0)
        x[column] = result;
}

/* The row has INNER elements. The whole group takes each column, and so reads the row only once. */
kernel __attribute__((reqd_work_group_size(256, 1, 1))) void
contract(global float *x, const global float4 *row, const global float4 *w,
         const global float *bias) {
    local float parts[8][FOURS];
    uint item = get_local_id(0), left = get_group_id(0) * FOURS, depth = INNER / 4;
    w += left * depth;
    quoin_group_prefetch(w, FOURS * INNER * sizeof(float));
    float4 sums[FOURS] = {};
    EACH(i, (depth + 255) / 256) if (i * 256 + item < depth)
        EACH(j, FOURS) sums[j] += row[i * 256 + item] * w[j * depth + i * 256 + item];
    float result = x[left + item % FOURS] + bias[left + item % FOURS];
    EACH(j, FOURS) {
        float sum = sum_of_lanes(sums[j]);
        if (item % 32 == 0)
            parts[item / 32][j] = sum;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item < FOURS) {
        EACH(part, 8) result += parts[part][item];
        x[left + item] = result;
    }
}
#endif
