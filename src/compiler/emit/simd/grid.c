/* grid.c: cuts the grid into bundles, and tells each one its ids.
 *
 * In the output, group<axis> and local<axis> are the ids of a bundle's lane 0, and p counts the
 * bundles of a group. Its axes are the bundle's, which may have x and y swapped.
 *
 * To name a faulting work-item, the slow paths are given its group's number and its position. That
 * counts the lanes of the group's bundles in order, with each row padded to a fixed pitch.
 */
#include <stddef.h>

#include "compiler/emit/simd/simd.h"

/* The most work-items in a run of groups, unless one group has more. */
enum { MAX_RUN_ITEMS = 1 << 16 };

static const uint32_t *group_size(const quoin_simd *e) {
    return e->program->simd.group_size;
}

static uint32_t swap_axis(const quoin_simd *e, uint64_t axis) {
    return quoin_bundle_axis(e->program->simd.bundle, axis);
}

static uint32_t divide_up(uint32_t n, uint32_t divisor) {
    return (n + divisor - 1) / divisor;
}

void quoin_simd_write_id(quoin_simd *e, const quoin_ir_node *node) {
    uint32_t axis = swap_axis(e, node->immediate);
    const char *type = quoin_simd_scalar_type(node->type), *base = "0";
    switch (node->op) {
    case QUOIN_OP_LANE: quoin_simd_define_scalar(e, node, "0"); return;
    case QUOIN_OP_SUB_GROUP_ID: quoin_simd_define_scalar(e, node, "p"); return;
    case QUOIN_OP_GROUP_ID: quoin_simd_define_scalar(e, node, TEXT("group%u", axis)); return;
    case QUOIN_OP_GROUP_COUNT: quoin_simd_define_scalar(e, node, TEXT("groups%u", axis)); return;
    case QUOIN_OP_GLOBAL_ID:
        base = TEXT("(%s)group%u * %uu", type, axis, group_size(e)[axis]);
        break;
    default: break;
    }
    if (e->bundle.kind == QUOIN_BUNDLE_ROW) {
        quoin_simd_define_scalar(e, node, TEXT("%s + local%u", base, axis));
        return;
    }
    bool is_wide = quoin_simd_is_wide(node->type);
    for (uint32_t k = 0; k < quoin_simd_piece_count(e, node->type); k++) {
        const char *ids = TEXT("locals%u_%u", axis, is_wide ? k / 2 : k);
        if (is_wide)
            ids = TEXT("CONVERT_HALF(VI, VL, %s, %u)", ids, k % 2);
        quoin_simd_define_piece(e, node, k, TEXT("%s + %s", base, ids));
    }
}

/* How many of the group's work-items along the axis are inside the grid. */
static const char *extent(quoin_simd *e, uint32_t axis) {
    uint32_t size = group_size(e)[axis];
    if (size == 1 || e->program->manifest->flags & QUOIN_MANIFEST_WHOLE_GROUPS)
        return TEXT("%uu", size);
    return TEXT("(u32)umin_u64(items%u - (u64)group%u * %u, %u)", axis, axis, size, size);
}

static const char *linear_bundle_lanes(quoin_simd *e) {
    const uint32_t *size = group_size(e);
    const char *limits[3] = {extent(e, 0), extent(e, 1), extent(e, 2)}, *lanes = "0";
    for (uint32_t k = 0; k < quoin_simd_piece_count(e, QUOIN_IR_I32); k++) {
        const char *linear = quoin_simd_temporary(
            e, "VI", TEXT("(u32)p * %uu + RAMP_VI(%uu, 1u)", e->bundle.width, k * e->lanes));
        LINE("VI locals0_%u = %s %% %uu, locals1_%u = %s / %uu %% %uu, locals2_%u = %s / %uu;", k,
             linear, size[0], k, linear, size[0], size[1], k, linear, size[0] * size[1]);
        lanes =
            TEXT("%s | BITS(IS_VS(locals0_%u, LT, SPLAT_VI(%s)) & "
                 "IS_VS(locals1_%u, LT, SPLAT_VI(%s)) & IS_VS(locals2_%u, LT, SPLAT_VI(%s))) << %u",
                 lanes, k, limits[0], k, limits[1], k, limits[2], k * e->lanes);
    }
    return lanes;
}

static const char *row_bundle_lanes(quoin_simd *e) {
    const uint32_t *size = group_size(e);
    uint32_t per_row = divide_up(size[0], e->bundle.width);
    if (size[1] * size[2] == 1)
        LINE("const u32 local0 = p * %u, local1 = 0, local2 = 0;", e->bundle.width);
    else
        LINE("const u32 local0 = p %% %u * %u, local1 = p / %u %% %u, local2 = p / %u;", per_row,
             e->bundle.width, per_row, size[1], per_row * size[1]);
    const char *limits[3] = {extent(e, 0), extent(e, 1), extent(e, 2)};
    return TEXT("local0 < %s && local1 < %s && local2 < %s ? first_lanes(%s - local0, %u) : 0",
                limits[0], limits[1], limits[2], limits[0], e->bundle.width);
}

void quoin_simd_open_bundles(quoin_simd *e, uint32_t count) {
    const uint32_t *size = group_size(e);
    bool is_row = e->bundle.kind == QUOIN_BUNDLE_ROW;
    LINE("ROLLED");
    OPEN("for (u64 p = 0; p < %u; p++) {", count);
    const char *lanes = is_row ? row_bundle_lanes(e) : linear_bundle_lanes(e);
    if (e->program->manifest->flags & QUOIN_MANIFEST_WHOLE_GROUPS &&
        (is_row ? size[0] : size[0] * size[1] * size[2]) % e->bundle.width == 0) {
        e->mask = quoin_simd_mask_full(e);
    } else {
        e->mask = quoin_simd_mask_from_bits(e, lanes);
        LINE("if (!m%u) continue;", e->mask->id);
    }
}

static uint32_t row_pitch(const quoin_simd *e) {
    if (!e->bundle_count)
        return MAX_RUN_ITEMS;
    uint32_t step = e->bundle.kind == QUOIN_BUNDLE_ROW ? e->bundle.width : 1;
    return divide_up(group_size(e)[0], step) * step;
}

const char *quoin_simd_place(quoin_simd *e, const quoin_ir_node *node, const char *lane) {
    if (!node->site)
        return "0, 0";
    if (e->bundle_count)
        return TEXT("&place, p * %u + %s", e->bundle.width, lane);
    /* Counted back from the row's end, as the mask is, so that the loop needs one counter less. */
    return TEXT("&place, %s - (length - local0)", lane);
}

/* A slow path must use the form of the mask that the fast path has anyway. Otherwise the C compiler
 * would keep both forms up to date. */
static const char *active_lanes(quoin_simd *e) {
    quoin_simd_mask *mask = e->mask;
    if (!mask->is_carried && !(mask->parent && mask->follows_data))
        return quoin_simd_mask_bits(e, mask);
    const char *lanes = "0";
    for (uint32_t k = 0; k < quoin_simd_piece_count(e, QUOIN_IR_BOOL); k++)
        lanes = TEXT("%s | BITS(%s) << %u", lanes, quoin_simd_mask_piece(e, mask, k), k * e->lanes);
    return lanes;
}

const char *quoin_simd_first_place(quoin_simd *e, const quoin_ir_node *node) {
    bool is_lane_0 = !node->site || e->mask->is_full;
    return quoin_simd_place(e, node, is_lane_0 ? "0" : TEXT("__builtin_ctz(%s)", active_lanes(e)));
}

void quoin_simd_define_grid(const quoin_simd *e, quoin_text *out) {
    const uint32_t *size = group_size(e);
    QUOIN_ASSERT(size[0] <= row_pitch(e));
    quoin_text_format(out,
                      "#define HEADER_ORIGIN %zu\n#define HEADER_GROUPS %zu\n"
                      "#define SIZE0 %u\n#define SIZE1 %u\n#define SIZE2 %u\n#define PITCH %u\n"
                      "#define AXIS0 %u\n#define AXIS1 %u\n#define HAS_SITES %d\n",
                      offsetof(quoin_abi_header, origin), offsetof(quoin_abi_header, groups),
                      size[0], size[1], size[2], row_pitch(e), swap_axis(e, 0), swap_axis(e, 1),
                      e->program->manifest->site_count > 0);
}

bool quoin_simd_runs_along_rows(const quoin_simd *e) {
    return group_size(e)[1] == 1 || (!e->bundle_count && !e->scatters);
}

static void write_bundle(quoin_simd *e) {
    quoin_simd_poll_if(e, e->polls_each_bundle);
    quoin_simd_write_nodes(e, e->program->entry->body.first, NULL);
    CLOSE();
}

/* For a kernel that cannot tell its groups apart. Neighbouring groups run as one long row, which
 * suits the caches and fills every bundle. A kernel with scattered stores, such as a transpose,
 * does better with the user's 2D groups, so its rows stay short. */
static void write_rows(quoin_simd *e) {
    LINE("u64 run = umin_u64(end - first, (u64)(groups0 - group0));");
    const uint32_t *size = group_size(e);
    LINE("run = umin_u64(run, %u);",
         !quoin_simd_runs_along_rows(e)
             ? divide_up(e->bundle.width, size[0])
             : QUOIN_MAX(MAX_RUN_ITEMS / (size[0] * size[1] * size[2]), 1));
    LINE("const u64 length = umin_u64(run * %u, items0 - (u64)group0 * %u);", group_size(e)[0],
         group_size(e)[0]);
    LINE("for (u32 local2 = 0; local2 < %s; local2++)", extent(e, 2));
    OPEN("for (u32 local1 = 0; local1 < %s; local1++) {", extent(e, 1));
    if (e->program->manifest->site_count)
        LINE("place.base = (local2 * %u + local1) * %uu + length;", size[1], row_pitch(e));
    OPEN("for (u64 local0 = 0; local0 < length; local0 += %u) {", e->bundle.width);
    e->mask =
        quoin_simd_mask_from_bits(e, TEXT("first_lanes(length - local0, %u)", e->bundle.width));
    write_bundle(e);
    CLOSE();
}

void quoin_simd_write_grid(quoin_simd *e) {
    for (uint32_t axis = 0; axis < 3; axis++) {
        LINE("const u64 items%u = *(const u64 *)(arguments + %zu);", axis,
             offsetof(quoin_abi_header, items) + swap_axis(e, axis) * sizeof(uint64_t));
        LINE("const u32 groups%u = *(const u32 *)(arguments + %zu);", axis,
             offsetof(quoin_abi_header, groups) + swap_axis(e, axis) * sizeof(uint32_t));
    }
    LINE("if (first >= end) return;");
    LINE("u32 group0 = first %% groups0, group1 = first / groups0 %% groups1;");
    LINE("u32 group2 = first / groups0 / groups1;");
    bool has_sites = e->program->manifest->site_count > 0;
    if (has_sites)
        LINE("PLACE place = {record_fault, arguments};");
    OPEN("do {");
    if (has_sites)
        LINE("place.group = first;");
    if (!e->bundle_count) {
        write_rows(e);
    } else {
        LINE("const u64 run = 1;");
        if (e->has_phases) {
            quoin_simd_write_phases(e);
        } else {
            quoin_simd_open_bundles(e, e->bundle_count);
            write_bundle(e);
        }
    }
    LINE("first += run;");
    OPEN("if ((group0 += run) == groups0) {");
    LINE("group0 = 0;");
    LINE("if (++group1 == groups1) group1 = 0, group2++;");
    CLOSE();
    CLOSE();
    LINE("while (first < end && !STOPPED);");
}
