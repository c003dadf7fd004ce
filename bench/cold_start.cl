/* GPT-2's forward pass, shaped for a GPU: float4 loads, unrolled loops, a sub-group to each row,
 * and reductions through local memory. A prompt goes through tiled products, and each later token
 * through matrix-vector products. A weight matrix has one row for each output. */
#define C 768
#define HEADS 12
#define HEAD 64
#define CONTEXT 1024
#define WARP 32
#define GROUP 256
#define WARPS (GROUP / WARP)

float sum4(float4 v) {
    return v.x + v.y + v.z + v.w;
}

float gelu(float x) {
    return 0.5f * x * (1.0f + tanh(0.7978845608f * (x + 0.044715f * x * x * x)));
}

float group_sum(float v, local float *parts) {
    v = sub_group_reduce_add(v);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_sub_group_local_id() == 0)
        parts[get_sub_group_id()] = v;
    barrier(CLK_LOCAL_MEM_FENCE);
    float total = 0;
#pragma unroll
    for (int i = 0; i < WARPS; i++)
        total += parts[i];
    return total;
}

float group_max(float v, local float *parts) {
    v = sub_group_reduce_max(v);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_sub_group_local_id() == 0)
        parts[get_sub_group_id()] = v;
    barrier(CLK_LOCAL_MEM_FENCE);
    float most = -INFINITY;
#pragma unroll
    for (int i = 0; i < WARPS; i++)
        most = fmax(most, parts[i]);
    return most;
}

/* ---- The prompt ---- */

kernel void embed(global float4 *x, global const int *tokens, global const float4 *words,
                  global const float4 *places, int start) {
    int c = get_global_id(0), t = get_global_id(1);
    x[t * (C / 4) + c] = words[tokens[t] * (C / 4) + c] + places[(start + t) * (C / 4) + c];
}

/* A sub-group keeps its row in registers. */
kernel void layer_norm(global float4 *y, global const float4 *x, global const float4 *gain,
                       global const float4 *bias, int rows) {
    int row = get_group_id(0) * WARPS + get_sub_group_id(), lane = get_sub_group_local_id();
    if (row >= rows)
        return;
    float4 v[C / 4 / WARP];
    float sum = 0, squares = 0;
#pragma unroll
    for (int i = 0; i < C / 4 / WARP; i++) {
        v[i] = x[row * (C / 4) + i * WARP + lane];
        sum += sum4(v[i]);
    }
    float mean = sub_group_reduce_add(sum) / C;
#pragma unroll
    for (int i = 0; i < C / 4 / WARP; i++) {
        v[i] -= mean;
        squares += dot(v[i], v[i]);
    }
    float scale = rsqrt(sub_group_reduce_add(squares) / C + 1e-5f);
#pragma unroll
    for (int i = 0; i < C / 4 / WARP; i++) {
        int c = i * WARP + lane;
        y[row * (C / 4) + c] = v[i] * scale * gain[c] + bias[c];
    }
}

/* A group of 16 by 16 makes a tile of 64 by 64, and each work-item 4 by 4 of that. */
#define TILE 64
#define DEPTH 16
#define MATMUL(name, finish)                                                                      \
    kernel void name(global float *y, global const float *x, global const float *w,               \
                     global const float *bias, int rows, int inputs, int outputs) {               \
        local float xs[DEPTH][TILE + 4], ws[DEPTH][TILE + 4];                                     \
        int tx = get_local_id(0), ty = get_local_id(1), id = ty * 16 + tx;                        \
        int row0 = get_group_id(1) * TILE, column0 = get_group_id(0) * TILE;                      \
        int r = id / 4, k4 = id % 4 * 4;                                                          \
        float sums[4][4] = {{0}};                                                                 \
        for (int k0 = 0; k0 < inputs; k0 += DEPTH) {                                              \
            float4 a = row0 + r < rows ? vload4(0, x + (row0 + r) * inputs + k0 + k4) : 0;        \
            float4 b = vload4(0, w + (column0 + r) * inputs + k0 + k4);                           \
            xs[k4][r] = a.x, xs[k4 + 1][r] = a.y, xs[k4 + 2][r] = a.z, xs[k4 + 3][r] = a.w;       \
            ws[k4][r] = b.x, ws[k4 + 1][r] = b.y, ws[k4 + 2][r] = b.z, ws[k4 + 3][r] = b.w;       \
            barrier(CLK_LOCAL_MEM_FENCE);                                                         \
            _Pragma("unroll") for (int k = 0; k < DEPTH; k++) {                                   \
                float4 p = vload4(ty, xs[k]), q = vload4(tx, ws[k]);                              \
                float left[4] = {p.x, p.y, p.z, p.w}, right[4] = {q.x, q.y, q.z, q.w};            \
                _Pragma("unroll") for (int i = 0; i < 4; i++)                                     \
                    _Pragma("unroll") for (int j = 0; j < 4; j++)                                 \
                        sums[i][j] = fma(left[i], right[j], sums[i][j]);                          \
            }                                                                                     \
            barrier(CLK_LOCAL_MEM_FENCE);                                                         \
        }                                                                                         \
        _Pragma("unroll") for (int i = 0; i < 4; i++) {                                           \
            int row = row0 + ty * 4 + i;                                                          \
            if (row >= rows)                                                                      \
                continue;                                                                         \
            _Pragma("unroll") for (int j = 0; j < 4; j++) {                                       \
                int column = column0 + tx * 4 + j;                                                \
                float v = sums[i][j] + bias[column];                                              \
                global float *out = y + row * outputs + column;                                   \
                *out = finish;                                                                    \
            }                                                                                     \
        }                                                                                         \
    }
MATMUL(matmul, v)
MATMUL(matmul_gelu, gelu(v))
MATMUL(matmul_add, *out + v)

kernel void store_cache(global float4 *keys, global float4 *values, global const float4 *qkv,
                        int start) {
    int c = get_global_id(0), t = get_global_id(1);
    int to = (c / (HEAD / 4) * CONTEXT + start + t) * (HEAD / 4) + c % (HEAD / 4);
    keys[to] = qkv[t * (3 * C / 4) + C / 4 + c];
    values[to] = qkv[t * (3 * C / 4) + 2 * C / 4 + c];
}

/* A work-item has one query, and keeps a running softmax over the keys before it. */
kernel void attend_prompt(global float4 *y, global const float4 *qkv, global const float4 *keys,
                          global const float4 *values, int rows) {
    int t = get_global_id(0), head = get_global_id(1);
    if (t >= rows)
        return;
    float4 q[HEAD / 4], sums[HEAD / 4];
#pragma unroll
    for (int i = 0; i < HEAD / 4; i++) {
        q[i] = qkv[t * (3 * C / 4) + head * (HEAD / 4) + i] * 0.125f;
        sums[i] = 0;
    }
    float most = -INFINITY, total = 0;
    for (int s = 0; s <= t; s++) {
        int at = (head * CONTEXT + s) * (HEAD / 4);
        float score = 0;
#pragma unroll
        for (int i = 0; i < HEAD / 4; i++)
            score += dot(q[i], keys[at + i]);
        float higher = fmax(most, score), fade = exp(most - higher), p = exp(score - higher);
        total = total * fade + p;
        most = higher;
#pragma unroll
        for (int i = 0; i < HEAD / 4; i++)
            sums[i] = sums[i] * fade + p * values[at + i];
    }
#pragma unroll
    for (int i = 0; i < HEAD / 4; i++)
        y[t * (C / 4) + head * (HEAD / 4) + i] = sums[i] / total;
}

/* ---- One token ---- */

kernel void norm_token(global float *y, global const float *x, global const float *gain,
                       global const float *bias) {
    local float parts[WARPS];
    int id = get_local_id(0);
    float v[C / GROUP], sum = 0, squares = 0;
#pragma unroll
    for (int i = 0; i < C / GROUP; i++)
        sum += v[i] = x[i * GROUP + id];
    float mean = group_sum(sum, parts) / C;
#pragma unroll
    for (int i = 0; i < C / GROUP; i++)
        squares += (v[i] - mean) * (v[i] - mean);
    float scale = rsqrt(group_sum(squares, parts) / C + 1e-5f);
#pragma unroll
    for (int i = 0; i < C / GROUP; i++)
        y[i * GROUP + id] = (v[i] - mean) * scale * gain[i * GROUP + id] + bias[i * GROUP + id];
}

/* Every lane of the sub-group gets the product of one row with x. */
float row_product(global const float4 *row, global const float4 *x, const int inputs) {
    int lane = get_sub_group_local_id();
    float4 sums = 0;
#pragma unroll
    for (int i = 0; i < inputs / 4 / WARP; i++)
        sums = fma(row[i * WARP + lane], x[i * WARP + lane], sums);
    return sub_group_reduce_add(sum4(sums));
}

#define MATVEC(name, inputs, finish)                                                              \
    kernel void name(global float *y, global const float4 *x, global const float4 *w,             \
                     global const float *bias, int outputs) {                                     \
        int row = get_group_id(0) * WARPS + get_sub_group_id();                                   \
        if (row >= outputs)                                                                       \
            return;                                                                               \
        float v = row_product(w + row * (inputs / 4), x, inputs) + bias[row];                     \
        if (get_sub_group_local_id() == 0)                                                        \
            y[row] = finish;                                                                      \
    }
MATVEC(project, C, y[row] + v)
MATVEC(expand, C, gelu(v))
MATVEC(contract, 4 * C, y[row] + v)

/* The layer norm, the three projections and the cache's new entry, in one launch. */
kernel void norm_qkv(global float *q, global float *keys, global float *values,
                     global const float4 *x, global const float4 *gain, global const float4 *shift,
                     global const float4 *w, global const float *bias, int position) {
    local float4 normal[C / 4];
    local float parts[WARPS];
    int id = get_local_id(0), lane = get_sub_group_local_id();
    float4 v = id < C / 4 ? x[id] : 0;
    float mean = group_sum(sum4(v), parts) / C;
    v = id < C / 4 ? v - mean : 0;
    float scale = rsqrt(group_sum(dot(v, v), parts) / C + 1e-5f);
    if (id < C / 4)
        normal[id] = v * scale * gain[id] + shift[id];
    barrier(CLK_LOCAL_MEM_FENCE);
    int row = get_group_id(0) * WARPS + get_sub_group_id();
    float sum = 0;
#pragma unroll
    for (int i = 0; i < C / 4 / WARP; i++)
        sum += dot(w[row * (C / 4) + i * WARP + lane], normal[i * WARP + lane]);
    sum = sub_group_reduce_add(sum) + bias[row];
    if (lane)
        return;
    int c = row % C, at = (c / HEAD * CONTEXT + position) * HEAD + c % HEAD;
    if (row < C)
        q[c] = sum;
    else if (row < 2 * C)
        keys[at] = sum;
    else
        values[at] = sum;
}

/* A group has one head. Its work-items share out the keys, and then the values. */
kernel void attend_token(global float4 *y, global const float4 *q, global const float4 *keys,
                         global const float4 *values, int length) {
    local float scores[CONTEXT], parts[WARPS];
    local float4 query[HEAD / 4], partial[GROUP];
    int id = get_local_id(0), head = get_group_id(0);
    if (id < HEAD / 4)
        query[id] = q[head * (HEAD / 4) + id] * 0.125f;
    barrier(CLK_LOCAL_MEM_FENCE);
    float most = -INFINITY, total = 0;
    for (int s = id; s < length; s += GROUP) {
        global const float4 *key = keys + (head * CONTEXT + s) * (HEAD / 4);
        float score = 0;
#pragma unroll
        for (int i = 0; i < HEAD / 4; i++)
            score += dot(query[i], key[i]);
        scores[s] = score;
        most = fmax(most, score);
    }
    most = group_max(most, parts);
    for (int s = id; s < length; s += GROUP)
        total += scores[s] = exp(scores[s] - most);
    total = group_sum(total, parts);
    int c = id % (HEAD / 4), slices = GROUP / (HEAD / 4);
    float4 sum = 0;
#pragma unroll 4
    for (int s = id / (HEAD / 4); s < length; s += slices)
        sum += scores[s] * values[(head * CONTEXT + s) * (HEAD / 4) + c];
    partial[id] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (id < HEAD / 4) {
#pragma unroll
        for (int i = 1; i < GROUP / (HEAD / 4); i++)
            sum += partial[i * (HEAD / 4) + id];
        y[head * (HEAD / 4) + id] = sum / total;
    }
}

/* ---- The next token ---- */

kernel void to_half(global half *y, global const float4 *x) {
    vstore_half4(x[get_global_id(0)], get_global_id(0), y);
}

/* A sub-group takes four rows of half weights at once, and so loads x a quarter as often. */
kernel void logits(global float *y, global const float4 *x, global const half *w, int words) {
    int row = (get_group_id(0) * WARPS + get_sub_group_id()) * 4, lane = get_sub_group_local_id();
    float sums[4] = {0};
#pragma unroll
    for (int i = 0; i < C / 4 / WARP; i++) {
        float4 v = x[i * WARP + lane];
#pragma unroll
        for (int r = 0; r < 4; r++)
            sums[r] += dot(v, vload_half4(min(row + r, words - 1) * (C / 4) + i * WARP + lane, w));
    }
#pragma unroll
    for (int r = 0; r < 4; r++) {
        float sum = sub_group_reduce_add(sums[r]);
        if (lane == 0 && row + r < words)
            y[row + r] = sum;
    }
}

kernel void softmax(global float4 *y, global const float4 *x, int words) {
    local float parts[WARPS];
    int id = get_local_id(0);
    float4 most = -INFINITY, total = 0;
#pragma unroll 4
    for (int i = id; i < words / 4; i += GROUP)
        most = fmax(most, x[i]);
    float top = group_max(fmax(fmax(most.x, most.y), fmax(most.z, most.w)), parts);
    for (int i = id; i < words / 4; i += GROUP)
        total += y[i] = exp(x[i] - top);
    float scale = 1 / group_sum(sum4(total), parts);
    for (int i = id; i < words / 4; i += GROUP)
        y[i] *= scale;
}

kernel void argmax(global int *token, global const float *x, int words) {
    local float best[GROUP];
    local int where[GROUP];
    int id = get_local_id(0), at = 0;
    float most = -INFINITY;
    for (int i = id; i < words; i += GROUP)
        if (x[i] > most)
            most = x[i], at = i;
    best[id] = most, where[id] = at;
    barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
    for (int step = GROUP / 2; step > 0; step /= 2) {
        if (id < step && best[id + step] > best[id])
            best[id] = best[id + step], where[id] = where[id + step];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (id == 0)
        *token = where[0];
}

/* Draws a token: each work-item sums a run of the probabilities, and the group scans those sums. */
kernel void sample(global int *token, global const float4 *p, int words, float coin) {
    local float parts[WARPS];
    int id = get_local_id(0), run = (words / 4 + GROUP - 1) / GROUP;
    int first = id * run, end = min(first + run, words / 4);
    float own = 0;
    for (int i = first; i < end; i++)
        own += sum4(p[i]);
    float before = sub_group_scan_exclusive_add(own);
    if (get_sub_group_local_id() == WARP - 1)
        parts[get_sub_group_id()] = before + own;
    barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
    for (uint i = 0; i < WARPS; i++)
        before += i < get_sub_group_id() ? parts[i] : 0;
    for (int i = first; i < end && before <= coin; i++) {
        float4 v = p[i];
        float each[4] = {v.x, v.y, v.z, v.w};
#pragma unroll
        for (int j = 0; j < 4; j++) {
            if (before <= coin && coin < before + each[j])
                *token = 4 * i + j;
            before += each[j];
        }
    }
}
