#include "memory/bins.h"

enum { BIN_BITS = 4, QUICK_PROBES = 4 };

unsigned quoin_bin_of(uint64_t size) {
    uint64_t units = size / QUOIN_SLICE_ALIGNMENT;
    if (units < QUOIN_BINS_PER_LEVEL)
        return (unsigned)units;
    unsigned shift = 63 - (unsigned)__builtin_clzll(units) - BIN_BITS;
    return shift * QUOIN_BINS_PER_LEVEL + (unsigned)(units >> shift);
}

void quoin_bins_insert(quoin_bins *bins, quoin_slice *slice) {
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

quoin_slice *quoin_bins_find(const quoin_bins *bins, uint64_t size, bool thorough) {
    if (!bins->levels)
        return NULL;
    unsigned bin = quoin_bin_of(size), level = bin / QUOIN_BINS_PER_LEVEL;
    quoin_slice *slice = bins->heads[bin];
    for (size_t i = 0; slice && (thorough || i < QUICK_PROBES); i++, slice = slice->bin_next)
        if (slice->size >= size)
            return slice;

    unsigned higher = bins->occupied[level] & (~1U << bin % QUOIN_BINS_PER_LEVEL);
    if (!higher) {
        uint64_t levels = bins->levels & (~UINT64_C(1) << level);
        if (!levels)
            return NULL;
        level = (unsigned)__builtin_ctzll(levels);
        higher = bins->occupied[level];
    }
    return bins->heads[level * QUOIN_BINS_PER_LEVEL + (unsigned)__builtin_ctz(higher)];
}
