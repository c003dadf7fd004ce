/* The heap's bookkeeping alone, with no device: seeded steps, each one verified. */
#include <stdlib.h>

#include "conformance/fixture.h"
#include "memory/relocation.h"

enum { TIMELINES = 5, OWNERS = 96, UNITS = 4096, BUDGET = UNITS * QUOIN_SLICE_ALIGNMENT };

typedef struct timeline {
    uint64_t issued, retired;
} timeline;

/* What the test knows of each 256 bytes of a page: who holds them, and what work uses them. */
typedef struct unit {
    const void *owner;
    uint64_t serials[TIMELINES];
} unit;

typedef struct model {
    quoin_heap heap;
    timeline timelines[TIMELINES];
    quoin_slice *owners[OWNERS];
    uint64_t seed;
    size_t inherited, relocations;
} model;

static bool retired(const quoin_heap_use *use) {
    return ((const timeline *)use->timeline)->retired >= use->serial;
}

static uint64_t below(model *m, uint64_t limit) {
    return next_random(&m->seed) % limit;
}

static void expect_valid(const quoin_heap *heap) {
    const char *problem = quoin_heap_verify(heap);
    if (problem)
        fail_msg("%s", problem);
}

static quoin_heap_page *add_page(model *m, quoin_heap_pool pool, uint64_t size) {
    unit *units = calloc(size / QUOIN_SLICE_ALIGNMENT, sizeof *units);
    quoin_heap_page *page = quoin_heap_add_page(&m->heap, pool, size, false, units);
    assert_non_null(page);
    return page;
}

static void remove_page(model *m, quoin_heap_page *page) {
    free(page->memory);
    quoin_heap_remove_page(&m->heap, page);
}

static unit *units_of(const quoin_slice *slice) {
    return (unit *)slice->page->memory + slice->offset / QUOIN_SLICE_ALIGNMENT;
}

static uint64_t serial_in(const quoin_heap_uses *uses, const timeline *line) {
    for (uint32_t i = 0; i < uses->count; i++)
        if (uses->items[i].timeline == line)
            return uses->items[i].serial;
    return 0;
}

/* Checks that the bytes had no owner, and that the slice names all the work that may touch them. */
static void claim(model *m, const quoin_slice *slice, const void *owner) {
    for (size_t i = 0; i < slice->size / QUOIN_SLICE_ALIGNMENT; i++) {
        unit *u = &units_of(slice)[i];
        assert_null(u->owner);
        u->owner = owner;
        for (size_t t = 0; t < TIMELINES; t++)
            if (u->serials[t] > m->timelines[t].retired)
                assert_true(serial_in(&slice->uses, &m->timelines[t]) >= u->serials[t]);
    }
    m->inherited += slice->uses.count > 0;
}

static void leave(model *m, const quoin_slice *slice, const quoin_heap_uses *uses) {
    for (size_t i = 0; i < slice->size / QUOIN_SLICE_ALIGNMENT; i++) {
        unit *u = &units_of(slice)[i];
        assert_ptr_equal(u->owner, slice->owner);
        u->owner = NULL;
        for (size_t t = 0; t < TIMELINES; t++)
            u->serials[t] = serial_in(uses, &m->timelines[t]);
    }
}

static void allocate(model *m, quoin_slice **owner) {
    quoin_heap_request request = {.size = 1 + below(m, (uint64_t)64 << below(m, 11)),
                                  .pool = (quoin_heap_pool)below(m, QUOIN_HEAP_POOL_COUNT),
                                  .timeline = &m->timelines[below(m, TIMELINES)],
                                  .owner = owner};
    assert_true(quoin_heap_prepare(&m->heap));
    *owner = quoin_heap_alloc(&m->heap, &request);
    uint64_t size = quoin_heap_page_size(&m->heap, &request);
    if (!*owner && size <= quoin_heap_budget_left(&m->heap)) {
        quoin_heap_page *page = add_page(m, request.pool, size);
        assert_true(quoin_heap_prepare(&m->heap));
        *owner = quoin_heap_carve(&m->heap, page->first, request.size, owner);
    }
    if (*owner) {
        assert_int_equal((*owner)->page->pool, request.pool);
        claim(m, *owner, owner);
    }
}

static void release(model *m, quoin_slice **owner) {
    quoin_heap_uses uses = (*owner)->uses;
    timeline *line = &m->timelines[below(m, TIMELINES)];
    if (below(m, 4) && uses.count < QUOIN_HEAP_MAX_USES && !serial_in(&uses, line))
        uses.items[uses.count++] = (quoin_heap_use){line, ++line->issued};
    leave(m, *owner, &uses);
    quoin_heap_release(&m->heap, *owner, &uses);
    *owner = NULL;
}

static void relocate(model *m) {
    quoin_relocation_begin_round(&m->heap);
    quoin_heap_page *page = quoin_relocation_choose(&m->heap, 0);
    if (!page)
        return;
    quoin_relocation plan;
    assert_true(quoin_relocation_create(&m->heap, page, &plan));
    if (plan.unplaced_bytes && plan.unplaced_bytes <= quoin_heap_budget_left(&m->heap))
        assert_true(
            quoin_relocation_place(&m->heap, &plan, add_page(m, page->pool, plan.unplaced_bytes)));
    expect_valid(&m->heap);
    if (plan.unplaced_bytes || !below(m, 4)) {
        quoin_relocation_abandon(&m->heap, &plan);
        return;
    }
    for (size_t i = 0; i < plan.count; i++) {
        const quoin_relocation_move *move = &plan.moves[i];
        assert_int_equal(move->to->uses.count, 0);
        assert_ptr_not_equal(move->to->page, page);
        claim(m, move->to, move->from->owner);
        *(quoin_slice **)move->from->owner = move->to;
    }
    quoin_relocation_commit(&m->heap, &plan);
    assert_int_equal(page->live_bytes, 0);
    remove_page(m, page);
    m->relocations++;
}

static void remove_unused_pages(model *m) {
    quoin_heap_sweep(&m->heap);
    for (quoin_heap_page *page = m->heap.pages, *next; page; page = next) {
        next = page->next;
        if (quoin_heap_page_unused(page))
            remove_page(m, page);
    }
}

static void step(model *m) {
    quoin_slice **owner = &m->owners[below(m, OWNERS)];
    timeline *line = &m->timelines[below(m, TIMELINES)];
    switch (below(m, 32)) {
    case 0: relocate(m); break;
    case 1: remove_unused_pages(m); break;
    case 2:
    case 3: line->retired += below(m, line->issued - line->retired + 1); break;
    default: (*owner ? release : allocate)(m, owner);
    }
}

static void random_steps_keep_the_invariant(void **state) {
    (void)state;
    for (uint64_t seed = 1; seed <= 3; seed++) {
        model *m = calloc(1, sizeof *m);
        m->seed = seed;
        quoin_heap_init(&m->heap, BUDGET, BUDGET, retired);
        for (int i = 0; i < 4000; i++) {
            step(m);
            expect_valid(&m->heap);
        }
        assert_true(m->inherited > 50 && m->relocations > 20);

        for (size_t i = 0; i < OWNERS; i++)
            if (m->owners[i])
                release(m, &m->owners[i]);
        for (size_t t = 0; t < TIMELINES; t++)
            m->timelines[t].retired = m->timelines[t].issued;
        remove_unused_pages(m);
        assert_null(m->heap.pages);
        quoin_heap_destroy(&m->heap);
        free(m);
    }
}

static quoin_slice *take(quoin_heap *heap, uint64_t size, const void *line) {
    assert_true(quoin_heap_prepare(heap));
    return quoin_heap_alloc(heap, &(quoin_heap_request){size, QUOIN_HEAP_LARGE, line, heap});
}

static quoin_heap *given_heap_with_page(uint64_t size) {
    quoin_heap *heap = calloc(1, sizeof *heap);
    quoin_heap_init(heap, UINT64_MAX, UINT64_MAX, retired);
    assert_non_null(quoin_heap_add_page(heap, QUOIN_HEAP_LARGE, size, false, NULL));
    return heap;
}

static void end_heap(quoin_heap *heap) {
    expect_valid(heap);
    for (quoin_slice *slice = heap->pages->first; slice;) {
        if (slice->state != QUOIN_SLICE_LIVE) {
            slice = slice->next;
            continue;
        }
        quoin_heap_release(heap, slice, NULL);
        slice = heap->pages->first;
    }
    quoin_heap_remove_page(heap, heap->pages);
    quoin_heap_destroy(heap);
    free(heap);
}

static void sizes_have_64_bits(void **state) {
    (void)state;
    uint64_t size = (UINT64_C(1) << 45) + 5, padded = size + 251;
    quoin_heap *heap = given_heap_with_page(2 * padded);
    assert_int_equal(take(heap, size, NULL)->offset, 0);
    assert_null(take(heap, padded + 1, NULL));
    assert_int_equal(take(heap, size, NULL)->offset, padded);
    assert_int_equal(heap->total.live_bytes, 2 * size);
    end_heap(heap);
}

static void a_busy_slice_is_taken_only_if_it_causes_no_wait_or_is_the_last(void **state) {
    (void)state;
    timeline ours = {0}, theirs = {0};
    quoin_heap *heap = given_heap_with_page(1024);
    quoin_heap_uses uses = {1, {{&ours, 7}}};
    quoin_heap_release(heap, take(heap, 256, NULL), &uses);

    quoin_slice *slice = take(heap, 256, &ours);
    assert_int_equal(serial_in(&slice->uses, &ours), 7);
    quoin_heap_release(heap, slice, &uses);
    assert_int_equal(take(heap, 256, &theirs)->uses.count, 0);
    assert_int_equal(take(heap, 512, NULL)->uses.count, 0);
    assert_int_equal(serial_in(&take(heap, 256, NULL)->uses, &ours), 7);
    end_heap(heap);
}

static void the_verifier_finds_damage(void **state) {
    (void)state;
    quoin_heap *heap = given_heap_with_page(4096);
    quoin_slice *slice = take(heap, 300, NULL);
    uint64_t *const fields[] = {&slice->size, &slice->next->offset, &slice->page->live_bytes,
                                &heap->total.live_bytes, &heap->spare[QUOIN_HEAP_LARGE].levels};
    for (size_t i = 0; i < QUOIN_COUNT(fields); i++) {
        *fields[i] += 256;
        assert_non_null(quoin_heap_verify(heap));
        *fields[i] -= 256;
    }
    end_heap(heap);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_steps_keep_the_invariant),
        cmocka_unit_test(sizes_have_64_bits),
        cmocka_unit_test(a_busy_slice_is_taken_only_if_it_causes_no_wait_or_is_the_last),
        cmocka_unit_test(the_verifier_finds_damage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
