/* base.cl: what the kernels of the operations share. The host chooses a variant with -D options.
 *
 *   ITEMS  the work-items in a group
 *   WIDTH  the elements in a *pack*, which a work-item moves in one aligned access
 *   TURNS  the packs that a work-item loads before it uses any, so that their latencies overlap
 *   TEAM   the consecutive work-items that share one row: a power of two, and ITEMS if over 32
 *   RANK   the number of `axes`
 *   INDEX  an integer type for positions along a row
 *
 * A file that defines FUNCTIONS_ONLY gets an algorithm's functions without its kernels. */
#pragma once

#define JOIN_WORDS(a, b) a##b
#define JOIN(a, b) JOIN_WORDS(a, b)
#define EACH(i, n) _Pragma("unroll") for (uint i = 0; i < (n); i++)
#define OP_KERNEL kernel __attribute__((reqd_work_group_size(ITEMS, 1, 1)))
#define LANES 32 /* of a sub-group */

#if WIDTH > 1
#define PACK(type) JOIN(type, WIDTH)
#define ELEMENT(pack, i) (pack)[i]
#else
#define PACK(type) type
#define ELEMENT(pack, i) (pack)
#endif

/* Pack i of the row that starts at p. */
#define LOAD(type, p, i) ((const global PACK(type) *)(p))[i]
#define STORE(type, p, i) ((global PACK(type) *)(p))[i]

/* A pack of small elements is taken apart where it is loaded. Under a condition, that would make
 * each load wait for the one before. So a kernel holds an input's packs as WORDS until it uses them. */
#ifdef WORDS
#define HELD(type) WORDS
#define UNPACKED(type, held, i) JOIN(as_, PACK(type))(held)[i]
#else
#define HELD(type) PACK(type)
#define UNPACKED(type, held, i) ELEMENT(held, i)
#endif
#define FETCH(type, p, i) ((const global HELD(type) *)(p))[i]

#ifdef RANK
/* Axes that several tensors share, with each one's stride. The fastest comes first. */
typedef struct {
    struct {
        ulong extent, strides[6];
    } at[RANK];
} axes;

/* Where the element with this flat index lies in one of the tensors. */
size_t locate(axes all, size_t index, uint tensor) {
    size_t offset = 0;
    EACH(a, RANK - 1) {
        offset += index % all.at[a].extent * all.at[a].strides[tensor];
        index /= all.at[a].extent;
    }
    return offset + index * all.at[RANK - 1].strides[tensor];
}
#endif

/* Combines x over the lanes whose ids differ only in the bits from `low` up to below `high`. */
#define COMBINE_LANES(x, combine, shuffle, low, high)                       \
    EACH(bit, 5) if ((1u << bit) >= (low) && (1u << bit) < (high))          \
        x = combine(x, shuffle(x, 1u << bit))

/* Defines a function that gives each work-item of a team the combination of all their values.
 * `parts` has room for one from each sub-group, and may be used again after the next barrier. */
#define DEFINE_TEAM_REDUCTION(name, type, combine, shuffle)                 \
    type name(type x, local type *parts) {                                  \
        COMBINE_LANES(x, combine, shuffle, 1, TEAM);                        \
        if (TEAM <= LANES)                                                  \
            return x;                                                       \
        if (get_local_id(0) % LANES == 0)                                   \
            parts[get_local_id(0) / LANES] = x;                             \
        barrier(CLK_LOCAL_MEM_FENCE);                                       \
        x = parts[get_local_id(0) % (ITEMS / LANES)];                       \
        COMBINE_LANES(x, combine, shuffle, 1, TEAM / LANES);                \
        return x;                                                           \
    }

#define ADD(a, b) ((a) + (b))
