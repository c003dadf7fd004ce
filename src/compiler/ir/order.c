/* order.c: sorts a range of vertices by their strongly connected components, which Tarjan's
 * algorithm finds. Then it takes an entry out of each component, and sorts the rest of that again.
 */
#include "compiler/ir/order.h"

#include <string.h>

typedef struct vertex {
    uint32_t position;    /* in the order */
    uint32_t number, low; /* Tarjan's; the first is 0 until the vertex is visited */
    uint32_t component;   /* the position at which that begins, or OPEN */
    uint32_t filled;      /* of a component that begins at this index: where its next vertex goes */
    size_t next_edge;
    bool is_entry; /* an edge from outside its component leads to it */
} vertex;

#define OPEN UINT32_MAX

typedef struct sorter {
    const quoin_ir_edges *edges;
    vertex *vertices;
    uint32_t *order, *path, *stack;
    uint32_t first, end; /* the positions that are being sorted */
    uint32_t unplaced;   /* those from here on belong to finished components */
    uint32_t visited;
} sorter;

static bool is_sorted_now(const sorter *s, uint32_t index) {
    return s->vertices[index].position >= s->first && s->vertices[index].position < s->end;
}

/* Finds the components that the root reaches. Each takes the last free positions. */
static void search_from(sorter *s, uint32_t root) {
    uint32_t length = 0, stacked = 0;
    s->path[length++] = root;
    while (length) {
        uint32_t index = s->path[length - 1];
        vertex *v = &s->vertices[index];
        if (!v->number) {
            v->number = v->low = ++s->visited;
            s->stack[stacked++] = index;
        }
        if (v->next_edge < s->edges[index].count) {
            uint32_t next = s->edges[index].items[v->next_edge];
            vertex *w = &s->vertices[next];
            if (is_sorted_now(s, next) && !w->number) {
                s->path[length++] = next; /* this edge is looked at again on the way back */
                continue;
            }
            if (is_sorted_now(s, next) && w->component == OPEN)
                v->low = QUOIN_MIN(v->low, w->low);
            else
                w->is_entry = true;
            v->next_edge++;
            continue;
        }
        length--;
        if (v->low < v->number)
            continue;
        uint32_t top = stacked;
        while (s->stack[--stacked] != index) {
        }
        s->unplaced -= top - stacked;
        s->vertices[s->unplaced].filled = s->unplaced;
        for (uint32_t i = stacked; i < top; i++)
            s->vertices[s->stack[i]].component = s->unplaced;
    }
}

/* Moves a cycle's first entry to its front. */
static void choose_head(sorter *s, uint32_t first, uint32_t end) {
    uint32_t at = first;
    while (at < end && !s->vertices[s->order[at]].is_entry)
        at++;
    uint32_t head = s->order[at < end ? at : first];
    if (at < end)
        memmove(s->order + first + 1, s->order + first, (at - first) * sizeof *s->order);
    s->order[first] = head;
    for (size_t i = 0; i < s->edges[head].count; i++)
        s->vertices[s->edges[head].items[i]].is_entry = true;
}

static void sort(sorter *s, uint32_t first, uint32_t end, uint32_t depth) {
    s->first = first;
    s->end = s->unplaced = end;
    for (uint32_t at = first; at < end; at++) {
        vertex *v = &s->vertices[s->order[at]];
        v->position = at;
        v->number = 0;
        v->next_edge = 0;
        v->component = OPEN;
    }
    for (uint32_t at = end; at > first; at--)
        if (!s->vertices[s->order[at - 1]].number)
            search_from(s, s->order[at - 1]);

    memcpy(s->path, s->order + first, (end - first) * sizeof *s->order);
    for (uint32_t i = 0; i < end - first; i++) {
        vertex *v = &s->vertices[s->path[i]];
        v->position = s->vertices[v->component].filled++;
        s->order[v->position] = s->path[i];
    }
    for (uint32_t at = first, next; at < end; at = next) {
        next = s->vertices[at].filled;
        if (next - at < 2 || !depth)
            continue;
        choose_head(s, at, next);
        s->vertices[s->order[at]].position = at;
        sort(s, at + 1, next, depth - 1);
    }
}

uint32_t *quoin_ir_weak_order(quoin_arena *arena, const quoin_ir_edges *edges, uint32_t count,
                              uint32_t depth) {
    sorter s = {.edges = edges,
                .vertices = QUOIN_NEW_ARRAY(arena, vertex, count),
                .order = QUOIN_NEW_ARRAY(arena, uint32_t, count),
                .path = QUOIN_NEW_ARRAY(arena, uint32_t, count),
                .stack = QUOIN_NEW_ARRAY(arena, uint32_t, count)};
    for (uint32_t i = 0; i < count; i++)
        s.order[i] = i;
    sort(&s, 0, count, depth);
    return s.order;
}
