/* selftest_cases.h: a call of each builtin, in the kernel language, and its value in host C.
 *
 * REAL gives the error that OpenCL allows, in units of a float's last place; NEAR is for functions
 * whose accuracy is the device's own; EXACT compares 64-bit integers. Both sides see the
 * work-item's number i, a real x in (-1, 1), a real y in (1, 4), and two ints a and b.
 */
#ifndef QUOIN_CLI_SELFTEST_CASES_H
#define QUOIN_CLI_SELFTEST_CASES_H

/* clang-format off */
#define SAME(ulps, name, argument) REAL(ulps, name(argument), name(argument))

#define TRIGONOMETRY_CASES \
    SAME(4, sin, 8 * x) SAME(4, cos, 8 * x) SAME(5, tan, x) \
    SAME(4, asin, x) SAME(4, acos, x) SAME(5, atan, x) REAL(6, atan2(x, y), atan2(x, y)) \
    REAL(4, sinpi(x), sin(M_PI * x)) REAL(4, cospi(x), cos(M_PI * x)) \
    REAL(6, tanpi(x), tan(M_PI * x)) REAL(5, asinpi(x), asin(x) / M_PI) \
    REAL(5, acospi(x), acos(x) / M_PI) REAL(5, atanpi(x), atan(x) / M_PI) \
    REAL(6, atan2pi(x, y), atan2(x, y) / M_PI) REAL(4, (sincos(y, &f), f), cos(y)) \
    SAME(4, sinh, x) SAME(4, cosh, x) SAME(5, tanh, x) \
    SAME(4, asinh, x) SAME(4, acosh, y) SAME(5, atanh, x)

#define EXPONENTIAL_CASES \
    SAME(3, exp, y) SAME(3, exp2, y) REAL(3, exp10(x), pow(10, x)) SAME(3, expm1, x) \
    SAME(3, log, y) SAME(3, log2, y) SAME(3, log10, y) SAME(2, log1p, x) \
    REAL(16, pow(y, x), pow(y, x)) REAL(16, powr(y, x), pow(y, x)) \
    REAL(16, pown(x, a % 5), pow(x, a % 5)) REAL(16, rootn(y, 5), pow(y, 0.2)) \
    SAME(3, sqrt, y) REAL(2, rsqrt(y), 1 / sqrt(y)) SAME(2, cbrt, x) \
    REAL(4, hypot(x, y), hypot(x, y)) SAME(16, erf, x) SAME(16, erfc, y) SAME(16, tgamma, y) \
    NEAR(lgamma(y), lgamma(y)) EXACT((lgamma_r(x, &n), n), x < 0 ? -1 : 1)

#define ROUNDING_CASES \
    SAME(0, floor, 8 * x) SAME(0, ceil, 8 * x) SAME(0, trunc, 8 * x) SAME(0, round, 8 * x) \
    SAME(0, rint, 8 * x) SAME(0, fabs, x) SAME(0, logb, x) EXACT(ilogb(x), ilogb(x)) \
    REAL(0, fract(y, &f), y - floor(y)) REAL(0, modf(-y, &f), floor(y) - y) \
    REAL(0, frexp(y, &n), frexp(y, &(int){0})) REAL(0, ldexp(x, a % 9), ldexp(x, a % 9)) \
    REAL(0, fmod(y, x), fmod(y, x)) REAL(0, remainder(y, x), remainder(y, x)) \
    REAL(0, remquo(y, x, &n), remainder(y, x)) REAL(0, copysign(y, x), copysign(y, x)) \
    REAL(0, nextafter(x, y), nextafterf((float)x, (float)y)) EXACT(isnan(nan((uint)a)), 1) \
    REAL(0.5, fma(x, y, y), x * y + y) NEAR(mad(x, y, y), x * y + y) REAL(0.5, fdim(y, x), y - x) \
    REAL(0, fmin(x, y), x) REAL(0, fmax(x, y), y) REAL(0, minmag(x, -y), x) \
    REAL(0, maxmag(x, -y), -y) REAL(2.5, x / y, x / y)

#define FAST_FAMILY(p) \
    NEAR(p##cos(x), cos(x)) NEAR(p##sin(x), sin(x)) NEAR(p##tan(x), tan(x)) \
    NEAR(p##exp(x), exp(x)) NEAR(p##exp2(x), exp2(x)) NEAR(p##exp10(x), pow(10, x)) \
    NEAR(p##log(y), log(y)) NEAR(p##log2(y), log2(y)) NEAR(p##log10(y), log10(y)) \
    NEAR(p##powr(y, x), pow(y, x)) NEAR(p##divide(x, y), x / y) NEAR(p##recip(y), 1 / y) \
    NEAR(p##sqrt(y), sqrt(y)) NEAR(p##rsqrt(y), 1 / sqrt(y))
#define FAST_CASES FAST_FAMILY(native_) FAST_FAMILY(half_)

#define GEOMETRY_CASES \
    REAL(0, clamp(x, 0.0f, 0.5f), fmin(fmax(x, 0), 0.5)) REAL(0, sign(x), x < 0 ? -1 : 1) \
    REAL(2, degrees(x), x * 180 / M_PI) REAL(2, radians(x), x * M_PI / 180) \
    REAL(0, step(0.0f, x), x >= 0) NEAR(mix(x, y, 0.25f), x + (y - x) / 4) \
    NEAR(smoothstep(0.0f, 4.0f, y), y * y / 16 * (3 - y / 2)) \
    REAL(3, dot((float2)(x, y), (float2)(x, y)), x * x + y * y) \
    REAL(1, cross((float3)(x, 0, 0), (float3)(0, y, 0)).z, x * y) \
    REAL(4, length((float2)(x, y)), hypot(x, y)) NEAR(fast_length((float2)(x, y)), hypot(x, y)) \
    REAL(6, distance((float2)(x, 0), (float2)(0, y)), hypot(x, y)) \
    NEAR(fast_distance((float2)(x, 0), (float2)(0, y)), hypot(x, y)) \
    REAL(6, normalize((float2)(x, y)).y, y / hypot(x, y)) \
    NEAR(fast_normalize((float2)(x, y)).y, y / hypot(x, y)) \
    EXACT(isequal(x, x) + 2 * isnotequal(x, y) + 4 * islessgreater(x, NAN), 3) \
    EXACT(isgreater(x, 0.0f) + 2 * isgreaterequal(x, y), x > 0) \
    EXACT(isless(x, 0.0f) + 2 * islessequal(y, x), x < 0) \
    EXACT(isfinite(x) + 2 * isinf(y * INFINITY) + 4 * isnormal(y), 7) \
    EXACT(isordered(x, y) + 2 * isunordered(x, NAN) + 4 * signbit(x), x < 0 ? 7 : 3)

#define INTEGER_CASES \
    EXACT(abs(a), llabs(a)) EXACT(abs_diff(a, b), llabs(wide_a - b)) \
    EXACT(add_sat(a, b), saturated(wide_a + b)) EXACT(sub_sat(a, b), saturated(wide_a - b)) \
    EXACT(mad_sat(a, 3, b), saturated(wide_a * 3 + b)) \
    EXACT(hadd(a, b), (wide_a + b) >> 1) EXACT(rhadd(a, b), (wide_a + b + 1) >> 1) \
    EXACT(min(a, b), a < b ? a : b) EXACT(max(a, b), a < b ? b : a) \
    EXACT(clamp(a, 0, 1), a > 0) EXACT(clz(i + 1), __builtin_clz((unsigned)i + 1)) \
    EXACT(ctz(i + 1), __builtin_ctz((unsigned)i + 1)) \
    EXACT(popcount(a), __builtin_popcount((unsigned)a)) \
    EXACT(mul_hi(a, b), wide_a * b >> 32) EXACT(mad_hi(a, b, i), (wide_a * b >> 32) + i) \
    EXACT(mul24(a >> 20, i), (a >> 20) * i) EXACT(mad24(a >> 20, i, 3), (a >> 20) * i + 3) \
    EXACT(rotate((uint)a, 8u), (uint32_t)a << 8 | (uint32_t)a >> 24) \
    EXACT(upsample(a, (uint)b), wide_a * 0x100000000 + (uint32_t)b) \
    EXACT((long)a * b / (i + 1), wide_a * b / (i + 1)) \
    EXACT(any((int2)(a, b)) + 2 * all((int2)(a, b)), ((a | b) < 0) + 2 * ((a & b) < 0)) \
    EXACT(bitselect(a, b, i), (a & ~i) | (b & i)) EXACT(select(a, b, i & 1), i & 1 ? b : a) \
    EXACT(shuffle((int2)(a, b), (uint2)(i)).x, i & 1 ? b : a) \
    EXACT(shuffle2((int2)(a), (int2)(b), (uint2)(i)).x, i & 2 ? b : a) \
    EXACT(convert_int_rtn(8 * x), floor(8 * x)) EXACT(convert_int_rte(8 * x), rint(8 * x)) \
    EXACT(convert_int_sat((long)a * 4), saturated(wide_a * 4)) \
    EXACT(convert_float_rtz(0x1ffffff - (i & 1)), 0x1fffffe) EXACT(as_char4(a).w, a >> 24) \
    REAL(4096, (half)y * (half)2, 2 * y) REAL(32768, (bfloat)y, y)

#define MEMORY_CASES \
    EXACT(get_work_dim() + get_global_offset(0) + get_global_size(0), 1 + ITEMS) \
    EXACT(get_group_id(0) * get_local_size(0) + get_local_id(0), i) \
    EXACT(get_num_groups(0), ITEMS / GROUP) \
    EXACT(get_global_id(0) + get_global_linear_id() + get_local_linear_id(), 2 * i + i % GROUP) \
    EXACT((vstore3((int3)(a, b, i), 0, mine), vload2(0, mine + 1).x), b) \
    REAL(4096, (vstore_half(y, 0, (global half *)mine), vload_half(0, (global half *)mine)), y) \
    REAL(8192, (vstorea_half4_rtz((float4)(y), 0, (global half *)mine), \
                vloada_half4(0, (global half *)mine).w), y) \
    EXACT((*mine = i, atomic_add(mine, 9), atomic_sub(mine, 2), atomic_inc(mine), \
           atomic_inc(mine), atomic_dec(mine), atomic_xchg(mine, a)), i + 8) \
    EXACT((atomic_min(mine, b), atomic_max(mine, i), *mine), a > i && b > i ? (a < b ? a : b) : i) \
    EXACT((*mine = a, atomic_and(mine, b), atomic_or(mine, 6), atomic_xor(mine, i), *mine), \
          ((a & b) | 6) ^ i) \
    EXACT((*mine = i, atomic_cmpxchg(mine, 3, a), *mine), i == 3 ? a : i) \
    EXACT((prefetch(mine, 1), mem_fence(CLK_GLOBAL_MEM_FENCE), \
           read_mem_fence(CLK_GLOBAL_MEM_FENCE), write_mem_fence(CLK_GLOBAL_MEM_FENCE), \
           *mine = 5 * i, barrier(CLK_GLOBAL_MEM_FENCE), \
           event = async_work_group_strided_copy(cells, ours, GROUP, 4, 0), \
           wait_group_events(1, &event), cells[i % GROUP ^ 1]), 5 * (i ^ 1)) \
    EXACT((work_group_barrier(CLK_LOCAL_MEM_FENCE), \
           event = async_work_group_copy(cells, ours, GROUP, 0), \
           wait_group_events(1, &event), cells[4]), 5 * (i - i % GROUP + 1))

#define SUB_GROUP_CASES \
    EXACT(get_sub_group_local_id(), lane) EXACT(get_sub_group_id(), i % GROUP / width) \
    EXACT(get_sub_group_size() + get_max_sub_group_size(), 2 * width) \
    EXACT(get_num_sub_groups(), GROUP / width) \
    EXACT(sub_group_reduce_add(i), width * first + width * (width - 1) / 2) \
    EXACT(sub_group_reduce_min(i), first) EXACT(sub_group_reduce_max((float)i), first + width - 1) \
    EXACT(sub_group_scan_inclusive_add(2), 2 * lane + 2) \
    EXACT(sub_group_scan_exclusive_add(2L), 2 * lane) \
    EXACT(sub_group_scan_inclusive_min(i), first) EXACT(sub_group_scan_inclusive_max(i), i) \
    EXACT(sub_group_scan_exclusive_min(i), lane ? first : INT32_MAX) \
    EXACT(sub_group_scan_exclusive_max(i), lane ? i - 1 : INT32_MIN) \
    EXACT((sub_group_barrier(CLK_LOCAL_MEM_FENCE), sub_group_broadcast(i, 3)), first + 3) \
    EXACT(sub_group_shuffle(i, i % 4), first + i % 4) EXACT(sub_group_shuffle_xor(i, 5), i ^ 5) \
    EXACT(sub_group_shuffle_up(i, 1) * (get_sub_group_local_id() > 0), lane ? i - 1 : 0) \
    EXACT(sub_group_shuffle_down(i, 1) * (i % 2 == 0), i % 2 ? 0 : i + 1) \
    EXACT(get_enqueued_num_sub_groups(), GROUP / width)

#define VOTE_CASES \
    EXACT(sub_group_any(i == 1) + 2 * sub_group_all(i != 1), first ? 2 : 1) \
    EXACT(sub_group_non_uniform_any(i == 1) + 2 * sub_group_non_uniform_all(i != 1), first ? 2 : 1) \
    EXACT(sub_group_non_uniform_all_equal(i / GROUP) + 2 * sub_group_non_uniform_all_equal(i), 1) \
    EXACT(sub_group_elect(), lane == 0) EXACT(sub_group_broadcast_first(i), first) \
    EXACT(sub_group_non_uniform_broadcast(i, 2), first + 2) \
    EXACT(sub_group_ballot(i & 1).x & 0xff, 0xaa) \
    EXACT(sub_group_inverse_ballot((uint4)(6)), lane % 32 == 1 || lane % 32 == 2) \
    EXACT(sub_group_ballot_bit_extract((uint4)(6), i % 4), 6 >> i % 4 & 1) \
    EXACT(sub_group_ballot_bit_count(sub_group_ballot(i & 1)), width / 2) \
    EXACT(sub_group_ballot_inclusive_scan(sub_group_ballot(i & 1)), (lane + 1) / 2) \
    EXACT(sub_group_ballot_exclusive_scan(sub_group_ballot(i & 1)), lane / 2) \
    EXACT(sub_group_ballot_find_lsb(sub_group_ballot(i & 1)), 1) \
    EXACT(sub_group_ballot_find_msb(sub_group_ballot(i & 1)), width - 1) \
    EXACT(get_sub_group_eq_mask().x & 2, lane == 1 ? 2 : 0) \
    EXACT(get_sub_group_lt_mask().x & 2, lane > 1 ? 2 : 0) \
    EXACT(get_sub_group_le_mask().x & 2, lane >= 1 ? 2 : 0) \
    EXACT(get_sub_group_gt_mask().x & 2, lane < 1 ? 2 : 0) \
    EXACT(get_sub_group_ge_mask().x & 2, lane <= 1 ? 2 : 0)

/* Both operands hold their column's number: a row sums to 120, and its squares to 1240. */
#define TILE_PRODUCT(type, load_a, load_b, addend, store, value) \
    EXACT((vstore4((type##4)((type)(i % 4 * 4)) + (type##4)(0, 1, 2, 3), i % GROUP, \
                   (local type *)cells), \
           barrier(CLK_LOCAL_MEM_FENCE), \
           store(tile, 16, quoin_tile_mad(load_a((local type *)cells, 16), \
                                          load_b((local type *)cells, 16), addend)), \
           barrier(CLK_LOCAL_MEM_FENCE), tile[i]), value)
#define TILE_CASES \
    TILE_PRODUCT(half, quoin_tile_load_a, quoin_tile_load_b, quoin_tile_fill(1), \
                 quoin_tile_store, 1 + 120 * (i % 16)) \
    TILE_PRODUCT(bfloat, quoin_tile_load_a, quoin_tile_load_b_transposed, \
                 quoin_tile_load_c(tile, 16), quoin_tile_store_transposed, 1241 + 120 * (i / 16)) \
    TILE_PRODUCT(half, quoin_tile_load_a_transposed, quoin_tile_load_b_transposed, \
                 quoin_tile_load_c_transposed(tile, 16), quoin_tile_store, \
                 1241 + 120 * (i % 16) + 120 * (i / 16))

#define DOUBLE_CASES \
    EXACT(((double)y + 0x1p-40 - y) * 0x1p41, 2) \
    REAL(1, sqrt((double)y), sqrt(y)) REAL(1, exp((double)x), exp(x)) \
    REAL(1, log((double)y), log(y)) REAL(1, sin((double)y), sin(y)) \
    REAL(1, pow((double)y, (double)x), pow(y, x))

#define ATOMIC64_CASES \
    EXACT((*(global long *)mine = a, atom_add((global long *)mine, 1L << 40), \
           *(global long *)mine), wide_a + 0x10000000000)
/* clang-format on */

#endif
