/* Each access links to the next command on its tracker. Following those links alone would cost each
 * of n failures n steps, when n commands write parts of one buffer. Two things prevent that.
 *
 * A command that has failed, or that neither reads nor heals, can never be affected. A walk that
 * passes it cuts it out of the chain, so no later walk meets it.
 *
 * A walk that still gets long builds an index of the rest of the chain: its accesses in order,
 * under a binary tree of their bounds. Later walks then skip the runs that lie outside the failed
 * bytes.
 */
#include "runtime/sched/successors.h"

#include "base/alloc.h"

enum { STEPS_WITHOUT_INDEX = 32 };

typedef struct bounds {
    size_t begin, end;
} bounds;

typedef struct indexed_access {
    uint64_t sequence;
    quoin_entry *entry; /* valid only for a walk that is still before it */
} indexed_access;

/* Covers the commands after one sequence number, up to the one that was then the latest. */
typedef struct quoin_access_index {
    uint64_t after;
    indexed_access latest;
    size_t steps_outside; /* that walks have taken among other commands */
    size_t count, leaves;
    indexed_access *accesses;
    bounds tree[]; /* node n has the children 2n and 2n + 1, and access i is node leaves + i */
} quoin_access_index;

/* ---- The chain ---- */

static bool can_be_affected(const quoin_entry *entry, const quoin_access *access) {
    return !entry->failure && access->mode & (QUOIN_ACCESS_READ | QUOIN_ACCESS_HEAL);
}

/* The link that leaves the command. Says whether a failure in the tracker can affect it. */
static quoin_entry **link_of(const quoin_entry *entry, const quoin_tracker *tracker,
                             bool *matters) {
    size_t last = 0;
    *matters = false;
    for (size_t i = 0; i < entry->access_count; i++) {
        if (entry->accesses[i].tracker == tracker) {
            last = i;
            *matters |= can_be_affected(entry, &entry->accesses[i]);
        }
    }
    return &quoin_entry_successors(entry)[last];
}

/* The latest command always stays, since the next one will be linked to it. */
static void cut_unaffected(quoin_entry **link, const quoin_tracker *tracker) {
    quoin_entry *kept = *link;
    bool matters;
    for (quoin_entry *next; (next = *link_of(kept, tracker, &matters)) != NULL && !matters;)
        kept = next;
    while (*link != kept) {
        quoin_entry *passed = *link;
        *link = kept;
        link = link_of(passed, tracker, &matters);
    }
}

/* ---- The index ---- */

/* Counts the accesses that can be affected from `entry` on, and lists them too, given an index. */
static size_t list_accesses(quoin_entry *entry, const quoin_tracker *tracker,
                            quoin_access_index *index) {
    size_t count = 0;
    for (bool matters; entry; entry = *link_of(entry, tracker, &matters)) {
        if (index)
            index->latest = (indexed_access){entry->sequence, entry};
        for (const quoin_access *access = entry->accesses;
             access < entry->accesses + entry->access_count; access++) {
            if (access->tracker != tracker || !can_be_affected(entry, access))
                continue;
            if (index) {
                index->accesses[count] = index->latest;
                index->tree[index->leaves + count] = (bounds){access->begin, access->end};
            }
            count++;
        }
    }
    return count;
}

/* NULL if the host is out of memory. */
static quoin_access_index *build_index(uint64_t after, quoin_entry *first,
                                       const quoin_tracker *tracker) {
    size_t count = list_accesses(first, tracker, NULL), leaves = 1;
    while (leaves < count)
        leaves *= 2;
    quoin_access_index *index =
        quoin_alloc(sizeof *index + 2 * leaves * sizeof(bounds) + count * sizeof(indexed_access));
    if (!index)
        return NULL;
    *index = (quoin_access_index){.after = after, .count = count, .leaves = leaves};
    index->accesses = (indexed_access *)(index->tree + 2 * leaves);
    list_accesses(first, tracker, index);
    for (size_t i = count; i < leaves; i++)
        index->tree[leaves + i] = (bounds){SIZE_MAX, 0};
    for (size_t node = leaves - 1; node > 0; node--) {
        const bounds *children = &index->tree[2 * node];
        index->tree[node] = (bounds){QUOIN_MIN(children[0].begin, children[1].begin),
                                     QUOIN_MAX(children[0].end, children[1].end)};
    }
    return index;
}

static size_t first_after(const quoin_access_index *index, uint64_t sequence) {
    size_t low = 0, high = index->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (index->accesses[middle].sequence > sequence)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/* The first command after the sequence number that overlaps the bytes, or else the latest. */
static quoin_entry *search(const quoin_access_index *index, uint64_t sequence, bounds bytes) {
    size_t first = first_after(index, sequence);
    for (size_t node = index->leaves + first; first < index->count;) {
        if (index->tree[node].begin < bytes.end && bytes.begin < index->tree[node].end) {
            if (node >= index->leaves)
                return index->accesses[node - index->leaves].entry;
            node *= 2;
            continue;
        }
        node++; /* on to the largest subtree that begins where this one ends */
        node >>= __builtin_ctzll(node);
        if (node == 1)
            break;
    }
    return index->latest.entry;
}

quoin_entry *quoin_next_affected(quoin_entry *entry, size_t access) {
    quoin_tracker *tracker = entry->accesses[access].tracker;
    quoin_entry **link = &quoin_entry_successors(entry)[access];
    if (!*link || *link == entry)
        return NULL;
    cut_unaffected(link, tracker);
    quoin_access_index *index = tracker->index;
    if (index && entry->sequence >= index->after && entry->sequence < index->latest.sequence)
        return search(index, entry->sequence,
                      (bounds){tracker->reached.begin, tracker->reached.end});

    /* An index serves until walking the commands that it lacks has cost as much as building it. */
    if (index && ++index->steps_outside > index->count + STEPS_WITHOUT_INDEX) {
        quoin_free(index);
        tracker->index = NULL;
        tracker->reached.steps = 0;
    } else if (!index && ++tracker->reached.steps == STEPS_WITHOUT_INDEX) {
        tracker->index = build_index(entry->sequence, *link, tracker);
    }
    return *link;
}
