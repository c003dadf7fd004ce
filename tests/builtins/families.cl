/* Each assert holds a builtin to an answer that was worked out apart from it. zero is 0, which the
 * compiler cannot know, and each kernel ends by counting its work-items in done. */

#define SAME(a, b) assert(all((a) == (b)))

kernel void vectors(global int *done, int zero) {
    int4 v = (int4)(10, 11, -12, 13) + zero;
    float4 f = (float4)(1, -2.5f, 3, 4) + (float)zero;
    uint8 mask = (uint8)(3, 0, 6, 1, 7, 2, 13, 8) + (uint)zero;

    SAME(shuffle(v, mask), (int8)(13, 10, -12, 11, 13, -12, 11, 10));
    SAME(shuffle2(v, -v, mask), (int8)(13, 10, 12, 11, -13, -12, -11, 10));
    SAME(shuffle(f.lo, mask.lo), (float4)(-2.5f, 1, 1, -2.5f));
    SAME(select(f, -f, v), (float4)(1, -2.5f, -3, 4));
    SAME(select(v, (int4)(0), as_uint4(v)), (int4)(10, 11, 0, 13));
    assert(any(v) && !all(v) && !any(v.lo) && any(v.xyz) && all(v.zzz) && !any(v.x));
    assert(any(convert_char16((int16)(v.xxxx, v.xxxx, v.xxxx, v))) && all(convert_long2(v.zz)));
    SAME(isless(f, (float4)(2)), (int4)(-1, -1, 0, 0));
    SAME(signbit(convert_half2(f.lo)), (short2)(0, -1));
    assert(isless(f.x, 2.0f) == 1 && isnan(nan((uint)zero)));

    SAME(max(v, 11), (int4)(11, 11, 11, 13));
    SAME(abs(v.xyz), (uint3)(10, 11, 12));
    SAME(mad24(v, v, v), (int4)(110, 132, 132, 182));
    SAME(upsample(convert_char2(v.hi), (uchar2)(200)), (short2)(-2872, 3528));
    SAME(upsample(v.hi, (uint2)(UINT_MAX)), (long2)(-47244640257L, 60129542143L));
    SAME(convert_uchar4_sat_rtp(f * 70.25f), (uchar4)(71, 0, 211, 255));

    SAME(clamp(f, 0.0f, 3.5f), (float4)(1, 0, 3, 3.5f));
    SAME(mix(f, 3 * f, 0.25f), (float4)(1.5f, -3.75f, 4.5f, 6));
    SAME(smoothstep(0.0f, 4.0f, f), (float4)(0.15625f, 0, 0.84375f, 1));
    SAME(ldexp(f, 2), (float4)(4, -10, 12, 16));
    SAME(cross(f, f.wzyx), (float4)(-2.75f, 14.5f, 13, 0));
    assert(dot(f, f) == 32.25f && dot(f.xyz, f.www) == 6 && distance(f.hi, (float2)(6, 8)) == 5);
    assert(fabs(fast_distance(f.hi, -f.hi) - 10) < 0.01f);
    assert(fabs(fast_normalize(f.hi).y - 0.8f) < 0.001f);

    int4 exponents;
    SAME(frexp(f, &exponents), (float4)(0.5f, -0.625f, 0.75f, 0.5f));
    SAME(exponents, (int4)(1, 2, 2, 3));
    atomic_inc(done);
}

constant ushort halves[] = {0x3c00, 0xc000, 0x0001, 0x7bff, 0x3800, 0x4200, 0x4400, 0xfc00};

kernel void loads_and_stores(global int *done, int zero) {
    constant half *from = (constant half *)halves;
    assert(vload_half(2 + zero, from) == 0x1p-24f);
    SAME(vload_half3(1 + zero, from), (float3)(65504, 0.5f, 3));
    SAME(vload_half2(3 + zero, from), (float2)(4, -INFINITY));

    ushort8 bits = 7;
    half *to = (half *)&bits;
    float3 f = (float3)(1.0001f, -1.0001f, 1e6f) + (float)zero;
    vstore_half3_rtp(f, 0, to);
    vstorea_half3_rtz(f, 1 + zero, to);
    SAME(bits, (ushort8)(0x3c01, 0xbc00, 0x7c00, 7, 0x3c00, 0xbc00, 0x7bff, 7));
    SAME(vloada_half3(1 + zero, to), (float3)(1, -1, 65504));

    char bytes[9] = {0};
    vstore3((char3)(1, -2, 3), 1 + zero, bytes + 1);
    SAME(vload8(zero, bytes + 1), (char8)(0, 0, 0, 1, -2, 3, 0, 0));
    atomic_inc(done);
}

/* numbers holds 0, 1, 2, ... */
kernel void group_copies(global int *done, global int2 *numbers) {
    local int2 staged[100];
    size_t id = get_local_linear_id();
    prefetch(numbers, 100);
    event_t event = async_work_group_copy(staged, numbers, 70, 0);
    event = async_work_group_strided_copy(staged + 70, numbers, 30, 3, event);
    wait_group_events(1, &event);
    SAME(staged[69 - id], (int2)(138, 139) - 2 * (int)id);
    SAME(staged[70 + id % 30], (int2)(0, 1) + 6 * (int)(id % 30));

    event = async_work_group_strided_copy(numbers + 1, staged, 50, 2, 0);
    wait_group_events(1, &event);
    SAME(numbers[1 + 2 * (47 - id)], (int2)(94, 95) - 2 * (int)id);
    assert(get_global_linear_id() == get_global_id(1) * 8 + get_global_id(0));
    assert(get_local_size(3) == 1 && get_global_id(3) == 0 && get_num_groups(id + 3) == 1);
    atomic_inc(done);
}

kernel void atomics(global int *done, global int2 *numbers) {
    global int *words = (global int *)numbers;
    global float *sum = (global float *)words;
    local uint least, bits;
    local float total;
    int id = get_local_linear_id();
    least = UINT_MAX, bits = 0, total = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_add(sum, 0.5f * id);
    atomic_sub(&total, 0.25f);
    atom_sub(words + 1, id);
    atom_dec(words + 2);
    atom_min(words + 3, 5 - id);
    atom_min(&least, (uint)(-1 - id));
    atom_xor(&bits, 1u << id % 32);
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    assert(*sum == 564 && total == -12 && least == -48 && bits == 0xffff0000);
    assert(words[1] == -1127 && words[2] == -46 && words[3] == -42);
#ifdef cl_khr_int64_base_atomics
    global long *wide = (global long *)(numbers + 2);
    atom_add(wide, 1L << 33);
    atom_max((global ulong *)wide + 1, (ulong)-id);
    barrier(CLK_GLOBAL_MEM_FENCE);
    assert(wide[0] == (101L << 32) + 4 && wide[1] == -1);
#endif
    atomic_inc(done);
}

#ifdef cl_khr_subgroups
/* The group's last sub-group may be partial. */
kernel void sub_groups(global int *done, int zero) {
    uint lane = get_sub_group_local_id(), size = get_sub_group_size();
    uint first = get_sub_group_id() * get_max_sub_group_size();
    assert(first + lane == get_local_linear_id());
    assert(size == min(48 - first, get_max_sub_group_size()));

    uint other = lane ^ (lane >> 2 & 3);
    assert(sub_group_shuffle_xor(lane, lane >> 2 & 3) == other);
    assert(sub_group_shuffle_xor(lane, 1) == (lane ^ 1));
    assert(sub_group_shuffle_xor(-(long)lane, 13) == -(long)(lane ^ 13));
    SAME(sub_group_shuffle((long2)(lane, -(long)lane), other), (long2)(other, -(long)other));
    assert(sub_group_shuffle_up((half)lane, 3) == (half)(lane < 3 ? lane : lane - 3));
    assert(sub_group_shuffle_down((char)-lane, 3) == (char)-(lane + 3 < size ? lane + 3 : lane));

    assert(sub_group_reduce_min((char)(3 - lane)) == (char)(4 - size));
    assert(sub_group_reduce_max(lane - 1) == UINT_MAX);
    assert(sub_group_reduce_add((half)0.5f) == (half)(0.5f * size));
    assert(sub_group_scan_exclusive_add((uchar)lane) == (uchar)(lane * (lane - 1) / 2));
    assert(sub_group_scan_exclusive_max((int)lane) == (lane ? (int)lane - 1 : INT_MIN));
    assert(sub_group_scan_exclusive_min(-(float)lane) == (lane ? 1.0f - lane : INFINITY));

    uint4 thirds = sub_group_ballot(lane % 3 == 1 + zero);
    assert(sub_group_ballot_bit_count(thirds) == (size + 1) / 3);
    assert(sub_group_ballot_exclusive_scan(thirds) == (lane + 1) / 3);
    assert(sub_group_ballot_inclusive_scan(thirds) == (lane + 2) / 3);
    assert(sub_group_ballot_find_lsb(thirds) == 1);
    assert(sub_group_ballot_find_msb(thirds) == (size - 2) / 3 * 3 + 1);
    assert(sub_group_ballot_bit_count(get_sub_group_gt_mask()) == size - 1 - lane);
    if (sub_group_inverse_ballot(thirds)) {
        assert(sub_group_elect() == (lane == 1));
        assert(sub_group_broadcast_first(lane) == 1);
        assert(sub_group_non_uniform_all_equal(lane % 3));
        assert(!sub_group_non_uniform_any(lane == 0));
    }
    atomic_inc(done);
}
#endif
