/* sub_groups.cl: cl_khr_subgroups with its shuffles, votes and ballots, and matrix tiles. */

__needs(sub_groups)
uint get_sub_group_local_id(void) { return __quoin_lane(); }

__needs(sub_groups)
uint get_sub_group_id(void) { return __quoin_sub_group_id(); }

__needs(sub_groups)
uint get_max_sub_group_size(void) { return __sub_group_size; }

__needs(sub_groups)
uint get_sub_group_size(void) {
    uint size = __sub_group_size;
    if (__group_items() % size == 0)
        return size;
    return min(size, __group_items() - __quoin_sub_group_id() * size);
}

__for(F: num enqueued_num) __needs(sub_groups)
uint get_$F_sub_groups(void) {
    return (__group_items() + __sub_group_size - 1) / __sub_group_size;
}

__needs(sub_groups)
void sub_group_barrier(cl_mem_fence_flags flags) {
    if (flags & CLK_GLOBAL_MEM_FENCE)
        __quoin_sub_barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    else
        __quoin_sub_barrier(CLK_LOCAL_MEM_FENCE);
}

/* ---- Moving values between lanes ---- */

__for(F: shuffle broadcast non_uniform_broadcast, T: numbers, N: widths) __needs(sub_groups)
$T$N sub_group_$F($T$N x, uint lane) { return __quoin_shuffle(x, lane); }

/* The mask may differ from lane to lane, which the primitive for it does not allow. */
__for(T: numbers, N: widths) __needs(sub_groups)
$T$N sub_group_shuffle_xor($T$N x, uint mask) { return __quoin_shuffle(x, __quoin_lane() ^ mask); }

/* A lane with no such neighbour keeps its own value. */
__for(T: numbers, N: widths) __needs(sub_groups)
$T$N sub_group_shuffle_up($T$N x, uint delta) {
    uint lane = __quoin_lane();
    return __quoin_shuffle(x, delta <= lane ? lane - delta : lane);
}

__for(T: numbers, N: widths) __needs(sub_groups)
$T$N sub_group_shuffle_down($T$N x, uint delta) {
    uint lane = __quoin_lane();
    return __quoin_shuffle(x, delta < get_sub_group_size() - lane ? lane + delta : lane);
}

uint __first_lane(void) { return (uint)ctz(__quoin_ballot(true)); }

__for(T: numbers, N: widths) __needs(sub_groups)
$T$N sub_group_broadcast_first($T$N x) { return __quoin_shuffle(x, __first_lane()); }

/* ---- Reductions and scans ---- */

__for(K: reduce scan, T: numbers)
T __$K_add(T x) {
    if (sizeof(T) >= 4)
        return __quoin_$K_add(x);
    if (__is_float(T))
        return __quoin_$K_add((float)x);
    return __quoin_$K_add((int)x);
}

__for(K: reduce scan, F: min max, T: numbers)
T __$K_$F(T x) {
    if (sizeof(T) >= 4 && __is_signed(T))
        return __quoin_$K_s$F(x);
    if (sizeof(T) >= 4)
        return __quoin_$K_u$F(x);
    if (__is_float(T))
        return __quoin_$K_s$F((float)x);
    return __quoin_$K_s$F((int)x);
}

__for(F: add min max, T: numbers) __needs(sub_groups)
T sub_group_reduce_$F(T x) { return __reduce_$F(x); }

__for(F: add min max, T: numbers) __needs(sub_groups)
T sub_group_scan_inclusive_$F(T x) { return __scan_$F(x); }

__for(F: add min max, T: integers) __needs(sub_groups)
T sub_group_scan_exclusive_$F(T x) {
    if (F == 0)
        return __scan_add(x) - x;
    T before = sub_group_shuffle_up(__scan_$F(x), 1u);
    return __quoin_lane() > 0 ? before : F == 1 ? __max_of(T) : __min_of(T);
}

__for(F: add min max, T: floats) __needs(sub_groups)
T sub_group_scan_exclusive_$F(T x) {
    T before = sub_group_shuffle_up(__scan_$F(x), 1u);
    return __quoin_lane() > 0 ? before : (T)(F == 0 ? 0.0f : F == 1 ? INFINITY : -INFINITY);
}

/* ---- Votes and ballots ---- */

__for(F: any non_uniform_any) __needs(sub_groups)
int sub_group_$F(int x) { return __quoin_ballot(x != 0) != 0; }

__for(F: all non_uniform_all) __needs(sub_groups)
int sub_group_$F(int x) { return __quoin_ballot(x == 0) == 0; }

__for(T: numbers) __needs(sub_groups)
int sub_group_non_uniform_all_equal(T x) {
    return sub_group_all(x == sub_group_broadcast_first(x));
}

__needs(sub_groups)
int sub_group_elect(void) { return __quoin_lane() == __first_lane(); }

uint4 __to_ballot(ulong lanes) { return (uint4)((uint)lanes, (uint)(lanes >> 32), 0u, 0u); }

__needs(sub_groups)
ulong __from_ballot(uint4 ballot) {
    return upsample(ballot.y, ballot.x) & (ULONG_MAX >> (64 - get_sub_group_size()));
}

__needs(sub_groups)
uint4 sub_group_ballot(int x) { return __to_ballot(__quoin_ballot(x != 0)); }

__needs(sub_groups)
int sub_group_ballot_bit_extract(uint4 ballot, uint lane) {
    return (int)(__from_ballot(ballot) >> lane) & 1;
}

__needs(sub_groups)
int sub_group_inverse_ballot(uint4 ballot) {
    return sub_group_ballot_bit_extract(ballot, __quoin_lane());
}

__needs(sub_groups)
uint sub_group_ballot_bit_count(uint4 ballot) { return (uint)popcount(__from_ballot(ballot)); }

__needs(sub_groups)
uint sub_group_ballot_inclusive_scan(uint4 ballot) {
    return sub_group_ballot_bit_count(ballot & get_sub_group_le_mask());
}

__needs(sub_groups)
uint sub_group_ballot_exclusive_scan(uint4 ballot) {
    return sub_group_ballot_bit_count(ballot & get_sub_group_lt_mask());
}

__needs(sub_groups)
uint sub_group_ballot_find_lsb(uint4 ballot) { return (uint)ctz(__from_ballot(ballot)); }

__needs(sub_groups)
uint sub_group_ballot_find_msb(uint4 ballot) { return 63 - (uint)clz(__from_ballot(ballot)); }

__for(F: eq lt le gt ge) __needs(sub_groups)
uint4 get_sub_group_$F_mask(void) {
    ulong own = 1ul << __quoin_lane(), below = own - 1, up_to = below | own;
    ulong lanes = F == 0 ? own : F == 1 ? below : F == 2 ? up_to : F == 3 ? ~up_to : ~below;
    return __to_ballot(__from_ballot(__to_ballot(lanes)));
}

/* ---- Tiles. A stride counts the elements from one row to the next. ---- */

__needs(tiles)
quoin_tile_c quoin_tile_fill(float x) { return __quoin_tile_fill(x); }

__for(K: a b, R: - _transposed, T: half bfloat, S: global local constant) __needs(tiles)
quoin_tile_$K quoin_tile_load_$K$R(const S T *p, uint stride) {
    return __quoin_tile_load(quoin_tile_$K, p, stride, __is(T, bfloat) + 2 * R);
}

__for(R: - _transposed, S: global local constant) __needs(tiles)
quoin_tile_c quoin_tile_load_c$R(const S float *p, uint stride) {
    return __quoin_tile_load(quoin_tile_c, p, stride, 2 * R);
}

__for(R: - _transposed, S: global local) __needs(tiles)
void quoin_tile_store$R(S float *p, uint stride, quoin_tile_c c) {
    __quoin_tile_store(p, stride, c, 2 * R);
}

__needs(tiles)
quoin_tile_c quoin_tile_mad(quoin_tile_a a, quoin_tile_b b, quoin_tile_c c) {
    return __quoin_tile_mad(a, b, c);
}
