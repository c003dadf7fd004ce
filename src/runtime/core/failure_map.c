/* A map of one range keeps it in place. A larger one is a tree of pieces, in which the last piece
 * is a gap and no gap follows another. An edit divides the pieces at both of its ends, paints what
 * lies between, and merges at the ends again. Only dividing needs memory. Where there is none, a
 * failure is widened, and a heal narrowed, to a division that exists.
 */
#include "runtime/core/failure_map.h"

#include "base/assert.h"
#include "runtime/core/failure_tree.h"

/* ---- Reading ---- */

bool quoin_failure_map_next(quoin_failure_map *map, size_t begin, size_t end,
                            quoin_failed_range *range) {
    quoin_failed_range first = map->one;
    if (map->tree) {
        first = quoin_failure_tree_piece(map->tree, begin);
        if (!first.failure && first.end < end)
            first = quoin_failure_tree_piece(map->tree, first.end);
    }
    first.begin = QUOIN_MAX(first.begin, begin);
    first.end = QUOIN_MIN(first.end, end);
    if (!first.failure || first.begin >= first.end)
        return false;
    *range = first;
    return true;
}

quoin_failure *quoin_failure_map_find(quoin_failure_map *map, size_t begin, size_t end) {
    quoin_failed_range range;
    return quoin_failure_map_next(map, begin, end, &range) ? range.failure : NULL;
}

/* ---- Between the two forms ---- */

/* Replaces all that the map holds. A range with no failure must be zeroed. */
static void set_one(quoin_failure_map *map, quoin_failed_range range) {
    quoin_failure_retain(range.failure);
    quoin_failure_map_clear(map);
    *map = (quoin_failure_map){.count = range.failure != NULL, .one = range};
}

/* False, with the map as it was, if the host is out of memory. */
static bool make_tree(quoin_failure_map *map) {
    if (map->tree)
        return true;
    quoin_failure_node *tree = NULL;
    if (!quoin_failure_tree_divide(&tree, 0) || !quoin_failure_tree_divide(&tree, map->one.begin) ||
        !quoin_failure_tree_divide(&tree, map->one.end)) {
        quoin_failure_tree_destroy(tree);
        return false;
    }
    quoin_failure_tree_paint(&tree, map->one);
    quoin_failure_map_clear(map);
    map->tree = tree;
    return true;
}

/* Paints a range whose ends are divisions, and gives up the tree if one range or none is left. */
static void finish_edit(quoin_failure_map *map, quoin_failed_range range) {
    if (range.begin < range.end)
        quoin_failure_tree_paint(&map->tree, range);
    quoin_failure_tree_merge(&map->tree, range.begin);
    quoin_failure_tree_merge(&map->tree, range.end);
    map->count = quoin_failure_tree_count(map->tree);

    quoin_failed_range first = {0};
    if (!quoin_failure_map_next(map, 0, SIZE_MAX, &first) ||
        !quoin_failure_map_find(map, first.end, SIZE_MAX))
        set_one(map, first);
}

/* ---- Adding ---- */

static bool covers(quoin_failed_range outer, quoin_failed_range inner) {
    return outer.begin <= inner.begin && inner.end <= outer.end;
}

static void widen(quoin_failed_range *range, quoin_failed_range other) {
    range->begin = QUOIN_MIN(range->begin, other.begin);
    range->end = QUOIN_MAX(range->end, other.end);
}

/* For a map with no tree. False, with the map as it was, if the result is several ranges. */
static bool add_in_place(quoin_failure_map *map, quoin_failed_range range) {
    quoin_failed_range *one = &map->one;
    if (!map->count || (covers(range, *one) && range.sequence >= one->sequence)) {
        set_one(map, range);
        return true;
    }
    if (range.failure == one->failure && range.sequence == one->sequence &&
        range.begin <= one->end && one->begin <= range.end) {
        widen(one, range);
        return true;
    }
    return covers(*one, range) && one->sequence > range.sequence;
}

static void add_to_tree(quoin_failure_map *map, quoin_failed_range range) {
    if (!quoin_failure_tree_divide(&map->tree, range.end)) {
        quoin_failed_range piece = quoin_failure_tree_piece(map->tree, range.end);
        if (piece.end == SIZE_MAX && !piece.failure)
            quoin_failure_tree_move_last(map->tree, range.end);
        else
            range.end = piece.end;
    }
    if (!quoin_failure_tree_divide(&map->tree, range.begin))
        range.begin = quoin_failure_tree_piece(map->tree, range.begin).begin;
    finish_edit(map, range);
}

void quoin_failure_map_add(quoin_failure_map *map, quoin_failed_range range) {
    QUOIN_ASSERT(range.failure);
    if (range.begin >= range.end || (!map->tree && add_in_place(map, range)))
        return;
    quoin_failure_retain(range.failure); /* it may be borrowed from a range that it displaces */
    if (make_tree(map))
        add_to_tree(map, range);
    else
        widen(&map->one, range);
    quoin_failure_release(range.failure);
}

/* ---- Healing ---- */

/* For a map with no tree, whose range the gap overlaps. False if the gap would split it. */
static bool heal_in_place(quoin_failure_map *map, quoin_failed_range gap) {
    if (covers(gap, map->one))
        quoin_failure_map_clear(map);
    else if (gap.begin <= map->one.begin)
        map->one.begin = gap.end;
    else if (gap.end >= map->one.end)
        map->one.end = gap.begin;
    else
        return false;
    return true;
}

void quoin_failure_map_heal(quoin_failure_map *map, size_t begin, size_t end) {
    quoin_failed_range gap = {.begin = begin, .end = end};
    if (!map->count || !quoin_failure_map_find(map, begin, end) ||
        (!map->tree && heal_in_place(map, gap)) || !make_tree(map))
        return;
    if (!quoin_failure_tree_divide(&map->tree, begin))
        gap.begin = quoin_failure_tree_piece(map->tree, begin).end;
    if (!quoin_failure_tree_divide(&map->tree, end))
        gap.end = quoin_failure_tree_piece(map->tree, end).begin;
    finish_edit(map, gap);
}

void quoin_failure_map_clear(quoin_failure_map *map) {
    quoin_failure_tree_destroy(map->tree);
    quoin_failure_release(map->one.failure);
    *map = (quoin_failure_map){0};
}

bool quoin_failure_map_is_valid(quoin_failure_map *map) {
    if (!map->tree)
        return map->one.failure ? map->count == 1 && map->one.begin < map->one.end : !map->count;
    if (map->one.failure || !quoin_failure_tree_is_valid(map->tree) ||
        map->count != quoin_failure_tree_count(map->tree))
        return false;
    quoin_failed_range piece = quoin_failure_tree_piece(map->tree, 0);
    for (size_t i = 1; i < map->count; i++) {
        quoin_failed_range next = quoin_failure_tree_piece(map->tree, piece.end);
        if (!piece.failure && !next.failure)
            return false;
        piece = next;
    }
    return map->count > 2 && !piece.failure;
}
