/* device.c: the CPU as a device: its threads, and its pages. */
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "backend/cpu/cpu.h"
#include "base/alloc.h"
#include "base/modes.h"

enum { HUGE_PAGE_BYTES = 2 << 20 };

/* This many queues run at once, or one for each processor if that is more. Their threads' stacks
 * take 512 MiB of address space. */
enum { MIN_RUNNING_QUEUES = 64 };

/* Scratch memory may take a sixteenth of the host's, up to this. */
enum { MAX_SCRATCH_BYTES = 1 << 30 };

/* What stays idle from one trim to the next is given back. */
enum { TRIM_PERIOD_NS = 500000000 };

static quoin_error *cpu_count(uint32_t *count) {
    *count = 1;
    return NULL;
}

static quoin_error *cpu_query(uint32_t index, quoin_backend_info *info) {
    (void)index;
    return quoin_cpu_describe(info);
}

static void cpu_close(void *native) {
    quoin_cpu_device *device = native;
    quoin_cpu_executor_destroy(device->executor);
    quoin_cpu_pool_destroy(device->pool);
    pthread_mutex_destroy(&device->trim_mutex);
    quoin_cpu_toolchain_destroy(device->toolchain);
    quoin_free(device);
}

static quoin_error *prepare_threads(quoin_cpu_device *device, const quoin_backend_info *info) {
    uint32_t running_queues = QUOIN_MAX(info->compute_units, MIN_RUNNING_QUEUES);
    quoin_cpu_pool_desc desc = {
        .thread_count = info->compute_units,
        .runner_count = quoin_cpu_executor_runner_count(running_queues),
        .scratch_limit_bytes = QUOIN_MIN(info->memory_bytes / 16, MAX_SCRATCH_BYTES),
    };
    device->pool = quoin_cpu_pool_create(&desc);
    if (device->pool)
        device->executor =
            quoin_cpu_executor_create(device->pool, running_queues, quoin_cpu_queue_run);
    return device->executor ? NULL : quoin_error_no_memory();
}

static quoin_error *cpu_open(const quoin_backend_desc *desc, void **native,
                             quoin_backend_info *info) {
    if (desc->index)
        return quoin_error_create(QUOIN_NO_DEVICE, "the CPU is one device, with index 0");
    quoin_cpu_device *device = quoin_alloc_zeroed(1, sizeof *device);
    if (!device)
        return quoin_error_no_memory();
    pthread_mutex_init(&device->trim_mutex, NULL);
    quoin_error *error = quoin_cpu_describe(info);
    device->isa = (quoin_isa)info->target.isa;
    if (!error)
        error = quoin_cpu_toolchain_create(desc->cc, info, &device->toolchain);
    if (!error)
        error = prepare_threads(device, info);
    if (error)
        cpu_close(device);
    else
        *native = device;
    return error;
}

static quoin_overhead cpu_overhead(void *native) {
    quoin_cpu_device *device = native;
    size_t scratch_bytes = quoin_cpu_pool_scratch_bytes(device->pool);
    uint32_t workers = quoin_cpu_pool_worker_count(device->pool);
    uint32_t executors = quoin_cpu_executor_thread_count(device->executor);
    bool can_shrink = scratch_bytes || workers || executors > 1;
    return (quoin_overhead){
        .scratch_bytes = scratch_bytes,
        .threads = workers + executors,
        .trim_ns = can_shrink ? device->trimmed_ns + TRIM_PERIOD_NS : QUOIN_NEVER,
    };
}

static void cpu_trim(void *native, bool all) {
    quoin_cpu_device *device = native;
    pthread_mutex_lock(&device->trim_mutex);
    quoin_cpu_executor_trim(device->executor, all);
    quoin_cpu_pool_trim(device->pool, all);
    device->trimmed_ns = quoin_now_ns();
    pthread_mutex_unlock(&device->trim_mutex);
}

static quoin_error *cpu_page_alloc(void *native, quoin_page_kind kind, size_t size,
                                   quoin_page *page) {
    (void)native;
    /* A mapping goes back to the system when it is freed. A large one starts on a huge page. */
    size_t system_page = (size_t)sysconf(_SC_PAGESIZE), length = quoin_align_up(size, system_page);
    size_t alignment = size >= HUGE_PAGE_BYTES ? HUGE_PAGE_BYTES : system_page;
    size_t slack = alignment - system_page;
    char *base = mmap(NULL, length + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    if (base == MAP_FAILED)
        return quoin_error_create(QUOIN_OUT_OF_MEMORY, "the system refused %zu bytes: %s", size,
                                  quoin_errno_text(errno));
    size_t head = quoin_align_up((uintptr_t)base, alignment) - (uintptr_t)base;
    if (head)
        munmap(base, head);
    if (slack > head)
        munmap(base + head + length, slack - head);
#ifdef MADV_HUGEPAGE
    if (slack)
        madvise(base + head, length, MADV_HUGEPAGE);
#endif
    *page = (quoin_page){
        .host = base + head, .address = (uintptr_t)(base + head), .size = size, .kind = kind};
    return NULL;
}

static quoin_error *cpu_page_import(void *native, void *memory, size_t size, bool read_only,
                                    quoin_page *page, size_t *offset) {
    (void)native;
    (void)read_only;
    *offset = (uintptr_t)memory % QUOIN_PAGE_ALIGNMENT;
    uintptr_t start = (uintptr_t)memory - *offset;
    *page = (quoin_page){.host = (char *)start,
                         .address = start,
                         .size = *offset + size,
                         .kind = QUOIN_PAGE_DEVICE,
                         .imported = true};
    return NULL;
}

static void cpu_page_free(void *native, quoin_page *page) {
    (void)native;
    if (!page->imported)
        munmap(page->host, page->size);
}

static quoin_error *check_compiler(void *native) {
    const quoin_cpu_device *device = native;
    quoin_text compiler = {0}, path_variable = {0};
    quoin_error *error = quoin_cpu_toolchain_find(device->toolchain, &compiler, &path_variable);
    quoin_text_release(&compiler);
    quoin_text_release(&path_variable);
    return error;
}

const quoin_backend_ops quoin_cpu_ops = {
    .name = "cpu",
    .count = cpu_count,
    .query = cpu_query,
    .open = cpu_open,
    .close = cpu_close,
    .overhead = cpu_overhead,
    .trim = cpu_trim,
    .page_alloc = cpu_page_alloc,
    .page_import = cpu_page_import,
    .page_free = cpu_page_free,
    .check_compiler = check_compiler,
    .compile = quoin_cpu_compile,
    .load = quoin_cpu_load,
    .unload = quoin_cpu_unload,
    .queue_create = quoin_cpu_queue_create,
    .queue_destroy = quoin_cpu_queue_destroy,
    .submit = quoin_cpu_submit,
    .wait = quoin_cpu_wait,
    .collect = quoin_cpu_collect,
};
