/* QUOIN_DUMP_DIR gets all that NVRTC and the driver's compiler do: also the texts that the back end
 * makes itself. */
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>

#include "backend/cuda/device.h"
#include "base/file.h"
#include "loaded.h"
#include "runtime/core/device.h"

static quoin_text received[8];
static size_t received_count;
static quoin_cuda_driver real_driver;
static quoin_nvrtc real_nvrtc;

static void receive(const char *text) {
    assert_true(received_count < QUOIN_COUNT(received));
    quoin_text_add(&received[received_count++], text);
}

static cu_result spy_on_driver(cu_module **module, const void *binary) {
    if (!strncmp(binary, ".version", 8))
        receive(binary);
    return real_driver.cuModuleLoadData(module, binary);
}

static int spy_on_nvrtc(nvrtc_program **program, const char *source, const char *name, int count,
                        const char *const *headers, const char *const *header_names) {
    receive(source);
    return real_nvrtc.nvrtcCreateProgram(program, source, name, count, headers, header_names);
}

/* An ELF file with one section, which says that the kernel needs 34 registers. With 32, more groups
 * would be resident, so the back end compiles again. */
static const unsigned char cubin[140] = {
    0x7f,        'E',        'L',       'F',
    2,           [40] = 64,  [58] = 64, [60] = 1,    /* where the section's header is */
    [71] = 0x70, [88] = 128, [96] = 12,              /* its type, offset and size */
    [128] = 4,   0x2f,       8,         [136] = 34}; /* the attribute */

static int measure_cubin(nvrtc_program *program, size_t *size) {
    (void)program;
    *size = sizeof cubin;
    return 0;
}

static int get_cubin(nvrtc_program *program, char *bytes) {
    (void)program;
    memcpy(bytes, cubin, sizeof cubin);
    return 0;
}

static quoin_device *given_watched_device(void) {
    const quoin_cuda_driver *driver;
    expect_success(quoin_cuda_driver_load(&driver));
    real_driver = *driver;
    ((quoin_cuda_driver *)driver)->cuModuleLoadData = spy_on_driver;
    quoin_device *device;
    expect_success(
        quoin_device_open(&(quoin_device_desc){.name = "cuda:1", .cache_dir = ""}, &device));
    quoin_nvrtc *nvrtc = &((quoin_cuda_device *)device->native)->nvrtc;
    real_nvrtc = *nvrtc;
    nvrtc->nvrtcCreateProgram = spy_on_nvrtc;
    nvrtc->nvrtcGetCUBINSize = measure_cubin;
    nvrtc->nvrtcGetCUBIN = get_cubin;
    return device;
}

static void when_launched(quoin_device *device, const quoin_program_desc *desc, const char *name) {
    quoin_stream *stream = quoin_device_stream(device);
    quoin_program *program = quoin_program_create(device, desc);
    quoin_kernel *kernel = quoin_kernel_create(program, name);
    quoin_launch(stream, kernel, &(quoin_launch_desc){QUOIN_ITEMS(256), .group_size = {256}});
    expect_success(quoin_stream_sync(stream));
    QUOIN_RELEASE(program, kernel);
}

/* The caller frees the result. */
static glob_t find_files(const char *pattern) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%s", given_folder("dump"), pattern);
    glob_t found;
    assert_int_equal(glob(path, 0, NULL, &found), 0);
    return found;
}

static void the_folder_has_every_text_and_no_other(void **state) {
    (void)state;
    setenv("QUOIN_DUMP_DIR", given_folder("dump"), 1);
    quoin_device *device = given_watched_device();
    when_launched(
        device,
        &(quoin_program_desc){.source = "kernel void wait() { barrier(CLK_LOCAL_MEM_FENCE); }"},
        "wait");
    when_launched(
        device, &(quoin_program_desc){.source = "// \xc3\xa9\r\n", .language = QUOIN_LANGUAGE_CUDA},
        "../../up");
    quoin_device_release(device);

    const char *const patterns[] = {
        "quoin-cuda1-copy_fill-????????????.ptx",
        "wait-cuda1-256x1x1-????????????.cu",
        "wait-cuda1-256x1x1-fewer_registers-????????????.cu",
        "______up-cuda1-????????????.cu",
    };
    assert_int_equal(received_count, QUOIN_COUNT(patterns));
    glob_t found = find_files("*");
    assert_int_equal(found.gl_pathc, received_count);
    globfree(&found);
    for (size_t i = 0; i < QUOIN_COUNT(patterns); i++) {
        found = find_files(patterns[i]);
        quoin_text dumped = {0};
        expect_success(quoin_file_read(found.gl_pathv[0], &dumped));
        assert_int_equal(dumped.size, received[i].size);
        assert_string_equal(dumped.data, received[i].data);
        quoin_text_release(&dumped);
        quoin_text_release(&received[i]);
        globfree(&found);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_folder_has_every_text_and_no_other)};
    return cmocka_run_group_tests(tests, load_the_stand_ins, install_end);
}
