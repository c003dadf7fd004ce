/* helpers.c: the two kernels that do what Metal's own commands cannot.
 *
 * Blits work in multiples of four bytes and fill with one byte, so quoin_move does the other
 * copies and fills. An indirect dispatch trusts its counts, so quoin_check_grid goes before it.
 *
 * Both avoid what Apple's compiler is reported to get wrong. No division has a constant operand,
 * and a byte's offsets are added to each other before they are added to its pointer.
 */
#include "backend/metal/metal.h"

static const char source[] =
    "#include <metal_stdlib>\n"
    "using namespace metal;\n"
    "\n"
    "struct quoin_span { uint to_skip, from_skip, size, period; };\n"
    "\n"
    "static uint quoin_word(const device uchar *from, uint at) {\n"
    "    return uint(from[at]) | uint(from[at + 1u]) << 8 | uint(from[at + 2u]) << 16 |\n"
    "           uint(from[at + 3u]) << 24;\n"
    "}\n"
    "\n"
    /* The host repeats a fill's pattern past its end, so that 16 bytes can be read at any
     * offset. */
    "kernel void quoin_move(device uchar *to [[buffer(0)]],\n"
    "                       const device uchar *from [[buffer(1)]],\n"
    "                       constant quoin_span &span [[buffer(2)]],\n"
    "                       uint index [[thread_position_in_grid]]) {\n"
    "    uint first = max(index * 16u, span.to_skip);\n"
    "    uint end = min(index * 16u + 16u, span.to_skip + span.size);\n"
    "    if (first >= end)\n"
    "        return;\n"
    "    uint done = first - span.to_skip;\n"
    "    uint at = span.period != 0u ? done % span.period : span.from_skip + done;\n"
    "    if (end - first == 16u) {\n"
    "        *(device uint4 *)(to + first) =\n"
    "            uint4(quoin_word(from, at), quoin_word(from, at + 4u),\n"
    "                  quoin_word(from, at + 8u), quoin_word(from, at + 12u));\n"
    "    } else {\n"
    "        for (uint i = 0u; i < end - first; i++)\n"
    "            to[first + i] = from[at + i];\n"
    "    }\n"
    "}\n"
    "\n"
    /* fault is a quoin_abi_fault and control a quoin_abi_control, as words. settings has the limit
     * of each count, the command's number, and its guard. A launch that must be skipped gets no
     * groups, since wrong counts could mean billions that each start only to leave. */
    "kernel void quoin_check_grid(const device uint *counts [[buffer(0)]],\n"
    "                             device uint *grid [[buffer(1)]],\n"
    "                             device uint *fault [[buffer(2)]],\n"
    "                             constant uint *settings [[buffer(3)]],\n"
    "                             device uint *control [[buffer(4)]]) {\n"
    "    ulong plane = (ulong)counts[0] * counts[1];\n"
    "    bool is_empty = plane == 0UL || counts[2] == 0u;\n"
    "    uint excess = 0u, number = settings[3];\n"
    "    ulong carry = (plane & 0xffffffffUL) * counts[2] >> 32;\n"
    "    if (((plane >> 32) * counts[2] + carry) >> 31 != 0UL)\n" /* the product passes INT64_MAX */
    "        excess = max(counts[0], max(counts[1], counts[2]));\n"
    "    for (uint axis = 3u; axis-- > 0u;)\n"
    "        excess = counts[axis] > settings[axis] ? counts[axis] : excess;\n"
    "    uint causes = 0u;\n"
    "    for (uint i = 0u; number < 1024u && i < 32u; i++)\n"
    "        causes |= settings[4u + i] & control[2u + i];\n"
    "    if (causes != 0u && fault[0] == 0u)\n"
    "        fault[0] = 0xfffffffcu;\n"
    "    for (uint axis = 0u; axis < 3u; axis++)\n"
    "        grid[axis] = is_empty || (excess | causes) != 0u ? 0u : counts[axis];\n"
    "    if (fault[0] == 0u && (is_empty || excess != 0u)) {\n"
    "        fault[0] = excess != 0u ? 0xffffffffu : 0xfffffffeu;\n"
    "        fault[2] = excess;\n"
    "    }\n"
    "    if ((excess | causes) != 0u && number < 1024u) {\n"
    "        control[1] = 1u;\n"
    "        control[2u + (number >> 5)] |= 1u << (number & 31u);\n"
    "    }\n"
    "}\n";

_Static_assert(QUOIN_METAL_MOVE_BYTES == 16 && QUOIN_ABI_SITE_GRID == 0xffffffffU &&
                   QUOIN_ABI_SITE_EMPTY == 0xfffffffeU && QUOIN_ABI_SITE_SKIPPED == 0xfffffffcU &&
                   offsetof(quoin_abi_fault, offset) == 8 &&
                   offsetof(quoin_abi_control, alarm) == 4 &&
                   offsetof(quoin_abi_control, faulted) == 8 && QUOIN_ABI_COMMAND_NUMBERS == 1024,
               "the source above spells these out");

quoin_error *quoin_metal_helpers_init(quoin_metal_device *device) {
    id library = NULL;
    quoin_error *error = quoin_metal_choose_language(device, source, &library);
    /* Reflecting here probes the selectors that native kernels will need. */
    if (!error)
        error = quoin_metal_pipeline_init(&device->move, device, library, "quoin_move",
                                          "copy or fill", true);
    if (!error)
        error = quoin_metal_pipeline_init(&device->check_grid, device, library, "quoin_check_grid",
                                          "check indirect counts", false);
    SEND(library, release);
    return error ? quoin_error_wrap(error, "building Quoin's own Metal kernels") : NULL;
}
