/* A queue's table lists ranges of bytes, each with its causes: the pending commands whose failure
 * would fail it. A command's causes are those of the ranges that it reads, and itself if it can
 * fail. It adds them to the ranges that it writes, after clearing those that it heals. This is what
 * propagate.c does for one fault, done ahead of time for them all.
 *
 * The table is brought up to date only when a launch needs a guard, so other launches pay nothing.
 * It never splits a range, and it has a fixed size. What it cannot say exactly, it turns into a
 * hold.
 */
#include "runtime/sched/guard.h"

#include <string.h>

#include "base/alloc.h"

enum { MAX_RANGES = 128, WORD_BITS = 32 };

typedef struct cause_set {
    uint64_t latest; /* the serial of the latest cause. Once it has retired, all is known */
    uint64_t hold;   /* the serial of the latest cause that is not in the set */
    quoin_abi_command_set set;
} cause_set;

typedef struct guarded_range {
    const quoin_tracker *tracker; /* only compared */
    size_t begin, end;
    cause_set causes;
} guarded_range;

typedef struct quoin_guard_table {
    /* The first command that the table has not taken in. The batch is valid until it retires. */
    const quoin_sched_batch *batch;
    uint64_t serial;
    size_t index;

    uint64_t evicted; /* the latest cause of a range that there was no room for */
    size_t count;
    guarded_range ranges[MAX_RANGES];
} quoin_guard_table;

/* The host will know the faults up to this serial before it issues anything enqueued from now on.
 */
QUOIN_LOCKED static uint64_t known_serial(const quoin_queue *queue) {
    return QUOIN_MAX(queue->batches.retired, queue->guard.latest_hold);
}

/* ---- Causes and ranges ---- */

static void add_causes(cause_set *to, const cause_set *from) {
    to->latest = QUOIN_MAX(to->latest, from->latest);
    to->hold = QUOIN_MAX(to->hold, from->hold);
    for (size_t i = 0; i < QUOIN_COUNT(to->set.words); i++)
        to->set.words[i] |= from->set.words[i];
}

static bool overlaps(const guarded_range *range, const quoin_access *access) {
    return range->tracker == access->tracker && range->begin < access->end &&
           access->begin < range->end;
}

static void find_causes(const quoin_guard_table *table, const quoin_access *accesses, size_t count,
                        cause_set *found) {
    *found = (cause_set){0};
    for (const quoin_access *access = accesses; access < accesses + count; access++)
        for (size_t i = 0; access->mode & QUOIN_ACCESS_READ && i < table->count; i++)
            if (overlaps(&table->ranges[i], access))
                add_causes(found, &table->ranges[i].causes);
}

static void remove_range(quoin_guard_table *table, size_t index) {
    table->ranges[index] = table->ranges[--table->count];
}

/* A range that is healed only in part keeps its causes, but no guard may name them any more. */
static void heal(quoin_guard_table *table, const quoin_access *access) {
    for (size_t i = table->count; i-- > 0;) {
        guarded_range *range = &table->ranges[i];
        if (!overlaps(range, access))
            continue;
        if (access->begin <= range->begin && range->end <= access->end)
            remove_range(table, i);
        else
            range->causes =
                (cause_set){.latest = range->causes.latest, .hold = range->causes.latest};
    }
}

static void evict_oldest(quoin_guard_table *table) {
    size_t oldest = 0;
    for (size_t i = 1; i < table->count; i++)
        if (table->ranges[i].causes.latest < table->ranges[oldest].causes.latest)
            oldest = i;
    table->evicted = QUOIN_MAX(table->evicted, table->ranges[oldest].causes.latest);
    remove_range(table, oldest);
}

static void add_range(quoin_guard_table *table, const quoin_access *access,
                      const cause_set *added) {
    for (guarded_range *range = table->ranges; range < table->ranges + table->count; range++) {
        if (range->tracker == access->tracker && range->begin == access->begin &&
            range->end == access->end) {
            add_causes(&range->causes, added);
            return;
        }
    }
    if (table->count == MAX_RANGES)
        evict_oldest(table);
    table->ranges[table->count++] =
        (guarded_range){access->tracker, access->begin, access->end, *added};
}

/* ---- Taking in the pending commands ---- */

static void add_own_cause(cause_set *found, const quoin_entry *entry, uint32_t number) {
    const quoin_dispatch *dispatch = &quoin_entry_command(entry)->dispatch;
    if (!quoin_entry_is_launch(entry) || !quoin_guard_is_fallible(dispatch))
        return;
    /* An indirect launch that is empty heals nothing, and the control block does not show that. */
    bool may_not_heal = entry->displaced != NULL;
    for (size_t i = 0; dispatch->indirect.page && i < entry->access_count; i++)
        may_not_heal |= (entry->accesses[i].mode & QUOIN_ACCESS_HEAL) != 0;
    found->latest = entry->batch->serial;
    if (may_not_heal || !dispatch->control.page)
        found->hold = found->latest;
    else
        found->set.words[number / WORD_BITS] |= UINT32_C(1) << number % WORD_BITS;
}

/* The commands that last had the next numbers have retired, but sets may still name them. */
static void free_numbers(quoin_guard_table *table, uint32_t number) {
    for (size_t i = 0; number % WORD_BITS == 0 && i < table->count; i++)
        table->ranges[i].causes.set.words[number / WORD_BITS] = 0;
}

static void take_in(quoin_guard_table *table, const quoin_sched_batch *batch, size_t index) {
    const quoin_entry *entry = &batch->entries[index];
    uint32_t number = (uint32_t)(batch->first_number + index) % QUOIN_ABI_COMMAND_NUMBERS;
    free_numbers(table, number);
    cause_set found;
    find_causes(table, entry->accesses, entry->access_count, &found);
    add_own_cause(&found, entry, number);
    for (size_t i = 0; i < entry->access_count; i++)
        if (entry->accesses[i].mode & QUOIN_ACCESS_HEAL)
            heal(table, &entry->accesses[i]);
    for (size_t i = 0; found.latest && i < entry->access_count; i++)
        if (entry->accesses[i].mode & QUOIN_ACCESS_WRITE)
            add_range(table, &entry->accesses[i], &found);
}

QUOIN_LOCKED static void catch_up(const quoin_queue *queue, quoin_guard_table *table) {
    uint64_t known = known_serial(queue);
    for (size_t i = table->count; i-- > 0;)
        if (table->ranges[i].causes.latest <= known)
            remove_range(table, i);
    const quoin_sched_batch *batch = table->batch;
    size_t index = table->index;
    if (table->serial <= known) {
        QUOIN_ASSERT(!table->count);
        index = 0;
        for (batch = quoin_queue_first_batch(queue); batch->serial <= known;)
            batch = quoin_queue_next_batch(queue, batch);
    }
    for (;; batch = quoin_queue_next_batch(queue, batch), index = 0) {
        while (index < batch->count)
            take_in(table, batch, index++);
        if (batch == queue->batches.open)
            break;
    }
    table->batch = batch;
    table->serial = batch->serial;
    table->index = index;
}

/* ---- Guards ---- */

/* A guard may also name commands that have retired. If one of those faulted, the control block is
 * reset before the launch is issued. */
static void write_guard(const quoin_dispatch *dispatch, void *block, const cause_set *found) {
    memcpy((char *)block + dispatch->argument_bytes - sizeof found->set, &found->set,
           sizeof found->set);
    ((quoin_abi_header *)block)->flags |= QUOIN_ABI_TEST_GUARD;
}

uint64_t quoin_guard_launch(quoin_queue *queue, const quoin_dispatch *dispatch, void *block,
                            const quoin_access *accesses, size_t count) {
    const quoin_backend_info *limits = &queue->device->limits;
    QUOIN_ASSERT(limits->in_flight_commands + limits->batch_commands + WORD_BITS <=
                 QUOIN_ABI_COMMAND_NUMBERS);
    quoin_queue_guard *guard = &queue->guard;
    if (guard->fallible <= known_serial(queue))
        return 0;
    if (!guard->table && !(guard->table = quoin_alloc_zeroed(1, sizeof *guard->table)))
        return guard->fallible;

    cause_set found;
    catch_up(queue, guard->table);
    find_causes(guard->table, accesses, count, &found);
    const quoin_manifest *manifest = dispatch->pipeline->manifest;
    bool is_guarded = manifest && manifest->flags & QUOIN_MANIFEST_GUARDED;
    uint64_t hold = QUOIN_MAX(guard->unguardable, guard->table->evicted);
    hold = QUOIN_MAX(hold, is_guarded ? found.hold : found.latest);
    if (found.latest > hold)
        write_guard(dispatch, block, &found);
    return hold > known_serial(queue) ? hold : 0;
}

QUOIN_UNSHARED void quoin_guard_close(quoin_queue *queue) {
    quoin_free(queue->guard.table);
}
