#include "runtime/sched/control.h"

#include <string.h>

#include "base/alloc.h"

enum { PAGE_BYTES = 256 << 10, MANY_GROUPS = 2048, MAX_UNSEEN_EPOCHS = 64 };

typedef struct quoin_control_page {
    quoin_page page;
    size_t used;
    struct quoin_control_page *next;
} quoin_control_page;

/* ---- Blocks ---- */

quoin_error *quoin_control_allocate(quoin_queue *queue) {
    quoin_device *device = queue->device;
    if (device->limits.watches_records || queue->control.block.page)
        return NULL;
    quoin_control_page *page = device->scheduler->control_pages;
    if (!page || page->used + sizeof(quoin_abi_control) > PAGE_BYTES) {
        page = quoin_alloc_zeroed(1, sizeof *page);
        if (!page)
            return quoin_error_no_memory();
        quoin_error *error =
            device->ops->page_alloc(device->native, QUOIN_PAGE_CONTROL, PAGE_BYTES, &page->page);
        if (error) {
            quoin_free(page);
            return error;
        }
        page->next = device->scheduler->control_pages;
        device->scheduler->control_pages = page;
    }
    queue->control.block = (quoin_region){&page->page, page->used, sizeof(quoin_abi_control)};
    pthread_mutex_lock(&queue->interrupt.mutex);
    queue->interrupt.word = (quoin_region){&page->page, page->used, sizeof(uint32_t)};
    queue->interrupt.epoch = queue->control.epoch + 1;
    pthread_mutex_unlock(&queue->interrupt.mutex);
    page->used += quoin_align_up(sizeof(quoin_abi_control), QUOIN_PAGE_ALIGNMENT);
    return NULL;
}

QUOIN_UNSHARED void quoin_control_close(quoin_device *device) {
    for (quoin_control_page *page = device->scheduler->control_pages, *next; page; page = next) {
        next = page->next;
        device->ops->page_free(device->native, &page->page);
        quoin_free(page);
    }
}

void quoin_control_bind(const quoin_queue *queue, quoin_dispatch *dispatch,
                        quoin_abi_header *header) {
    const quoin_sched_batch *batch = queue->batches.open;
    dispatch->control = queue->control.block;
    header->control = dispatch->control.page->address + dispatch->control.offset;
    header->number = (uint16_t)((batch->first_number + batch->count) % QUOIN_ABI_COMMAND_NUMBERS);
    header->epoch = (uint8_t)queue->control.epoch;
    uint64_t groups = quoin_volume(dispatch->groups);
    if (dispatch->pipeline->manifest->flags & QUOIN_MANIFEST_LONG_LOOPS)
        header->flags |= QUOIN_ABI_TEST_EPOCH | (groups >= MANY_GROUPS ? QUOIN_ABI_MANY_GROUPS : 0);
}

/* ---- Stopping kernels ---- */

void quoin_control_stop_command(const quoin_entry *entry) {
    quoin_queue *queue = entry->batch->queue;
    const quoin_dispatch *dispatch = &quoin_entry_command(entry)->dispatch;
    uint64_t serial = entry->batch->serial;
    if (serial <= queue->batches.completed || serial > queue->batches.issued ||
        !quoin_entry_is_launch(entry) || !dispatch->control.page || !dispatch->control.page->host)
        return;
    quoin_abi_control *block = (quoin_abi_control *)quoin_region_host(dispatch->control);
    uint32_t number = ((const quoin_abi_header *)dispatch->arguments)->number;
    atomic_fetch_or((_Atomic uint32_t *)&block->faulted.words[number / 32], 1u << number % 32);
    queue->control.is_reset = false;
}

/* Needs the interrupt's mutex. A store stalls the kernels of other queues, so none is repeated. */
static quoin_error *store_epoch(quoin_queue *queue) {
    const quoin_device *device = queue->device;
    quoin_queue_interrupt *state = &queue->interrupt;
    if (state->stored_epoch == state->epoch)
        return NULL;
    quoin_error *error = NULL;
    if (state->word.page->host)
        atomic_store((_Atomic uint32_t *)quoin_region_host(state->word), state->epoch);
    else
        error = device->ops->store_now(device->native, state->word, state->epoch);
    if (!error)
        state->stored_epoch = state->epoch;
    return error;
}

/* If the store fails, quoin_control_cancel tries it again. */
void quoin_control_interrupt(quoin_queue *queue) {
    pthread_mutex_lock(&queue->interrupt.mutex);
    atomic_fetch_add(&queue->interrupt.waiters, 1);
    quoin_error_release(store_epoch(queue));
    pthread_mutex_unlock(&queue->interrupt.mutex);
}

/* Nothing is issued between a cancellation and the reset, so a second one in between has no more
 * kernels to stop. That keeps the epoch from running far ahead of any kernel's. */
void quoin_control_cancel(quoin_queue *queue) {
    if (!queue->control.block.page)
        return;
    pthread_mutex_lock(&queue->interrupt.mutex);
    queue->control.epoch = queue->interrupt.epoch;
    quoin_error *error = store_epoch(queue);
    pthread_mutex_unlock(&queue->interrupt.mutex);
    queue->control.is_reset = false;
    if (error)
        quoin_log_locked(queue->device, QUOIN_LOG_WARNING, "the kernels of '%s' may not stop: %s",
                         queue->label, quoin_error_message(error));
    quoin_error_release(error);
}

/* ---- Resetting ---- */

/* A thread that has interrupted the queue, and still waits for the lock, must also stop the kernels
 * that are about to be issued. */
QUOIN_LOCKED static void prepare_next_epoch(quoin_queue *queue) {
    pthread_mutex_lock(&queue->interrupt.mutex);
    if (queue->interrupt.epoch == queue->control.epoch)
        quoin_error_release(store_epoch(queue)); /* in case the cancellation's store failed */
    queue->interrupt.epoch = queue->control.epoch + 1;
    if (atomic_load(&queue->interrupt.waiters))
        quoin_error_release(store_epoch(queue));
    pthread_mutex_unlock(&queue->interrupt.mutex);
}

/* Kernels compare eight bits of the epoch, so one that lags by 129 would seem to be ahead. A batch
 * that waits for the stores may wait for other queues' kernels too, so few do. */
static bool must_follow_stores(quoin_queue_control *control) {
    if (control->epoch - control->seen_epoch < MAX_UNSEEN_EPOCHS)
        return false;
    control->seen_epoch = control->epoch;
    return true;
}

size_t quoin_control_reset(quoin_queue *queue, quoin_command commands[QUOIN_RESET_COMMANDS],
                           quoin_batch *batch) {
    static const uint32_t zero;
    quoin_queue_control *control = &queue->control;
    if (!quoin_control_needs_reset(queue))
        return 0;
    QUOIN_ASSERT(queue->batches.issued == queue->batches.retired || !control->is_used);
    control->is_reset = control->is_used = true;
    prepare_next_epoch(queue);
    size_t begin = offsetof(quoin_abi_control, alarm);
    quoin_region marks = {control->block.page, control->block.offset + begin,
                          control->block.size - begin};
    if (marks.page->host) {
        memset(quoin_region_host(marks), 0, marks.size);
        return 0;
    }
    batch->follows_stores = must_follow_stores(control);
    commands[0] = (quoin_command){.kind = QUOIN_COMMAND_FILL, .fill = {marks, &zero, sizeof zero}};
    return QUOIN_RESET_COMMANDS;
}
