#include "backend/cpu/crew.h"

#include "base/alloc.h"
#include "base/assert.h"

/* A kernel's arrays are in scratch memory, so its stack holds little but spilled registers. */
enum { STACK_BYTES = 8 << 20, RETRY_NS = 10000000 };

bool quoin_cpu_crew_init(quoin_cpu_crew *crew, uint32_t capacity,
                         void (*run)(quoin_cpu_member *self)) {
    *crew = (quoin_cpu_crew){.run = run, .capacity = capacity};
    if (!(crew->members = quoin_alloc_zeroed(capacity, sizeof *crew->members)))
        return false;
    pthread_mutex_init(&crew->mutex, NULL);
    for (uint32_t i = 0; i < capacity; i++) {
        crew->members[i].crew = crew;
        quoin_condition_init(&crew->members[i].wake);
    }
#ifdef __linux__
    if (sched_getaffinity(0, sizeof crew->processors, &crew->processors) != 0)
        CPU_ZERO(&crew->processors);
#endif
    return true;
}

static void *member_main(void *argument) {
    quoin_cpu_member *self = argument;
    pthread_mutex_lock(&self->crew->mutex);
    self->crew->run(self);
    QUOIN_ASSERT(self->ending);
    pthread_mutex_unlock(&self->crew->mutex);
    return NULL;
}

quoin_error *quoin_cpu_crew_start(quoin_cpu_crew *crew) {
    QUOIN_ASSERT(crew->count < crew->capacity);
    quoin_cpu_member *member = crew->members;
    while (member->present)
        member++;
    quoin_error *error = quoin_thread_start(&member->thread, STACK_BYTES, member_main, member);
    if (error)
        return error;
#ifdef __linux__
    /* The caller may be a thread that the application has pinned to one processor. */
    if (CPU_COUNT(&crew->processors))
        pthread_setaffinity_np(member->thread, sizeof crew->processors, &crew->processors);
#endif
    member->present = member->needed = true;
    crew->count++;
    return NULL;
}

bool quoin_cpu_crew_try_start(quoin_cpu_crew *crew) {
    if (crew->count == crew->capacity || quoin_now_ns() < crew->retry_ns)
        return false;
    quoin_error *error = quoin_cpu_crew_start(crew);
    if (!error)
        return true;
    quoin_error_release(error);
    crew->retry_ns = quoin_now_ns() + RETRY_NS;
    return false;
}

static void tell_to_end(quoin_cpu_member *member) {
    member->ending = true;
    if (member->asleep_on)
        pthread_cond_broadcast(member->asleep_on);
}

/* Call with the mutex held. Drops it for each join. */
static void join_ending(quoin_cpu_crew *crew) {
    QUOIN_DEFER_CANCELLATION;
    for (uint32_t i = 0; i < crew->capacity; i++) {
        quoin_cpu_member *member = &crew->members[i];
        if (!member->ending)
            continue;
        pthread_mutex_unlock(&crew->mutex);
        pthread_join(member->thread, NULL);
        pthread_mutex_lock(&crew->mutex);
        member->present = member->ending = false;
        member->asleep_on = NULL;
        crew->count--;
    }
}

void quoin_cpu_crew_trim(quoin_cpu_crew *crew, uint32_t kept, bool all) {
    pthread_mutex_lock(&crew->mutex);
    for (uint32_t i = kept; i < crew->capacity; i++) {
        quoin_cpu_member *member = &crew->members[i];
        if (member->asleep_on && (all || !member->needed))
            tell_to_end(member);
        member->needed = member->present && !member->asleep_on;
    }
    join_ending(crew);
    pthread_mutex_unlock(&crew->mutex);
}

void quoin_cpu_crew_destroy(quoin_cpu_crew *crew) {
    pthread_mutex_lock(&crew->mutex);
    for (uint32_t i = 0; i < crew->capacity; i++)
        if (crew->members[i].present)
            tell_to_end(&crew->members[i]);
    join_ending(crew);
    pthread_mutex_unlock(&crew->mutex);
    for (uint32_t i = 0; i < crew->capacity; i++)
        pthread_cond_destroy(&crew->members[i].wake);
    pthread_mutex_destroy(&crew->mutex);
    quoin_free(crew->members);
}
