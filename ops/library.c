#include "library.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { BUCKETS = 256, MAX_FILES = 32, PARTS = 4 };

extern const struct quoin_embedded_file {
    const char *name, *text;
    size_t size;
} quoin_operation_files[];

typedef struct entry {
    struct entry *next;
    quoin_kernel *kernel;
    char key[]; /* the parts of its name, each with its NUL */
} entry;

struct quoin_ops {
    atomic_size_t refs;
    quoin_device *device;
    _Atomic(entry *) buckets[BUCKETS];
};

quoin_ops *quoin_ops_create(quoin_device *device) {
    quoin_ops *ops = device ? calloc(1, sizeof *ops) : NULL;
    if (ops) {
        atomic_init(&ops->refs, 1);
        ops->device = quoin_device_retain(device);
    }
    return ops;
}

quoin_ops *quoin_ops_retain(quoin_ops *ops) {
    if (ops)
        ops->refs++;
    return ops;
}

void quoin_ops_release(quoin_ops *ops) {
    if (!ops || --ops->refs)
        return;
    for (size_t i = 0; i < BUCKETS; i++)
        for (entry *known = ops->buckets[i], *next; known; known = next) {
            next = known->next;
            quoin_kernel_release(known->kernel);
            free(known);
        }
    quoin_device_release(ops->device);
    free(ops);
}

quoin_device *quoin_ops_device(const quoin_ops *ops) {
    return ops->device;
}

static quoin_kernel *build(quoin_device *device, const quoin_variant_name *name) {
    quoin_header headers[MAX_FILES + 1];
    quoin_program_desc desc = {.path = name->file, .options = name->options, .headers = headers};
    for (const struct quoin_embedded_file *file = quoin_operation_files;
         file->name && desc.header_count < MAX_FILES; file++) {
        headers[desc.header_count++] = (quoin_header){.name = file->name, .source = file->text};
        if (strcmp(file->name, name->file) == 0)
            desc.source = file->text;
    }
    if (name->epilogue)
        headers[desc.header_count++] = (quoin_header){.name = "epilogue", .source = name->epilogue};
    quoin_program *program = quoin_program_create(device, &desc);
    quoin_kernel *kernel = quoin_kernel_create(program, name->kernel);
    quoin_program_release(program);
    return kernel;
}

static size_t bucket_of(const char *const *parts) {
    size_t hash = 0;
    for (size_t i = 0; i < PARTS; i++)
        for (const char *letter = parts[i]; *letter; letter++)
            hash = hash * 33 + (unsigned char)*letter;
    return (hash ^ hash >> 16) % BUCKETS;
}

static bool matches(const char *key, const char *const *parts) {
    for (size_t i = 0; i < PARTS; key += strlen(key) + 1, i++)
        if (strcmp(key, parts[i]) != 0)
            return false;
    return true;
}

/* Threads that race may each add the same kernel, which does no harm. */
static void remember(_Atomic(entry *) *bucket, const char *const *parts, quoin_kernel *kernel) {
    size_t size = sizeof(entry);
    for (size_t i = 0; i < PARTS; i++)
        size += strlen(parts[i]) + 1;
    entry *added = malloc(size);
    if (!added)
        return;
    char *key = added->key;
    for (size_t i = 0; i < PARTS; i++)
        key = stpcpy(key, parts[i]) + 1;
    added->kernel = quoin_kernel_retain(kernel);
    added->next = *bucket;
    while (!atomic_compare_exchange_weak(bucket, &added->next, added))
        continue;
}

quoin_code quoin_ops_launch(quoin_ops *ops, quoin_stream *stream, const quoin_variant_name *name,
                            const quoin_launch_desc *desc) {
    const char *const parts[PARTS] = {name->options, name->kernel, name->file,
                                      name->epilogue ? name->epilogue : ""};
    _Atomic(entry *) *bucket = &ops->buckets[bucket_of(parts)];
    for (const entry *known = *bucket; known; known = known->next)
        if (matches(known->key, parts))
            return quoin_launch(stream, known->kernel, desc);

    quoin_kernel *kernel = build(ops->device, name);
    /* A failed kernel is not kept, since a shortage may pass. */
    if (quoin_kernel_describe(kernel))
        remember(bucket, parts, kernel);
    quoin_code code = quoin_launch(stream, kernel, desc);
    quoin_kernel_release(kernel);
    return code;
}
