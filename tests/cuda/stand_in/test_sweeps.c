/* The calls that only CUDA has, with each host allocation and each call of the driver failing in
 * turn, once and from then on. tests/runtime/test_sweeps.c has the other calls. */
#include <dlfcn.h>

#include "backend/cuda/device.h"
#include "conformance/fixture.h"
#include "gpu.h"
#include "install.h"
#include "runtime/counted_alloc.h"
#include "runtime/verify.h"

enum { SIZE = 256 };

static stand_in_gpu *gpu;
static const quoin_cuda_driver *cu;
static _Alignas(256) char memory[SIZE];

/* 0 disarms. Returns whether a failure was made since the last call. */
typedef bool arming(int nth, bool and_later);

static bool fail_allocation(int nth, bool and_later) {
    fails_later_ones = and_later;
    failing_allocation = nth ? allocations + nth : 0;
    return atomic_exchange(&refusals, 0);
}

static bool fail_driver_call(int nth, bool and_later) {
    enum { SEVERAL = 6 }; /* the driver must recover, or no work would ever be seen to end */
    static int armed;
    pthread_mutex_lock(&gpu->lock);
    bool fired = gpu->settings.failures_left != armed;
    gpu->settings.failing_calls = "cu";
    gpu->settings.failure = QUOIN_CU_OUT_OF_MEMORY;
    gpu->settings.calls_to_spare = nth ? nth - 1 : 0;
    gpu->settings.failures_left = armed = !nth ? 0 : and_later ? SEVERAL : 1;
    pthread_mutex_unlock(&gpu->lock);
    return fired;
}

/* Consumes the error. */
static int is_shortage(quoin_error *error) {
    if (quoin_error_code(error) != QUOIN_OUT_OF_MEMORY)
        expect_success(quoin_error_retain(error));
    quoin_error_release(error);
    return error != NULL;
}

static int double_first_byte(void *user, void *queue, const quoin_native_buffer *buffers) {
    (void)user, (void)queue;
    *(char *)(uintptr_t)buffers->address *= 2;
    return 0;
}

static void count_release(void *count) {
    ++*(atomic_int *)count;
}

/* Returns how many calls reported a shortage. */
static int share(quoin_device *device, cu_stream *theirs, atomic_int *releases) {
    quoin_stream *ours = quoin_device_stream(device), *adopted;
    quoin_buffer *buffer =
        quoin_buffer_import(device, &(quoin_import_desc){.address = (uintptr_t)memory,
                                                         .size = SIZE,
                                                         .release = count_release,
                                                         .user = releases});
    int shortages = is_shortage(quoin_stream_import(device, NULL, theirs, &adopted));
    quoin_fill(adopted, buffer, 0, SIZE, "\3", 1);
    shortages += is_shortage(quoin_stream_wait_native(ours, theirs));
    quoin_native_enqueue(ours, &(quoin_native_desc){double_first_byte, NULL, QUOIN_ARGS(buffer)});
    shortages += is_shortage(quoin_stream_signal_native(ours, theirs));
    char bytes[2];
    int failed = is_shortage(quoin_read(adopted, buffer, 0, bytes, sizeof bytes));
    if (!failed)
        assert_memory_equal(bytes, "\6\3", sizeof bytes);
    QUOIN_RELEASE(adopted, buffer);
    return shortages + failed;
}

static bool survives(arming *arm, int nth, bool and_later, int *noticed) {
    long before = live_blocks;
    atomic_int releases = 0;
    quoin_device *device;
    cu_stream *theirs;
    memset(memory, 0, sizeof memory);
    expect_success(
        quoin_device_open(&(quoin_device_desc){.name = "cuda", .cache_dir = ""}, &device));
    cu->cuStreamCreate(&theirs, 0);
    arm(nth, and_later);
    int shortages = share(device, theirs, &releases);
    bool fired = arm(0, false);
    assert_true(fired || !shortages);
    *noticed += shortages != 0;
    assert_null(quoin_device_verify(device));
    quoin_device_release(device);
    cu->cuStreamDestroy(theirs);
    assert_int_equal(releases, 1);
    assert_int_equal(live_blocks, before);
    return fired;
}

static void sweep(arming *arm) {
    for (int later = 0; later < 2; later++) {
        int nth = 1, noticed = 0;
        while (survives(arm, nth, later, &noticed))
            nth++;
        print_message("%d failures, of which %d were reported\n", nth - 1, noticed);
        assert_true(noticed > nth / 4);
    }
}

static void any_host_allocation_can_fail(void **state) {
    (void)state;
    sweep(fail_allocation);
}

static void any_call_of_the_driver_can_fail(void **state) {
    (void)state;
    sweep(fail_driver_call);
}

static int load_the_stand_ins(void **state) {
    if (install_begin(state))
        return 1;
    given_nvrtc("lib", STAND_IN_MAJOR, 0, "90", true);
    setenv("CUDA_HOME", given_folder("."), 1);
    void *driver = dlopen(DRIVER_PATH, RTLD_NOW);
    if (!(gpu = driver ? dlsym(driver, "stand_in") : NULL))
        return 1;
    gpu->settings = (stand_in_settings){
        .capabilities = {90, 90}, .total_bytes = 64 << 20, .foreign = {(uintptr_t)memory, SIZE, 0}};
    expect_success(quoin_cuda_driver_load(&cu));
    return 0;
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(any_host_allocation_can_fail),
                                       cmocka_unit_test(any_call_of_the_driver_can_fail)};
    return cmocka_run_group_tests(tests, load_the_stand_ins, install_end);
}
