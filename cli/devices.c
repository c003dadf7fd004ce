/* quoin devices */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "cli.h"

static const struct {
    quoin_feature bit;
    const char *name;
} features[] = {
    {QUOIN_FEATURE_DOUBLE, "double"},
    {QUOIN_FEATURE_ATOMIC64, "atomic64"},
    {QUOIN_FEATURE_SUB_GROUPS, "sub_groups"},
    {QUOIN_FEATURE_TILES, "tiles"},
    {QUOIN_FEATURE_FMA, "fma"},
    {QUOIN_FEATURE_DENORMALS, "denormals"},
    {QUOIN_FEATURE_UNIFIED_MEMORY, "unified_memory"},
    {QUOIN_FEATURE_ECC, "ecc"},
};

void print_device(const quoin_device_info *info) {
    printf("%s: %s\n", info->name, info->description);
    printf("  compiler   %s\n", info->toolchain);
    printf("  memory     %s; budget %s; largest buffer %s\n", format_bytes(info->memory_bytes).text,
           format_bytes(info->memory_budget).text, format_bytes(info->max_buffer_bytes).text);
    if (info->compute_units)
        printf("  units      %" PRIu32 "\n", info->compute_units);
    printf("  groups     up to %" PRIu32
           " work-items and %s of local memory; sub-groups of %" PRIu32 "\n",
           info->max_group_items, format_bytes(info->max_local_bytes).text, info->sub_group_size);
    printf("  features  ");
    for (size_t i = 0; i < COUNT(features); i++)
        if (info->features & features[i].bit)
            printf(" %s", features[i].name);
    printf("\n");
}

static void print_json_text(const char *before, const char *key, const char *text) {
    printf("%s\"%s\": \"", before, key);
    for (; text && *text; text++) {
        if ((unsigned char)*text < ' ')
            printf("\\u%04x", (unsigned)*text);
        else
            printf("%s%c", *text == '"' || *text == '\\' ? "\\" : "", *text);
    }
    putchar('"');
}

#define NEXT ",\n    "

static void print_json_triple(const char *key, const uint32_t values[3]) {
    printf(NEXT "\"%s\": [%" PRIu32 ", %" PRIu32 ", %" PRIu32 "]", key, values[0], values[1],
           values[2]);
}

static void print_json_device(const quoin_device_info *info) {
    print_json_text(NEXT, "backend", info->backend);
    print_json_text(NEXT, "description", info->description);
    print_json_text(NEXT, "vendor", info->vendor);
    print_json_text(NEXT, "toolchain", info->toolchain);
    printf(NEXT "\"features\": [");
    for (size_t i = 0, shown = 0; i < COUNT(features); i++)
        if (info->features & features[i].bit)
            printf("%s\"%s\"", shown++ ? ", " : "", features[i].name);
    printf("]");
#define NUMBER(field) printf(NEXT "\"" #field "\": %" PRIu64, (uint64_t)info->field)
    NUMBER(compute_units);
    NUMBER(sub_group_size);
    NUMBER(max_group_items);
    print_json_triple("max_group_size", info->max_group_size);
    print_json_triple("max_groups", info->max_groups);
    NUMBER(max_buffer_arguments);
    NUMBER(max_argument_bytes);
    NUMBER(buffer_alignment);
    NUMBER(max_print_bytes);
    NUMBER(max_local_bytes);
    NUMBER(max_private_bytes);
    NUMBER(memory_bytes);
    NUMBER(memory_budget);
    NUMBER(max_buffer_bytes);
    NUMBER(cache_bytes);
    NUMBER(cache_line_bytes);
    NUMBER(clock_mhz);
}

/* A device that is listed but does not open counts as absent. */
static void print_entry(const quoin_device_entry *entry, bool json) {
    quoin_device *device = NULL;
    const quoin_device_desc desc = {.name = entry->name, .cache_dir = "", .trace_path = ""};
    quoin_error *error = entry->present ? quoin_device_open(&desc, &device) : NULL;
    const char *reason = error ? quoin_error_message(error) : entry->reason;
    if (json) {
        print_json_text("  {\n    ", "name", entry->name);
        printf(NEXT "\"present\": %s", device ? "true" : "false");
        if (device)
            print_json_device(quoin_device_describe(device));
        else
            print_json_text(NEXT, "reason", reason);
        printf("\n  }");
    } else if (device) {
        print_device(quoin_device_describe(device));
    } else {
        printf("%s: absent: %s\n", entry->name, reason);
    }
    QUOIN_RELEASE(error, device);
}

static int devices(const call *c) {
    size_t capacity = quoin_device_list(NULL, 0);
    quoin_device_entry *entries = resize(NULL, capacity * sizeof *entries);
    size_t count = quoin_device_list(entries, capacity);
    if (c->json)
        puts("[");
    for (size_t i = 0; i < count && i < capacity; i++) {
        if (i && c->json)
            puts(",");
        print_entry(&entries[i], c->json);
    }
    if (c->json)
        puts("\n]");
    free(entries);
    return EXIT_OK;
}

const command devices_command = {
    .name = "devices",
    .summary = "list the devices, and say why a back end is absent",
    .usage = "devices [--json]",
    .help = "Lists every device, best first, and every back end that has none, with the reason.\n\n"
            "  --json             an array of objects, with all the limits\n",
    .options = {OPTION_JSON},
    .run = devices,
};
