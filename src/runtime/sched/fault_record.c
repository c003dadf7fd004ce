#include "runtime/sched/fault_record.h"

#include <string.h>

#include "base/abi/image.h"

/* The label of the buffer that was passed for a parameter, or "". */
static const char *label_of(const quoin_entry *entry, int32_t parameter) {
    for (size_t i = 0; parameter >= 0 && i < entry->access_count; i++)
        if (entry->accesses[i].parameter == parameter)
            return entry->accesses[i].tracker->label;
    return "";
}

/* "work-item 7", or "work-item (7, 0)" in a launch of two dimensions. */
static void describe_item(quoin_text *text, const quoin_dispatch *dispatch, const uint64_t id[3]) {
    const quoin_abi_header *header = dispatch->arguments;
    QUOIN_ASSERT(header->dimensions >= 1 && header->dimensions <= 3);
    bool several = header->dimensions > 1;
    quoin_text_format(text, "work-item %s%llu", several ? "(" : "", (unsigned long long)id[0]);
    for (uint32_t axis = 1; axis < header->dimensions; axis++)
        quoin_text_format(text, ", %llu", (unsigned long long)id[axis]);
    quoin_text_add(text, several ? ")" : "");
}

static void describe_bad_access(quoin_text *text, const quoin_dispatch *dispatch,
                                const quoin_entry *entry, const quoin_abi_site *site,
                                int64_t offset) {
    const quoin_manifest *manifest = dispatch->pipeline->manifest;
    const char *name = site->text;
    uint64_t root_size = site->root_size;
    if (site->parameter >= 0) {
        const quoin_abi_parameter *parameter = &manifest->parameters[site->parameter];
        name = parameter->name;
        if (parameter->kind == QUOIN_ABI_VALUE) {
            root_size = root_size ? root_size : parameter->size;
        } else {
            quoin_abi_span span;
            memcpy(&span, (const char *)dispatch->arguments + parameter->offset, sizeof span);
            root_size = span.size;
        }
    }
    int64_t element = QUOIN_MAX(site->element_size, 1);
    long long index = offset / element - (offset % element < 0);
    bool inside = offset >= 0 && (uint64_t)offset + site->access_size <= root_size;

    quoin_text_add(text, site->kind == QUOIN_ABI_SITE_WRITE ? "wrote " : "read ");
    if (*name && (offset > QUOIN_ABI_OFFSET_LIMIT || offset < -QUOIN_ABI_OFFSET_LIMIT))
        quoin_text_format(text, "%s at an index whose byte offset overflows", name);
    else if (*name)
        quoin_text_format(text, "%s[%lld]", name, index);
    else
        quoin_text_format(text, "through a pointer, at byte offset or address %#llx",
                          (unsigned long long)offset);
    if (inside)
        quoin_text_format(text, ", misaligned: %u bytes at byte %lld", site->access_size,
                          (long long)offset);
    else
        quoin_text_add(text, ", out of bounds");
    if (!inside && *name) {
        unsigned long long length = root_size / (uint64_t)element;
        const char *label = label_of(entry, site->parameter);
        quoin_text_format(text, ": %s'%s'", site->parameter >= 0 ? "argument " : "", name);
        if (*label)
            quoin_text_format(text, " (buffer '%s')", label);
        quoin_text_format(text, " has %llu element%s", length, length == 1 ? "" : "s");
        if (site->access_size > element)
            quoin_text_format(text, ", and the access spans %u bytes", site->access_size);
        else if (offset >= 0 && (unsigned long long)index < length)
            quoin_text_format(text, ", and the access spans %u bytes from byte %lld",
                              site->access_size, (long long)offset);
    }
}

static quoin_code describe_bad_pixel(quoin_text *text, const quoin_dispatch *dispatch,
                                     const quoin_entry *entry, const quoin_abi_site *site,
                                     int64_t offset) {
    const quoin_abi_parameter *parameter =
        &dispatch->pipeline->manifest->parameters[site->parameter];
    bool writes = site->kind == QUOIN_ABI_SITE_WRITE;
    const char *label = label_of(entry, site->parameter);
    quoin_text_format(text, "%s image '%s'", writes ? "wrote" : "read", parameter->name);
    if (*label)
        quoin_text_format(text, " (buffer '%s')", label);
    quoin_abi_image image;
    memcpy(&image, (const char *)dispatch->arguments + parameter->offset + sizeof(quoin_abi_span),
           sizeof image);
    if (site->access_size == QUOIN_ABI_WRONG_CHANNEL_TYPE) {
        quoin_text_add(text, ", but integer and floating-point pixels do not mix: ");
        quoin_text_format(text, "%s_imagef is only for float, half and normalized channels",
                          writes ? "write" : "read");
        return QUOIN_INVALID_ARGUMENT;
    }
    size_t axis =
        site->access_size == QUOIN_ABI_OUTSIDE_DEPTH ? 2 : (uint32_t)offset < image.extents[0];
    int32_t coordinate = (int32_t)(axis == 1 ? offset >> 32 : offset);
    static const char *const axes[] = {"column", "row", "slice"};
    bool is_layer = (parameter->image == QUOIN_ABI_IMAGE_1D_ARRAY && axis == 1) ||
                    (parameter->image == QUOIN_ABI_IMAGE_2D_ARRAY && axis == 2);
    const char *name = is_layer ? "layer" : axes[axis];
    quoin_text_format(text, " at %s %d, out of bounds: it has %u %s%s", name, coordinate,
                      image.extents[axis], name, image.extents[axis] == 1 ? "" : "s");
    return QUOIN_OUT_OF_BOUNDS;
}

/* Finds the site that a fault's number stands for, unless it is none of the manifest's. */
static bool find_site(const quoin_manifest *manifest, uint32_t number, quoin_abi_site *site) {
    uint32_t count = manifest->site_count;
    if (!count || !number || (number - 1) / count > count)
        return false;
    *site = manifest->sites[(number - 1) % count];
    uint32_t name = (number - 1) / count;
    if (name) {
        const quoin_abi_site *root = &manifest->sites[count - name];
        if (root->kind != QUOIN_ABI_SITE_LENT || number > QUOIN_ABI_MAX_SITE)
            return false;
        site->text = root->text;
        site->element_size = root->element_size;
        site->root_size = root->root_size;
    }
    return site->kind != QUOIN_ABI_SITE_LENT;
}

/* A bad access, or a failed assertion. */
static quoin_error *describe_site(const quoin_dispatch *dispatch, const quoin_entry *entry,
                                  const quoin_abi_fault *fault, const quoin_abi_site *site) {
    bool is_assertion = site->kind == QUOIN_ABI_SITE_ASSERT;
    quoin_text text = {0};
    quoin_text_format(&text, "%s:%u:%u: ", site->file, site->line, site->column);
    describe_item(&text, dispatch, fault->item);
    quoin_text_format(&text, " of kernel '%s' ", entry->name);
    quoin_code code = is_assertion ? QUOIN_ASSERTION_FAILED : QUOIN_OUT_OF_BOUNDS;
    if (is_assertion)
        quoin_text_format(&text, "failed the assertion '%s'", site->text);
    else if (site->parameter >= 0 &&
             dispatch->pipeline->manifest->parameters[site->parameter].image)
        code = describe_bad_pixel(&text, dispatch, entry, site, fault->offset);
    else
        describe_bad_access(&text, dispatch, entry, site, fault->offset);
    quoin_error *error =
        text.failed ? quoin_error_no_memory() : quoin_error_create(code, "%s", text.data);
    quoin_text_release(&text);
    return error;
}

quoin_error *quoin_fault_record_describe(const quoin_entry *entry) {
    const quoin_abi_fault *record = quoin_entry_record(entry);
    quoin_abi_fault fault = {.site = quoin_fault_record_site(record), .offset = record->offset};
    memcpy(fault.item, record->item, sizeof fault.item);
    bool is_launch = quoin_entry_is_launch(entry);
    const quoin_dispatch *dispatch = &quoin_entry_command(entry)->dispatch;
    const quoin_manifest *manifest = is_launch ? dispatch->pipeline->manifest : NULL;
    quoin_abi_site site;
    if (manifest && find_site(manifest, fault.site, &site))
        return describe_site(dispatch, entry, &fault, &site);
    if (is_launch && fault.site == QUOIN_ABI_SITE_GRID)
        return quoin_error_create(QUOIN_RESOURCE_LIMIT,
                                  "kernel '%s' did not run: its indirect count of %lld groups is "
                                  "beyond the device's limit",
                                  entry->name, (long long)fault.offset);
    if (is_launch && fault.site == QUOIN_ABI_SITE_NO_SCRATCH)
        return quoin_error_create(QUOIN_OUT_OF_MEMORY,
                                  "kernel '%s' did not run: the system refused %lld bytes for its "
                                  "local and private memory",
                                  entry->name, (long long)fault.offset);
    /* Only a launch that races with two cancellations gets here. */
    if (is_launch && fault.site == QUOIN_ABI_SITE_CANCELLED)
        return quoin_error_create(QUOIN_CANCELLED, "kernel '%s' was cancelled", entry->name);
    /* No kernel writes any other site, except a skip, whose cause the host has found by now. */
    return quoin_error_create(QUOIN_DEVICE_FAULT,
                              "the fault record of " QUOIN_NAMED " was overwritten",
                              QUOIN_NAME_WORK(is_launch, entry->name));
}
