// Kernels that check the simulator itself. See test_language.c.
#include <metal_stdlib>
using namespace metal;

#define CHECK(condition) \
    if (!(condition) && out[i] == -1) out[i] = __LINE__

struct Pair { int local; float global; };
constant int primes[] = {2, 3, 5, 7};

kernel void numbers(device int *out, device float *memory, uint i [[thread_position_in_grid]]) {
    out[i] = -1;
    float zero = memory[0];
    CHECK(float4(int4(1, 2, 3, 4)).w == 4.0f && float4(float2(1, 2), 3, 4).y == 2.0f);
    CHECK(sizeof(float3) == 16 && sizeof(packed_float3) == 12 && alignof(packed_float4) == 4);
    CHECK(all(select(int2(1, 2), int2(3, 4), float2(0, 1) > 0.5f) == int2(1, 4)));
    CHECK(clamp(float3(-1, 0.5f, 9), 0.0f, 1.0f).z == 1.0f);
    CHECK(dot(float2(3, 4), float2(1, 2)) == 11);
    CHECK(addsat((uchar)200, (uchar)100) == 255 && subsat((short)-30000, (short)9000) == -32768);
    CHECK(madsat(-65536, 65536, 1) == -0x7fffffff - 1 && mulhi(-1L, 5L) == -1);
    CHECK(rhadd(-3, 0) == -1);
    CHECK(clz((ushort)1) == 15 && ctz(0u) == 32 && rotate((uchar)0x81, (uchar)1) == 3);
    CHECK(as_type<ushort>(half(1.5f)) == 0x3e00 && as_type<uint2>(1UL << 32).y == 1);
    CHECK(as_type<ushort>(bfloat(1.00390625f)) == 0x3f80 && bfloat(3.0f) * 2 == 6.0f);
    CHECK(precise::tanh(100 + zero) == 1.0f && isnan(fast::tanh(100 + zero)));
    CHECK(sinpi(3.0f) == 0 && cospi(1.0f) == -1 && fract(-1e-9f) < 1 && exp10(2 + zero) == 100);
    CHECK((FLT_MIN + zero) * 0.5f == 0); // denormals flush

    // Safe math still fuses within one statement.
    float a = 1 + FLT_EPSILON + zero, product = a * a;
    CHECK(a * a - product == FLT_EPSILON * FLT_EPSILON);

    ((device packed_float3 *)memory)[1] = float3(1, 2, 3);
    ((device Pair *)memory)[4] = Pair{primes[3], memory[5]};
    Pair pair = ((device Pair *)memory)[4];
    CHECK(pair.local == 7 && pair.global == 3);
    CHECK(float3(((device packed_float3 *)memory)[1]).y == 2);
}

kernel void sharing(device int *out, device atomic_float *total,
                    uint i [[thread_index_in_threadgroup]], uint n [[threads_per_threadgroup]]) {
    threadgroup uint values[1000], first;
    threadgroup atomic_int least;
    out[i] = -1;
    CHECK(values[i] != 0); // not cleared
    values[i] = i;
    if (i == 999) {
        first = 5;
        atomic_store_explicit(&least, 0, memory_order_relaxed);
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);
    CHECK(values[n - 1 - i] == 999 - i && first == 5);
    atomic_fetch_min_explicit(&least, -int(i), memory_order_relaxed);
    atomic_fetch_add_explicit(total, 0.5f, memory_order_relaxed);
    threadgroup_barrier(mem_flags::mem_threadgroup | mem_flags::mem_device);
    CHECK(atomic_load_explicit(&least, memory_order_relaxed) == -999);
    CHECK(atomic_load_explicit(total, memory_order_relaxed) == 500);
}

static uint active() { return simd_sum(1u); }

kernel void lanes(device int *out, uint i [[thread_position_in_grid]],
                  uint lane [[thread_index_in_simdgroup]]) {
    out[i] = -1;
    uint width = i < 32 ? 32 : 8;
    CHECK(active() == width && simd_prefix_exclusive_sum(2) == 2 * lane);
    CHECK(simd_shuffle_xor(i, 1) == (i ^ 1) && simd_shuffle_up(i, 2) == (lane < 2 ? i : i - 2));
    CHECK(simd_max(float2(lane, -1.0f * lane)).x == width - 1 && simd_is_first() == (lane == 0));
    if (lane % 4 == 1) {
        CHECK(active() == width / 4 && simd_broadcast_first(lane) == 1);
        CHECK((uint)(simd_vote::vote_t)simd_ballot(lane < 8) == 0x22);
    } else {
        CHECK(active() == width - width / 4);
    }
    // Lanes that skip the branch wait for the others before the next pass.
    for (uint pass = 0; pass < 3; pass++) {
        CHECK(active() == width);
        if (lane > pass)
            continue;
        CHECK(active() == pass + 1);
    }
    uint left = lane;
    do {
        CHECK(active() == width - (lane - left));
    } while (left-- > 0);
    CHECK(simd_all(true) && !simd_any(false) && active() == width);
}

kernel void matrices(device int *out, device float *result, uint i [[thread_position_in_grid]]) {
    threadgroup half inputs[8 * 16];
    out[i] = -1;
    for (uint k = i; k < 8 * 16; k += 32)
        inputs[k] = k % 11;
    simdgroup_barrier(mem_flags::mem_threadgroup);
    simdgroup_half8x8 a, b;
    simdgroup_float8x8 c = make_filled_simdgroup_matrix<float, 8, 8>(0.5f);
    simdgroup_load(a, inputs, 16);
    simdgroup_load(b, inputs, 16, ulong2(8, 0), true);
    simdgroup_multiply_accumulate(c, a, b, c);
    simdgroup_store(c, result);
    simdgroup_barrier(mem_flags::mem_device);
    for (uint e = i; e < 64; e += 32) {
        float sum = 0.5f;
        for (uint k = 0; k < 8; k++)
            sum += (float)inputs[e / 8 * 16 + k] * (float)inputs[e % 8 * 16 + 8 + k];
        CHECK(result[e] == sum);
    }
}
