/* Each block is a mapping of its own, so that it really goes back to the system. Whoever wants an
 * idle block, be it the slot's own thread, takes it with an atomic exchange. So a kernel whose slot
 * already has a block takes no lock. */
#include "backend/cpu/scratch.h"

#include <sys/mman.h>
#include <time.h>

#include "base/abi.h"
#include "base/alloc.h"
#include "base/assert.h"
#include "base/os.h"

enum {
    GRANULE_BYTES = 64 << 10,
    POLL_NS = 1000000,
    /* The blocks in use may belong to kernels that never end, so a wait for room is limited. */
    PATIENCE_NS = 500000000
};

typedef struct block {
    size_t size; /* of the mapping */
    _Alignas(QUOIN_ABI_LOCAL_ALIGNMENT) char space[];
} block;

/* Padded against false sharing. */
typedef struct slot_state {
    _Atomic(block *) idle;
    atomic_bool needed; /* since the last trim */
    char padding[112];
} slot_state;

struct quoin_cpu_scratch {
    pthread_mutex_t mutex; /* held to map a block */
    size_t limit_bytes;
    atomic_size_t bytes;
    atomic_uint large_count;
    uint64_t exceeded_ns; /* when a kernel last gave up waiting for room */
    uint32_t slot_count;
    slot_state slots[];
};

static bool is_large(size_t mapping_bytes) {
    return mapping_bytes > QUOIN_CPU_SMALL_SCRATCH_BYTES;
}

static size_t mapping_bytes(size_t size) {
    return quoin_align_up(sizeof(block) + size, GRANULE_BYTES);
}

/* Accepts NULL. */
static void unmap(quoin_cpu_scratch *scratch, block *old) {
    if (!old)
        return;
    size_t size = old->size;
    munmap(old, size);
    scratch->bytes -= size;
    scratch->large_count -= is_large(size);
}

static block *map(quoin_cpu_scratch *scratch, size_t size) {
    block *fresh = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    if (fresh == MAP_FAILED)
        return NULL;
    fresh->size = size;
    scratch->bytes += size;
    scratch->large_count += is_large(size);
    return fresh;
}

static bool has_room(const quoin_cpu_scratch *scratch, size_t size) {
    return !is_large(size) || !scratch->large_count ||
           scratch->bytes + size <= scratch->limit_bytes;
}

/* Takes other slots' idle blocks until one is large enough, and unmaps the rest. */
static block *take_from_others(quoin_cpu_scratch *scratch, size_t size) {
    for (uint32_t i = 0; i < scratch->slot_count; i++) {
        block *other = atomic_exchange(&scratch->slots[i].idle, NULL);
        if (other && other->size >= size)
            return other;
        unmap(scratch, other);
    }
    return NULL;
}

/* Call with the mutex held. */
static block *find_block(quoin_cpu_scratch *scratch, size_t size) {
    block *found = has_room(scratch, size) ? map(scratch, size) : NULL;
    if (!found)
        found = take_from_others(scratch, size);
    if (!found && has_room(scratch, size))
        found = map(scratch, size);
    return found;
}

void *quoin_cpu_scratch_try_take(quoin_cpu_scratch *scratch, uint32_t slot, size_t size) {
    QUOIN_ASSERT(slot < scratch->slot_count);
    size = mapping_bytes(size);
    block *own = atomic_exchange(&scratch->slots[slot].idle, NULL);
    if (!own || own->size < size) {
        unmap(scratch, own);
        pthread_mutex_lock(&scratch->mutex);
        own = find_block(scratch, size);
        pthread_mutex_unlock(&scratch->mutex);
    }
    if (!own)
        return NULL;
    /* Small kernels do not keep a large block alive. */
    if (!is_large(own->size) || size >= own->size / 4)
        atomic_store_explicit(&scratch->slots[slot].needed, true, memory_order_relaxed);
    return own->space;
}

void *quoin_cpu_scratch_take(quoin_cpu_scratch *scratch, uint32_t slot, size_t size,
                             const _Atomic uint32_t *stop) {
    void *space = quoin_cpu_scratch_try_take(scratch, slot, size);
    if (space)
        return space;
    QUOIN_DEFER_CANCELLATION;
    size = mapping_bytes(size);
    for (uint64_t start_ns = quoin_now_ns(); !*stop;) {
        pthread_mutex_lock(&scratch->mutex);
        bool others_have_blocks = scratch->large_count;
        block *found = find_block(scratch, size);
        uint64_t now_ns = quoin_now_ns();
        bool gives_up = !found && now_ns >= QUOIN_MAX(start_ns, scratch->exceeded_ns) + PATIENCE_NS;
        if (gives_up && (found = map(scratch, size)))
            scratch->exceeded_ns = now_ns;
        pthread_mutex_unlock(&scratch->mutex);
        if (found)
            return found->space;
        if (gives_up || !others_have_blocks)
            break;
        nanosleep(&(struct timespec){.tv_nsec = POLL_NS}, NULL);
    }
    return NULL;
}

void quoin_cpu_scratch_put(quoin_cpu_scratch *scratch, uint32_t slot, void *space) {
    block *own = QUOIN_CONTAINER_OF(space, block, space);
    QUOIN_ASSERT(!scratch->slots[slot].idle);
    if (is_large(own->size) && scratch->large_count > 1 && scratch->bytes > scratch->limit_bytes)
        unmap(scratch, own);
    else
        atomic_store_explicit(&scratch->slots[slot].idle, own, memory_order_release);
}

void quoin_cpu_scratch_trim(quoin_cpu_scratch *scratch, bool all) {
    for (uint32_t i = 0; i < scratch->slot_count; i++)
        if (!atomic_exchange(&scratch->slots[i].needed, false) || all)
            unmap(scratch, atomic_exchange(&scratch->slots[i].idle, NULL));
}

size_t quoin_cpu_scratch_bytes(const quoin_cpu_scratch *scratch) {
    return scratch->bytes;
}

quoin_cpu_scratch *quoin_cpu_scratch_create(uint32_t slot_count, size_t limit_bytes) {
    quoin_cpu_scratch *scratch =
        quoin_alloc_zeroed(1, sizeof *scratch + slot_count * sizeof(slot_state));
    if (!scratch)
        return NULL;
    pthread_mutex_init(&scratch->mutex, NULL);
    scratch->limit_bytes = limit_bytes;
    scratch->slot_count = slot_count;
    return scratch;
}

void quoin_cpu_scratch_destroy(quoin_cpu_scratch *scratch) {
    if (!scratch)
        return;
    quoin_cpu_scratch_trim(scratch, true);
    QUOIN_ASSERT(scratch->bytes == 0);
    pthread_mutex_destroy(&scratch->mutex);
    quoin_free(scratch);
}
