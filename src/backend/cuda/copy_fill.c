/* copy_fill.c: kernels that copy and fill.
 *
 * The driver has no fill for a long pattern, and it stalls the host for a copy between two host
 * pages. A small copy is also quicker as a kernel, and can be launched in a CUDA graph. There is a
 * kernel for each unit of 16, 4 and 1 bytes, and a command takes the widest that its addresses and
 * size allow. The kernels are PTX, which the driver compiles and caches by itself, so opening a
 * device does not run NVRTC.
 */
#include <stdio.h>
#include <string.h>

#include "backend/cuda/device.h"

enum { GROUP_ITEMS = 256, UNITS_PER_ITEM = 4, MAX_GROUPS = 1 << 16 };

static const struct {
    uint32_t bytes;
    const char *type, *registers;
} widths[QUOIN_CUDA_COPY_WIDTHS] = {
    {16, "v4.u32", "{a, b, c, d}"},
    {4, "u32", "a"},
    {1, "u8", "a"},
};

_Static_assert(offsetof(quoin_cuda_copy_fill, period) == 24 &&
                   offsetof(quoin_cuda_copy_fill, pattern) == 32,
               "the PTX below names these offsets");

/* Work-item i handles units i, i + step, and so on. A fill's group size is a multiple of its
 * period, so each work-item stores the same value every time. */
static void write_kernel(quoin_text *ptx, bool is_fill, size_t width, bool has_dependent_launch) {
    uint32_t bytes = widths[width].bytes;
    const char *type = widths[width].type, *registers = widths[width].registers;
    quoin_text_format(
        ptx,
        ".visible .entry quoin_%s%u(.param .align 16 .b8 move[%zu]) {\n"
        ".reg .u32 a, b, c, d, item, size, n;\n"
        ".reg .u64 i, step, units, to, from, at;\n"
        ".reg .pred past;\n"
        "%s"
        "ld.param.u64 to, [move];\n"
        "ld.param.u64 from, [move + 8];\n"
        "ld.param.u64 units, [move + 16];\n"
        "mov.u32 item, %%tid.x;\n"
        "mov.u32 size, %%ntid.x;\n"
        "mov.u32 n, %%nctaid.x;\n"
        "mul.wide.u32 step, n, size;\n"
        "mov.u32 n, %%ctaid.x;\n"
        "cvt.u64.u32 i, item;\n"
        "mad.wide.u32 i, n, size, i;\n",
        is_fill ? "fill" : "copy", bytes, sizeof(quoin_cuda_copy_fill),
        has_dependent_launch ? "griddepcontrol.launch_dependents;\ngriddepcontrol.wait;\n" : "");
    if (is_fill)
        quoin_text_format(ptx,
                          "ld.param.u32 n, [move + 24];\n"
                          "rem.u32 n, item, n;\n"
                          "mov.u64 at, move;\n"
                          "mad.wide.u32 at, n, %u, at;\n"
                          "ld.param.%s %s, [at + 32];\n",
                          bytes, type, registers);
    quoin_text_add(ptx, "again:\nsetp.ge.u64 past, i, units;\n@past ret;\n");
    if (!is_fill)
        quoin_text_format(ptx, "mad.lo.u64 at, i, %u, from;\nld.global.%s %s, [at];\n", bytes, type,
                          registers);
    quoin_text_format(ptx,
                      "mad.lo.u64 at, i, %u, to;\n"
                      "st.global.%s [at], %s;\n"
                      "add.u64 i, i, step;\n"
                      "bra again;\n"
                      "}\n",
                      bytes, type, registers);
}

static void write_ptx(quoin_text *ptx, bool has_dependent_launch) {
    quoin_text_format(ptx, ".version 7.8\n.target sm_%d\n.address_size 64\n",
                      has_dependent_launch ? 90 : 70);
    for (size_t width = 0; width < QUOIN_CUDA_COPY_WIDTHS; width++) {
        write_kernel(ptx, false, width, has_dependent_launch);
        write_kernel(ptx, true, width, has_dependent_launch);
    }
}

static cu_result find(quoin_cuda_device *device, const char *verb, size_t width,
                      cu_function **function) {
    char name[32];
    snprintf(name, sizeof name, "quoin_%s%u", verb, widths[width].bytes);
    return device->cu->cuModuleGetFunction(function, device->copy_fill_module, name);
}

quoin_error *quoin_cuda_load_copy_fill(quoin_cuda_device *device, quoin_source_hook on_source) {
    quoin_text ptx = {0};
    write_ptx(&ptx, device->has_dependent_launch);
    if (ptx.failed) {
        quoin_text_release(&ptx);
        return quoin_error_no_memory();
    }
    quoin_source_hook_call(on_source, "copy_fill.ptx", ptx.data);
    cu_result result = device->cu->cuModuleLoadData(&device->copy_fill_module, ptx.data);
    quoin_text_release(&ptx);
    for (size_t width = 0; width < QUOIN_CUDA_COPY_WIDTHS && !result; width++) {
        result = find(device, "copy", width, &device->copy[width]);
        if (!result)
            result = find(device, "fill", width, &device->fill[width]);
    }
    return quoin_cuda_check(result, "loading the kernels that copy and fill");
}

static void set_grid(quoin_cuda_launch *launch, cu_function *function, uint32_t group_items) {
    uint64_t per_group = (uint64_t)group_items * UNITS_PER_ITEM;
    uint64_t groups = (launch->copy_fill.units + per_group - 1) / per_group;
    launch->function = function;
    launch->groups[0] = (uint32_t)QUOIN_MIN(groups, MAX_GROUPS);
    launch->group_size[0] = group_items;
    launch->groups[1] = launch->groups[2] = launch->group_size[1] = launch->group_size[2] = 1;
    launch->shared_bytes = 0;
    launch->parameter = &launch->copy_fill;
}

void quoin_cuda_prepare_copy(const quoin_cuda_device *device, cu_address to, cu_address from,
                             size_t size, quoin_cuda_launch *launch) {
    size_t width = 0;
    while ((to | from | size) % widths[width].bytes)
        width++;
    launch->copy_fill =
        (quoin_cuda_copy_fill){.to = to, .from = from, .units = size / widths[width].bytes};
    set_grid(launch, device->copy[width], GROUP_ITEMS);
}

/* The least common multiple of the two sizes. */
static uint32_t period_bytes(uint32_t pattern_size, uint32_t unit) {
    uint32_t bytes = pattern_size;
    while (bytes % unit)
        bytes += pattern_size;
    return bytes;
}

void quoin_cuda_prepare_fill(const quoin_cuda_device *device, cu_address to, size_t size,
                             const void *pattern, uint32_t pattern_size,
                             quoin_cuda_launch *launch) {
    size_t width = 0;
    while ((to | size) % widths[width].bytes ||
           period_bytes(pattern_size, widths[width].bytes) > QUOIN_MAX_PATTERN_BYTES)
        width++;
    uint32_t unit = widths[width].bytes, bytes = period_bytes(pattern_size, unit);
    launch->copy_fill =
        (quoin_cuda_copy_fill){.to = to, .units = size / unit, .period = bytes / unit};
    for (uint32_t at = 0; at < bytes; at += pattern_size)
        memcpy(launch->copy_fill.pattern + at, pattern, pattern_size);
    set_grid(launch, device->fill[width], GROUP_ITEMS - GROUP_ITEMS % launch->copy_fill.period);
}
