#include "memory/relocation.h"

#include "base/alloc.h"
#include "base/assert.h"
#include "base/modes.h"

void quoin_relocation_begin_round(quoin_heap *heap) {
    heap->round++;
}

quoin_heap_page *quoin_relocation_choose(quoin_heap *heap, double min_waste) {
    quoin_heap_page *best = NULL;
    quoin_modes modes = quoin_modes_reset();
    for (quoin_heap_page *page = heap->pages; page; page = page->next) {
        if (page->round == heap->round || !page->live_bytes)
            continue;
        double waste =
            page->swapped ? 1 : (double)(page->size - page->live_bytes) / (double)page->size;
        if (waste > min_waste) {
            best = page;
            min_waste = waste;
        }
    }
    quoin_modes_restore(&modes);
    if (best)
        best->round = heap->round;
    return best;
}

bool quoin_relocation_create(quoin_heap *heap, quoin_heap_page *page, quoin_relocation *plan) {
    *plan = (quoin_relocation){.page = page, .unplaced_bytes = page->live_bytes};
    quoin_heap_close_page(heap, page);
    size_t count = 0;
    for (const quoin_slice *slice = page->first; slice; slice = slice->next)
        count += slice->state == QUOIN_SLICE_LIVE;
    plan->moves = quoin_alloc_zeroed(count, sizeof *plan->moves);
    if (!plan->moves)
        return false;

    for (quoin_slice *slice = page->first; slice; slice = slice->next) {
        if (slice->state != QUOIN_SLICE_LIVE)
            continue;
        if (!quoin_heap_prepare(heap))
            return false;
        quoin_slice *to = quoin_heap_alloc_idle(heap, page->pool, slice->requested_bytes, NULL);
        plan->moves[plan->count++] = (quoin_relocation_move){slice, to};
        if (to)
            plan->unplaced_bytes -= slice->size;
    }
    return true;
}

bool quoin_relocation_place(quoin_heap *heap, quoin_relocation *plan, quoin_heap_page *page) {
    QUOIN_ASSERT(page != plan->page && quoin_heap_page_unused(page));
    QUOIN_ASSERT(page->size >= plan->unplaced_bytes);
    quoin_slice *spare = page->first;
    for (size_t i = 0; i < plan->count; i++) {
        quoin_relocation_move *move = &plan->moves[i];
        if (move->to)
            continue;
        if (!quoin_heap_prepare(heap))
            return false;
        move->to = quoin_heap_carve(heap, spare, move->from->requested_bytes, NULL);
        plan->unplaced_bytes -= move->from->size;
        spare = move->to->next;
    }
    return true;
}

void quoin_relocation_commit(quoin_heap *heap, quoin_relocation *plan) {
    QUOIN_ASSERT(plan->page->closed && plan->unplaced_bytes == 0);
    for (size_t i = 0; i < plan->count; i++)
        quoin_heap_move(heap, plan->moves[i].from, plan->moves[i].to);
    QUOIN_ASSERT(plan->page->live_bytes == 0);
    quoin_free(plan->moves);
}

void quoin_relocation_abandon(quoin_heap *heap, quoin_relocation *plan) {
    for (size_t i = 0; i < plan->count; i++)
        if (plan->moves[i].to)
            quoin_heap_release(heap, plan->moves[i].to, NULL);
    quoin_heap_open_page(heap, plan->page);
    quoin_free(plan->moves);
}
