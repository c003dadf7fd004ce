#include "memory/bins.h"

#include "base/assert.h"

enum { BIN_BITS = 4, QUICK_PROBES = 8 };

unsigned quoin_bin_of(uint64_t size) {
    uint64_t units = size / QUOIN_SLICE_ALIGNMENT;
    if (units < QUOIN_BINS_PER_LEVEL)
        return (unsigned)units;
    unsigned shift = 63 - (unsigned)__builtin_clzll(units) - BIN_BITS;
    return shift * QUOIN_BINS_PER_LEVEL + (unsigned)(units >> shift);
}

void quoin_bins_insert(quoin_bins *bins, quoin_slice *slice) {
    QUOIN_ASSERT(slice->state != QUOIN_SLICE_LIVE);
    QUOIN_ASSERT(slice->size > 0 && slice->size % QUOIN_SLICE_ALIGNMENT == 0);
    unsigned bin = quoin_bin_of(slice->size), level = bin / QUOIN_BINS_PER_LEVEL;
    slice->bin_previous = NULL;
    slice->bin_next = bins->heads[bin];
    if (slice->bin_next)
        slice->bin_next->bin_previous = slice;
    bins->heads[bin] = slice;
    bins->occupied[level] |= 1U << bin % QUOIN_BINS_PER_LEVEL;
    bins->levels |= UINT64_C(1) << level;
}

void quoin_bins_remove(quoin_bins *bins, quoin_slice *slice) {
    QUOIN_ASSERT(slice->state != QUOIN_SLICE_LIVE);
    QUOIN_ASSERT(slice == (slice->bin_previous ? slice->bin_previous->bin_next
                                               : bins->heads[quoin_bin_of(slice->size)]));
    if (slice->bin_next)
        slice->bin_next->bin_previous = slice->bin_previous;
    if (slice->bin_previous) {
        slice->bin_previous->bin_next = slice->bin_next;
        return;
    }
    unsigned bin = quoin_bin_of(slice->size), level = bin / QUOIN_BINS_PER_LEVEL;
    bins->heads[bin] = slice->bin_next;
    if (slice->bin_next)
        return;
    bins->occupied[level] &= ~(1U << bin % QUOIN_BINS_PER_LEVEL);
    if (!bins->occupied[level])
        bins->levels &= ~(UINT64_C(1) << level);
}

static quoin_slice *first_above(const quoin_bins *bins, unsigned bin) {
    unsigned level = bin / QUOIN_BINS_PER_LEVEL;
    unsigned higher = bins->occupied[level] & (~1U << bin % QUOIN_BINS_PER_LEVEL);
    if (!higher) {
        uint64_t levels = bins->levels & (~UINT64_C(1) << level);
        if (!levels)
            return NULL;
        level = (unsigned)__builtin_ctzll(levels);
        higher = bins->occupied[level];
    }
    QUOIN_ASSERT(higher);
    return bins->heads[level * QUOIN_BINS_PER_LEVEL + (unsigned)__builtin_ctz(higher)];
}

static quoin_slice *best_fit(quoin_slice *slice, uint64_t size, size_t probes) {
    quoin_slice *best = NULL;
    for (; slice && probes--; slice = slice->bin_next) {
        if (slice->size >= size && (!best || slice->size < best->size))
            best = slice;
        /* The lowest bins each hold one size. */
        if (slice->size == size || slice->size < 2 * QUOIN_BINS_PER_LEVEL * QUOIN_SLICE_ALIGNMENT)
            break;
    }
    return best;
}

quoin_slice *quoin_bins_find(const quoin_bins *bins, uint64_t size, bool thorough) {
    QUOIN_ASSERT(size % QUOIN_SLICE_ALIGNMENT == 0);
    unsigned bin = quoin_bin_of(size);
    quoin_slice *slice = best_fit(bins->heads[bin], size, thorough ? SIZE_MAX : QUICK_PROBES);
    return slice ? slice : best_fit(first_above(bins, bin), size, QUICK_PROBES);
}

quoin_slice *quoin_bins_next(const quoin_bins *bins, const quoin_slice *slice) {
    return slice->bin_next ? slice->bin_next : first_above(bins, quoin_bin_of(slice->size));
}
