#include "runtime/core/failure_map.h"

#include <string.h>

#include "base/alloc.h"

static quoin_failed_range *ranges_of(quoin_failure_map *map) {
    return map->many ? map->many : &map->one;
}

/* The index of the first range that ends after the byte. */
static size_t search(quoin_failure_map *map, size_t byte) {
    const quoin_failed_range *ranges = ranges_of(map);
    size_t low = 0, high = map->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (ranges[middle].end > byte)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static bool insert(quoin_failure_map *map, size_t index, quoin_failed_range range) {
    if (map->count == (map->many ? map->capacity : 1)) {
        size_t capacity = map->count * 2 + 2;
        quoin_failed_range *many = quoin_realloc(map->many, capacity * sizeof *many);
        if (!many)
            return false;
        if (!map->many)
            many[0] = map->one;
        map->many = many;
        map->capacity = capacity;
    }
    quoin_failed_range *ranges = ranges_of(map);
    memmove(ranges + index + 1, ranges + index, (map->count - index) * sizeof *ranges);
    ranges[index] = range;
    quoin_failure_retain(range.failure);
    map->count++;
    return true;
}

/* Removes the bytes from every range whose sequence number is at most the given one. Without memory
 * to split a range, it stays whole. */
static void cut(quoin_failure_map *map, size_t begin, size_t end, uint64_t sequence) {
    size_t from = search(map, begin), to = from;
    quoin_failed_range *ranges = ranges_of(map);
    for (; from < map->count && ranges[from].begin < end; from++) {
        quoin_failed_range range = ranges[from];
        if (range.sequence > sequence) {
            ranges[to++] = range;
        } else if (range.begin < begin && range.end > end) {
            range.begin = end;
            if (insert(map, from + 1, range))
                ranges_of(map)[from].end = begin;
            return;
        } else if (range.begin < begin) {
            range.end = begin;
            ranges[to++] = range;
        } else if (range.end > end) {
            range.begin = end;
            ranges[to++] = range;
        } else {
            quoin_failure_release(range.failure);
        }
    }
    memmove(ranges + to, ranges + from, (map->count - from) * sizeof *ranges);
    map->count -= from - to;
}

/* Puts a range into the gap before the index. Without memory, a neighbour grows to cover it. */
static void fill_gap(quoin_failure_map *map, size_t index, quoin_failed_range range) {
    quoin_failed_range *ranges = ranges_of(map);
    bool continues = index && ranges[index - 1].end == range.begin &&
                     ranges[index - 1].failure == range.failure &&
                     ranges[index - 1].sequence == range.sequence;
    if (!continues && insert(map, index, range))
        return;
    if (index)
        ranges[index - 1].end = range.end;
    else
        ranges[0].begin = range.begin;
}

bool quoin_failure_map_next(quoin_failure_map *map, size_t begin, size_t end,
                            quoin_failed_range *range) {
    size_t index = search(map, begin);
    const quoin_failed_range *first = ranges_of(map) + index;
    if (begin >= end || index == map->count || first->begin >= end)
        return false;
    *range = *first;
    range->begin = QUOIN_MAX(range->begin, begin);
    range->end = QUOIN_MIN(range->end, end);
    return true;
}

quoin_failure *quoin_failure_map_find(quoin_failure_map *map, size_t begin, size_t end) {
    quoin_failed_range range;
    return quoin_failure_map_next(map, begin, end, &range) ? range.failure : NULL;
}

void quoin_failure_map_add(quoin_failure_map *map, quoin_failed_range range) {
    if (range.begin >= range.end)
        return;
    quoin_failure_retain(range.failure); /* it may be borrowed from a range that it displaces */
    cut(map, range.begin, range.end, range.sequence);
    while (range.begin < range.end) {
        size_t index = search(map, range.begin);
        const quoin_failed_range *next = ranges_of(map) + index;
        if (index < map->count && next->begin <= range.begin) {
            range.begin = next->end;
            continue;
        }
        quoin_failed_range gap = range;
        if (index < map->count)
            gap.end = QUOIN_MIN(gap.end, next->begin);
        fill_gap(map, index, gap);
        range.begin = gap.end;
    }
    quoin_failure_release(range.failure);
}

void quoin_failure_map_heal(quoin_failure_map *map, size_t begin, size_t end) {
    if (map->count && begin < end)
        cut(map, begin, end, UINT64_MAX);
}

void quoin_failure_map_clear(quoin_failure_map *map) {
    for (size_t i = 0; i < map->count; i++)
        quoin_failure_release(ranges_of(map)[i].failure);
    quoin_free(map->many);
    *map = (quoin_failure_map){0};
}

bool quoin_failure_map_is_valid(quoin_failure_map *map) {
    const quoin_failed_range *ranges = ranges_of(map);
    for (size_t i = 0; i < map->count; i++)
        if (!ranges[i].failure || ranges[i].begin >= ranges[i].end ||
            (i && ranges[i - 1].end > ranges[i].begin))
            return false;
    return true;
}
