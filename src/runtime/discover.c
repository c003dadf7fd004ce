/* discover.c: the back ends, best first, and devices by name. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/os.h"
#include "runtime/core/reserved.h"
#include "runtime/open.h"

static const quoin_backend_ops *const backends[] = {&quoin_metal_ops, &quoin_cuda_ops,
                                                    &quoin_cpu_ops};

size_t quoin_device_list(quoin_device_entry *entries, size_t capacity) {
    size_t total = 0;
    for (size_t i = 0; i < QUOIN_COUNT(backends); i++) {
        uint32_t count = 0;
        quoin_error *absence = backends[i]->count(&count);
        for (uint32_t index = 0; index < (absence ? 1 : count); index++, total++) {
            if (!entries || total >= capacity)
                continue;
            quoin_device_entry *entry = &entries[total];
            *entry = (quoin_device_entry){.present = !absence};
            if (absence)
                snprintf(entry->name, sizeof entry->name, "%s", backends[i]->name);
            else
                snprintf(entry->name, sizeof entry->name, "%s:%u", backends[i]->name, index);
            snprintf(entry->reason, sizeof entry->reason, "%s", quoin_error_message(absence));
        }
        quoin_error_release(absence);
    }
    return total;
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

static quoin_error *open_named(const char *name, const quoin_device_desc *desc,
                               quoin_device **device) {
    uint32_t index, count = 0;
    const quoin_backend_ops *ops = parse_name(name, &index);
    if (!ops)
        return quoin_error_create(QUOIN_NO_DEVICE,
                                  "no device is named '%s': a name is metal, cuda or cpu, with an "
                                  "optional index, as in cuda:1",
                                  name);
    quoin_error *error = ops->count(&count);
    if (!error && index >= count)
        error =
            quoin_error_create(QUOIN_NO_DEVICE, "there %s only %u %s device%s",
                               count == 1 ? "is" : "are", count, ops->name, count == 1 ? "" : "s");
    if (error)
        return quoin_error_wrap(error, "opening device '%s'", name);
    return quoin_device_open_backend(ops, index, desc, device);
}

/* Goes on to the next back end if one has no usable device, and stops at any other error. */
static quoin_error *open_best(const quoin_device_desc *desc, quoin_device **device) {
    quoin_error *errors[QUOIN_COUNT(backends)] = {0};
    size_t last = 0;
    for (;; last++) {
        errors[last] = open_named(backends[last]->name, desc, device);
        quoin_code code = quoin_error_code(errors[last]);
        if ((code != QUOIN_NO_DEVICE && code != QUOIN_UNSUPPORTED) ||
            last + 1 == QUOIN_COUNT(backends))
            break;
    }
    for (size_t i = 0; i < last; i++) {
        if (*device)
            quoin_log(*device, QUOIN_LOG_INFO, "passed over %s: %s", backends[i]->name,
                      quoin_error_message(quoin_error_root(errors[i])));
        quoin_error_release(errors[i]);
    }
    return errors[last];
}

quoin_error *quoin_device_open(const quoin_device_desc *desc, quoin_device **device) {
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
