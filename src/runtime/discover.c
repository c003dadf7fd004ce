/* discover.c: the back ends, best first, and devices by name. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/modes.h"
#include "base/os.h"
#include "runtime/core/reserved.h"
#include "runtime/open.h"

static const quoin_backend_ops *const backends[] = {&quoin_metal_ops, &quoin_cuda_ops,
                                                    &quoin_cpu_ops};

typedef struct listing {
    quoin_device_entry *entries;
    size_t capacity, total;
} listing;

/* Consumes the error. A negative index stands for the whole back end. */
static void add_entry(listing *list, const char *backend, int index, quoin_error *absence) {
    if (list->entries && list->total < list->capacity) {
        quoin_device_entry *entry = &list->entries[list->total];
        *entry = (quoin_device_entry){.present = !absence};
        if (index < 0)
            snprintf(entry->name, sizeof entry->name, "%s", backend);
        else
            snprintf(entry->name, sizeof entry->name, "%s:%d", backend, index);
        snprintf(entry->reason, sizeof entry->reason, "%s", quoin_error_message(absence));
    }
    list->total++;
    quoin_error_release(absence);
}

size_t quoin_device_list(quoin_device_entry *entries, size_t capacity) {
    QUOIN_DEFER_CANCELLATION;
    listing list = {entries, capacity, 0};
    for (size_t i = 0; i < QUOIN_COUNT(backends); i++) {
        const quoin_backend_ops *ops = backends[i];
        uint32_t count = 0;
        quoin_error *absence = ops->count(&count);
        if (absence) {
            add_entry(&list, ops->name, -1, absence);
            continue;
        }
        for (uint32_t index = 0; index < count; index++) {
            absence = ops->check ? ops->check(index) : NULL;
            add_entry(&list, ops->name, absence && count == 1 ? -1 : (int)index, absence);
        }
    }
    return list.total;
}

/* A name is a back end's, with or without a colon and an index. */
static const quoin_backend_ops *parse_name(const char *name, uint32_t *index) {
    size_t length = strcspn(name, ":");
    *index = 0;
    if (name[length]) {
        const char *number = name + length + 1;
        size_t digits = strspn(number, "0123456789");
        if (!digits || digits > 9 || number[digits])
            return NULL;
        *index = (uint32_t)strtoul(number, NULL, 10);
    }
    for (size_t i = 0; i < QUOIN_COUNT(backends); i++)
        if (strlen(backends[i]->name) == length && strncmp(backends[i]->name, name, length) == 0)
            return backends[i];
    return NULL;
}

/* `doing` begins the error for a device that is absent. */
static quoin_error *find_named(const char *name, const char *doing, const quoin_backend_ops **ops,
                               uint32_t *index) {
    uint32_t count = 0;
    *ops = parse_name(name, index);
    if (!*ops)
        return quoin_error_create(QUOIN_NO_DEVICE,
                                  "no device is named '%s': a name is metal, cuda or cpu, with an "
                                  "optional index, as in cuda:1",
                                  name);
    quoin_error *error = (*ops)->count(&count);
    if (!error && *index >= count)
        error = quoin_error_create(QUOIN_NO_DEVICE, "there %s only %u %s device%s",
                                   count == 1 ? "is" : "are", count, (*ops)->name,
                                   count == 1 ? "" : "s");
    return error ? quoin_error_wrap(error, "%s device '%s'", doing, name) : NULL;
}

static quoin_error *open_named(const char *name, const quoin_device_desc *desc,
                               quoin_device **device) {
    const quoin_backend_ops *ops;
    uint32_t index;
    quoin_error *error = find_named(name, "opening", &ops, &index);
    return error ? error : quoin_device_open_backend(ops, index, desc, device);
}

/* Moves the info's strings to the caller's text. The back end's name is static. */
static quoin_error *store_strings(quoin_device_info *info, char *text, size_t capacity) {
    const char **strings[] = {&info->name, &info->description, &info->vendor, &info->toolchain};
    size_t used = 0;
    for (size_t i = 0; i < QUOIN_COUNT(strings); i++) {
        size_t size = strlen(*strings[i]) + 1;
        if (used + size <= capacity)
            *strings[i] = memcpy(text + used, *strings[i], size);
        used += size;
    }
    if (used <= capacity)
        return NULL;
    *info = (quoin_device_info){0};
    return quoin_error_create(QUOIN_INVALID_ARGUMENT,
                              "the device's strings take %zu bytes, and there is room for %zu",
                              used, capacity);
}

quoin_error *quoin_device_query(const char *name, quoin_device_info *info, char *text,
                                size_t capacity) {
    QUOIN_DEFER_CANCELLATION;
    if (!name || !info || !text)
        return quoin_error_create(QUOIN_INVALID_ARGUMENT, "querying a device: the %s is NULL",
                                  !name   ? "name"
                                  : !info ? "info"
                                          : "text");
    *info = (quoin_device_info){0};
    const quoin_backend_ops *ops;
    uint32_t index;
    quoin_error *error = find_named(name, "querying", &ops, &index);
    if (error)
        return error;
    quoin_backend_info limits;
    quoin_modes modes = quoin_modes_reset();
    error = ops->query(index, &limits);
    quoin_modes_restore(&modes);
    if (error)
        return quoin_error_wrap(error, "querying device '%s'", name);
    char full_name[32];
    snprintf(full_name, sizeof full_name, "%s:%u", ops->name, index);
    *info = quoin_device_info_of(ops, full_name, &limits, 0);
    return store_strings(info, text, capacity);
}

/* Why each better device was not opened. Only the device that opens has a log. */
typedef struct skipped_devices {
    struct {
        char name[32];
        quoin_log_level level;
        quoin_error *error;
    } items[32];
    size_t count;
} skipped_devices;

/* Whether there is an error, and it may be this device's alone: it is absent, taken, full or
 * broken. */
static bool another_may_open(quoin_error *error) {
    return error && quoin_error_code(error) != QUOIN_INVALID_ARGUMENT &&
           quoin_error_root(error) != quoin_error_no_memory();
}

/* Tries each of a back end's devices in turn, and returns the last one's error. A device that is
 * there and does not open earns a warning; a back end without devices does not. */
static quoin_error *open_any(const quoin_backend_ops *ops, const quoin_device_desc *desc,
                             skipped_devices *skipped, quoin_device **device) {
    uint32_t count = 0;
    quoin_error *error = ops->count(&count);
    bool is_absent = error;
    for (uint32_t index = 0;; index++) {
        if (!is_absent)
            error = quoin_device_open_backend(ops, index, desc, device);
        if (!another_may_open(error))
            return error;
        if (skipped->count < QUOIN_COUNT(skipped->items)) {
            size_t last = skipped->count++;
            snprintf(skipped->items[last].name, sizeof skipped->items[last].name,
                     is_absent ? "%s" : "%s:%u", ops->name, index);
            bool is_usual = is_absent && quoin_error_code(error) == QUOIN_NO_DEVICE;
            skipped->items[last].level = is_usual ? QUOIN_LOG_INFO : QUOIN_LOG_WARNING;
            skipped->items[last].error = quoin_error_retain(error);
        }
        if (is_absent || index + 1 == count)
            return error;
        quoin_error_release(error);
    }
}

/* Goes down the list of devices until one opens. */
static quoin_error *open_best(const quoin_device_desc *desc, quoin_device **device) {
    skipped_devices skipped = {0};
    quoin_error *error = open_any(backends[0], desc, &skipped, device);
    for (size_t i = 1; i < QUOIN_COUNT(backends) && another_may_open(error); i++) {
        quoin_error_release(error);
        error = open_any(backends[i], desc, &skipped, device);
    }
    for (size_t i = 0; i < skipped.count; i++) {
        if (*device)
            quoin_log(*device, skipped.items[i].level, "passed over %s: %s", skipped.items[i].name,
                      quoin_error_message(quoin_error_root(skipped.items[i].error)));
        quoin_error_release(skipped.items[i].error);
    }
    return error;
}

quoin_error *quoin_device_open(const quoin_device_desc *desc, quoin_device **device) {
    QUOIN_DEFER_CANCELLATION;
    static const quoin_device_desc defaults;
    if (!device)
        return quoin_error_create(QUOIN_INVALID_ARGUMENT, "there is nowhere to put the device");
    *device = NULL;
    desc = desc ? desc : &defaults;
    quoin_error *error = QUOIN_CHECK_RESERVED(desc, "quoin_device_desc");
    if (error)
        return error;
    if ((unsigned)desc->log_level > QUOIN_LOG_DEBUG)
        return quoin_error_create(QUOIN_INVALID_ARGUMENT, "%d is no log level",
                                  (int)desc->log_level);
    if (desc->name && *desc->name)
        return open_named(desc->name, desc, device);

    const char *setting = quoin_getenv("QUOIN_DEVICE");
    if (!setting || !*setting)
        return open_best(desc, device);
    error = open_named(setting, desc, device);
    return error ? quoin_error_wrap(error, "following QUOIN_DEVICE") : NULL;
}
