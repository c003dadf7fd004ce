/* precompile.c: several threads share a list of launches, and make each on one dry-run stream.
 *
 * A thread that wants code which another is compiling waits for it. So the launches go in rounds:
 * the first of each kernel, then the second of each, and so on.
 */
#include <stdlib.h>

#include "base/alloc.h"
#include "runtime/core/reserved.h"
#include "runtime/launch/threads.h"
#include "runtime/stream/stream.h"

typedef struct task {
    const quoin_kernel_launch *launch;
    size_t round;
    quoin_error *error;
} task;

typedef struct task_list {
    quoin_stream *stream;
    task *tasks;
    size_t count;
} task_list;

static int by_position(const task *a, const task *b) {
    return (a->launch > b->launch) - (a->launch < b->launch);
}

static int by_kernel(const void *left, const void *right) {
    uintptr_t a = (uintptr_t)((const task *)left)->launch->kernel,
              b = (uintptr_t)((const task *)right)->launch->kernel;
    return a != b ? (a > b) - (a < b) : by_position(left, right);
}

static int by_round(const void *left, const void *right) {
    size_t a = ((const task *)left)->round, b = ((const task *)right)->round;
    return a != b ? (a > b) - (a < b) : by_position(left, right);
}

static void sort_into_rounds(task *tasks, size_t count) {
    qsort(tasks, count, sizeof *tasks, by_kernel);
    for (size_t i = 1; i < count; i++)
        if (tasks[i].launch->kernel == tasks[i - 1].launch->kernel)
            tasks[i].round = tasks[i - 1].round + 1;
    qsort(tasks, count, sizeof *tasks, by_round);
}

static void run_task(void *context, size_t index) {
    const task_list *list = context;
    task *next = &list->tasks[index];
    if (next->error)
        return;
    quoin_launch_desc desc = *next->launch->launch;
    desc.flags = QUOIN_LAUNCH_REFUSE;
    desc.error = &next->error;
    quoin_launch(list->stream, next->launch->kernel, &desc);
}

/* Consumes the tasks' errors. */
static quoin_error *first_error(const task_list *list, const quoin_kernel_launch *launches) {
    const task *first = NULL;
    for (const task *next = list->tasks; next < list->tasks + list->count; next++)
        if (next->error && (!first || by_position(next, first) < 0))
            first = next;
    quoin_error *error = first
                             ? quoin_error_wrap(quoin_error_retain(first->error),
                                                "precompiling launch %td", first->launch - launches)
                             : NULL;
    for (size_t i = 0; i < list->count; i++)
        quoin_error_release(list->tasks[i].error);
    return error;
}

static quoin_error *check_desc(const quoin_precompile_desc *desc) {
    if (desc->launch_count && !desc->launches)
        return quoin_error_create(QUOIN_INVALID_ARGUMENT, "the launches to precompile are NULL");
    quoin_error *error = QUOIN_CHECK_RESERVED(desc, "quoin_precompile_desc");
    for (size_t i = 0; i < desc->launch_count && !error; i++)
        error = desc->launches[i].launch
                    ? QUOIN_CHECK_RESERVED(&desc->launches[i], "quoin_kernel_launch")
                    : quoin_error_create(QUOIN_INVALID_ARGUMENT, "launch %zu has no descriptor", i);
    return error;
}

quoin_error *quoin_precompile(quoin_device *device, const quoin_precompile_desc *desc) {
    QUOIN_DEFER_CANCELLATION;
    static const quoin_precompile_desc defaults;
    desc = desc ? desc : &defaults;
    if (!device)
        return quoin_error_create(QUOIN_INVALID_ARGUMENT, "the device is NULL");
    task_list list = {.count = desc->launch_count};
    quoin_error *error = check_desc(desc);
    if (!error)
        error = quoin_stream_create(
            device, &(quoin_stream_desc){.label = "precompiling", .dry_run = true}, &list.stream);
    if (error)
        return error;
    list.tasks = quoin_alloc_zeroed(list.count, sizeof *list.tasks);
    if (list.tasks) {
        for (size_t i = 0; i < list.count; i++)
            list.tasks[i].launch = &desc->launches[i];
        sort_into_rounds(list.tasks, list.count);
        size_t threads = desc->threads ? desc->threads : device->processors;
        /* Each launch gets its own code first, or it might make do with the fully checked code. */
        list.stream->any_arguments = false;
        quoin_run_on_threads(device, threads, list.count, run_task, &list);
        list.stream->any_arguments = desc->any_arguments;
        if (desc->any_arguments)
            quoin_run_on_threads(device, threads, list.count, run_task, &list);
    }
    error = list.tasks ? first_error(&list, desc->launches) : quoin_error_no_memory();
    quoin_free(list.tasks);
    quoin_stream_release(list.stream);
    return error;
}
