#include "hollow.h"

#include <dirent.h>
#include <string.h>

#include "fuzz.h"
#include "runtime/launch/tune/winners.h"
#include "runtime/open.h"
#include "runtime/program/manifests.h"
#include "runtime/program/pipeline.h"
#include "runtime/program/prover.h"
#include "scratch.h"

static const char source[] =
    "typedef struct { int a[3]; } record;\n"
    "kernel void k(global int *out, constant int *in, local int *shared, int n, record r) {\n"
    "    shared[n] = in[n] + r.a[n];\n"
    "    assert(n < quoin_len(out));\n"
    "    out[n] = shared[0];\n"
    "    for (int i = get_global_id(0); i < min(n + 9, 16); i += 8)\n"
    "        out[i] = in[clamp(i / 2 - n, 0, 15)] + in[in[i]];\n"
    "    printf(\"%5d %.2f %c %lx%%\\n\", n, 0.5f * n, n, (long)n);\n"
    "}\n";

static _Atomic uint32_t fault_site;

static quoin_error *compile(void *device, const quoin_pipeline_desc *desc, const char *text,
                            quoin_text *binary) {
    (void)device, (void)desc, (void)text;
    quoin_text_add(binary, "binary");
    return NULL;
}

static quoin_error *load(void *device, const quoin_pipeline_desc *desc, const void *binary,
                         size_t size, quoin_pipeline *pipeline) {
    (void)device;
    if (size != strlen("binary") || memcmp(binary, "binary", size) != 0)
        return quoin_error_create(QUOIN_IO_FAILED, "that is no binary");
    *pipeline = (quoin_pipeline){.manifest = desc->manifest, .max_group_items = 64};
    return NULL;
}

static void unload(void *device, quoin_pipeline *pipeline) {
    (void)device, (void)pipeline;
}

static void write_records(const quoin_dispatch *dispatch) {
    static const uint64_t words[] = {1, 7, 0x3f000000, 'x', UINT64_MAX, 2, 1, 1};
    if (dispatch->fault.page)
        *(quoin_abi_fault *)(dispatch->fault.page->host + dispatch->fault.offset) =
            (quoin_abi_fault){.site = fault_site, .offset = fault_site ? 400 : 0};
    if (dispatch->print.page) {
        quoin_abi_print *print =
            (quoin_abi_print *)(dispatch->print.page->host + dispatch->print.offset);
        print->used = QUOIN_COUNT(words);
        memcpy(print + 1, words, sizeof words);
    }
}

static void submit(void *queue, quoin_batch *batch) {
    for (size_t i = 0; i < batch->command_count; i++)
        if (batch->commands[i].kind == QUOIN_COMMAND_DISPATCH)
            write_records(&batch->commands[i].dispatch);
    quoin_batch *empty = batch->native = malloc(sizeof *empty);
    REQUIRE(empty);
    *empty = (quoin_batch){.serial = batch->serial,
                           .waits = batch->waits,
                           .wait_count = batch->wait_count,
                           .timed = batch->timed};
    quoin_cpu_ops.submit(queue, empty);
}

static quoin_outcome collect(void *queue, quoin_batch *batch) {
    quoin_outcome outcome = quoin_cpu_ops.collect(queue, batch->native);
    free(batch->native);
    return outcome;
}

static void ignore_print(void *user, const char *text, size_t size) {
    (void)user, (void)text, (void)size;
}

static void hollow_open(hollow *h) {
    static quoin_backend_ops ops;
    ops = quoin_cpu_ops;
    ops.compile = compile;
    ops.load = load;
    ops.unload = unload;
    ops.submit = submit;
    ops.collect = collect;
    scratch_path folder = scratch_file("");
    REQUIRE(!quoin_device_open_backend(
        &ops, 0, &(quoin_device_desc){.cache_dir = folder.text, .print = ignore_print},
        &h->device));
    REQUIRE(!quoin_stream_create(h->device, NULL, &h->stream));
    quoin_program *program =
        quoin_program_create(h->device, &(quoin_program_desc){.source = source});
    h->kernel = quoin_kernel_create(program, "k");
    quoin_program_release(program);
    REQUIRE(!quoin_kernel_check(h->kernel));

    static const int record[3];
    static quoin_arg args[5];
    args[0] = quoin_out(quoin_buffer_create(h->stream, &(quoin_buffer_desc){.size = 64}));
    args[1] = quoin_in(quoin_buffer_create(h->stream, &(quoin_buffer_desc){.size = 64}));
    args[2] = quoin_local(64);
    args[3] = quoin_bytes(record, sizeof *record);
    args[4] = quoin_bytes(record, sizeof record);
    h->launch = (quoin_launch_desc){QUOIN_ITEMS(8), .group_size = {8}, .args = args,
                                    .arg_count = QUOIN_COUNT(args)};
}

const hollow *hollow_restart(void) {
    static hollow h;
    if (!h.device)
        hollow_open(&h);
    quoin_error_release(quoin_stream_sync(h.stream));
    quoin_kernel_drop_provers(h.kernel);
    h.kernel->provers = NULL;
    quoin_kernel_drop_pipelines(h.kernel);
    h.kernel->variants = NULL;
    quoin_kernel_drop_manifests(h.kernel);
    h.kernel->manifests = NULL;
    quoin_cache_close(h.device);
    REQUIRE(!quoin_cache_open(h.device, scratch_file("").text));
    quoin_winners_close(h.device);
    REQUIRE(!quoin_winners_open(h.device));
    return &h;
}

hollow_entry hollow_entry_at(quoin_store_kind kind, quoin_digest key) {
    hollow_entry entry = {.key = key};
    for (size_t i = 0; i < sizeof key.bytes; i++)
        snprintf(entry.name + 2 * i, 3, "%02x", key.bytes[i]);
    snprintf(entry.name + 2 * sizeof key.bytes, sizeof entry.name - 2 * sizeof key.bytes, "%s",
             kind == QUOIN_STORE_KERNEL ? ".kernel" : ".manifest");
    return entry;
}

quoin_digest hollow_find_tuning(void) {
    char name[80] = "";
    DIR *list = opendir(scratch_file("").text);
    REQUIRE(list);
    for (const struct dirent *entry; (entry = readdir(list));)
        if (strstr(entry->d_name, ".tuning"))
            snprintf(name, sizeof name, "%.79s", entry->d_name);
    closedir(list);
    REQUIRE(*name);
    quoin_digest key;
    for (size_t i = 0; i < sizeof key.bytes; i++) {
        const char digits[] = {name[2 * i], name[2 * i + 1], 0};
        key.bytes[i] = (uint8_t)strtoul(digits, NULL, 16);
    }
    return key;
}

void hollow_set_fault(uint32_t site) {
    fault_site = site;
}
