/* model_spans.c: picks the bytes that a step works on, and holds them against other threads. */
#include <stdlib.h>

#include "model_state.h"

span retain_slot(model *m, size_t slot) {
    pthread_mutex_lock(&m->world->lock);
    span contents = m->world->slots[slot];
    quoin_buffer_retain(contents.buffer);
    contents.shadow->refs++;
    pthread_mutex_unlock(&m->world->lock);
    return contents;
}

void release_span(span part) {
    quoin_buffer_release(part.buffer);
    if (part.shadow && !--part.shadow->refs) {
        pthread_rwlock_destroy(&part.shadow->lock);
        free(part.shadow);
    }
}

void replace_slot(model *m, size_t slot, span contents) {
    pthread_mutex_lock(&m->world->lock);
    span old = m->world->slots[slot];
    m->world->slots[slot] = contents;
    pthread_mutex_unlock(&m->world->lock);
    release_span(old);
}

/* A focused step keeps to a few words of a few slots. */
enum { FOCUS_SLOTS = 5, FOCUS_WORDS = 4 };

/* Near either end of the slot, so that calls on a large buffer still meet. */
span pick_part(model *m, span slot, size_t count) {
    size_t room = slot.count - count, offset = pick(m, QUOIN_MIN(room, 2 * MAX_SPAN) + 1);
    slot.offset = pick(m, 2) ? offset : room - offset;
    if (m->is_focused)
        slot.offset = pick(m, 4) ? 0 : offset % FOCUS_WORDS;
    slot.words += slot.offset;
    slot.count = count;
    return slot;
}

/* Consumes the span's references. */
static bool hold(model *m, span slot, bool writes) {
    for (size_t i = 0; i < m->held_count; i++) {
        if (m->held[i].shadow == slot.shadow) {
            m->held[m->held_count++] = (span){.buffer = slot.buffer};
            slot.shadow->refs--;
            return true;
        }
    }
    pthread_rwlock_t *lock = &slot.shadow->lock;
    if (writes ? pthread_rwlock_trywrlock(lock) : pthread_rwlock_tryrdlock(lock)) {
        release_span(slot);
        return false;
    }
    m->held[m->held_count++] = slot;
    return true;
}

void release_held(model *m) {
    while (m->held_count) {
        span slot = m->held[--m->held_count];
        if (slot.shadow)
            pthread_rwlock_unlock(&slot.shadow->lock);
        release_span(slot);
    }
}

/* Returns the words of the shortest, or 0 if another thread is in the way. */
static size_t hold_slots(model *m, span *spans, size_t number, bool only_reads) {
    size_t least = SIZE_MAX;
    for (size_t i = 0; i < number; i++) {
        spans[i] = retain_slot(m, pick(m, m->is_focused ? FOCUS_SLOTS : SLOTS));
        if (!hold(m, spans[i], i == 0 && !only_reads))
            return 0;
        least = QUOIN_MIN(least, spans[i].count);
    }
    return least;
}

bool pick_spans_of(model *m, span *spans, size_t number, size_t count) {
    if (hold_slots(m, spans, number, false) < count)
        return false;
    for (size_t i = 0; i < number; i++)
        spans[i] = pick_part(m, spans[i], count);
    return true;
}

bool pick_spans(model *m, span *spans, size_t number, bool only_reads) {
    size_t longest = pick(m, 4) ? MAX_SPAN / 4 : MAX_SPAN;
    size_t most = hold_slots(m, spans, number, only_reads);
    if (!most)
        return false;
    most = QUOIN_MIN(most, longest);
    size_t count = 1 + pick(m, most);
    if (m->is_focused)
        count = QUOIN_MIN(count, FOCUS_WORDS);
    for (size_t i = 0; i < number; i++) {
        spans[i] = pick_part(m, spans[i], count);
        if (i && spans[i].shadow == spans[0].shadow && spans[i].words < spans[0].words + count &&
            spans[0].words < spans[i].words + count)
            return false;
    }
    return true;
}
