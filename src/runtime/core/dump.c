#include "runtime/core/dump.h"

#include <string.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/sha256.h"

enum { MAX_KERNEL_NAME_BYTES = 100, HASH_BYTES = 6 };

struct quoin_dump {
    char folder[PATH_MAX]; /* absolute */
    atomic_bool has_warned;
};

static const char *const extensions[QUOIN_TARGET_KIND_COUNT] = {
    [QUOIN_TARGET_KIND_CPU] = ".c",
    [QUOIN_TARGET_KIND_CUDA] = ".cu",
    [QUOIN_TARGET_KIND_METAL] = ".metal",
};

static const struct {
    uint32_t flag;
    const char *word;
} variant_words[] = {
    {QUOIN_VARIANT_LARGE, "large"},       {QUOIN_VARIANT_ORIGIN, "origin"},
    {QUOIN_VARIANT_INDIRECT, "indirect"}, {QUOIN_VARIANT_ALIASED, "aliased"},
    {QUOIN_VARIANT_UNMAPPED, "unmapped"},
};

/* Consumes the error. */
QUOIN_UNLOCKED static void warn(quoin_device *device, quoin_error *error) {
    quoin_log(device, QUOIN_LOG_WARNING, "QUOIN_DUMP_DIR is not being written: %s",
              quoin_error_message(error));
    quoin_error_release(error);
}

quoin_error *quoin_dump_open(quoin_device *device) {
    const char *folder = quoin_getenv("QUOIN_DUMP_DIR");
    if (!folder || !*folder)
        return NULL;
    device->dump = quoin_alloc_zeroed(1, sizeof *device->dump);
    if (!device->dump)
        return quoin_error_no_memory();
    int number = quoin_path_absolute(folder, device->dump->folder);
    if (number) {
        quoin_dump_close(device);
        warn(device, quoin_file_error("find", folder, number));
    }
    return NULL;
}

void quoin_dump_close(quoin_device *device) {
    quoin_free(device->dump);
    device->dump = NULL;
}

/* Keeps ASCII letters and digits, and turns every other byte into an underscore. */
static void add_sanitized(quoin_text *path, const char *name) {
    for (size_t i = 0; name[i] && i < MAX_KERNEL_NAME_BYTES; i++) {
        char c = name[i];
        bool is_plain = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9');
        quoin_text_append(path, is_plain ? &c : "_", 1);
    }
}

static void add_variant(quoin_text *path, const quoin_variant *variant) {
    const uint32_t *size = variant->group_size;
    quoin_text_format(path, "-%ux%ux%u", size[0], size[1], size[2]);
    for (size_t i = 0; i < QUOIN_COUNT(variant_words); i++)
        if (variant->flags & variant_words[i].flag)
            quoin_text_format(path, "-%s", variant_words[i].word);
    if (variant->proved)
        quoin_text_add(path, variant->proved == QUOIN_ALL_CLAIMS ? "-proved" : "-partly-proved");
}

/* The file is KERNEL-DEVICE[-VARIANT][-PURPOSE]-HASH.EXTENSION. `name` is [PURPOSE].EXTENSION. */
QUOIN_UNLOCKED static void write_text(void *context, const char *name, const char *text) {
    const quoin_dump_subject *subject = context;
    quoin_device *device = subject->device;
    const char *extension = strrchr(name, '.');
    QUOIN_ASSERT(extension);
    size_t size = strlen(text);

    quoin_text path = {0};
    quoin_text_format(&path, "%s/", device->dump->folder);
    add_sanitized(&path, subject->kernel ? subject->kernel : "quoin");
    quoin_text_format(&path, "-%s%s", device->ops->name, strchr(device->name, ':') + 1);
    if (subject->variant)
        add_variant(&path, subject->variant);
    if (extension != name)
        quoin_text_format(&path, "-%.*s", (int)(extension - name), name);
    quoin_text_add(&path, "-");
    quoin_digest hash = quoin_sha256_of(text, size);
    for (size_t i = 0; i < HASH_BYTES; i++)
        quoin_text_format(&path, "%02x", hash.bytes[i]);
    quoin_text_add(&path, extension);

    quoin_error *error = path.failed ? quoin_error_no_memory()
                                     : quoin_file_publish(path.data, text, size, QUOIN_FILE_UMASK);
    quoin_text_release(&path);
    if (error && !atomic_exchange(&device->dump->has_warned, true))
        warn(device, error);
    else
        quoin_error_release(error);
}

quoin_source_hook quoin_dump_hook(quoin_dump_subject *subject) {
    return (quoin_source_hook){subject->device->dump ? write_text : NULL, subject};
}

void quoin_dump_source(quoin_dump_subject *subject, const char *text) {
    quoin_source_hook_call(quoin_dump_hook(subject),
                           extensions[subject->device->limits.target.kind], text);
}
