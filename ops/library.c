#include "library.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { BUCKETS = 256, MAX_FILES = 32, OPTIONS_BYTES = 1024 };

extern const struct quoin_embedded_file {
    const char *name, *text;
    size_t size;
} quoin_operation_files[];

typedef struct entry {
    struct entry *next;
    quoin_kernel *kernel;
    quoin_op_kernel variant;
    char epilogue[];
} entry;

struct quoin_ops {
    atomic_size_t refs;
    quoin_device *device;
    quoin_ops_desc desc;
    _Atomic(entry *) buckets[BUCKETS];
};

quoin_ops *quoin_ops_create(quoin_device *device, const quoin_ops_desc *desc) {
    quoin_ops *ops = device ? calloc(1, sizeof *ops) : NULL;
    if (ops) {
        atomic_init(&ops->refs, 1);
        ops->device = quoin_device_retain(device);
        if (desc)
            ops->desc = *desc;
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

const quoin_ops_desc *quoin_ops_desc_of(const quoin_ops *ops) {
    return &ops->desc;
}

static quoin_program *build_epilogue(quoin_device *device, const quoin_op_kernel *variant) {
#define ALONE(real) #real " alone(" #real " x) { return (\n#include \"epilogue\"\n); }"
    quoin_header header = {.name = "epilogue", .source = variant->epilogue};
    return quoin_program_create(
        device, &(quoin_program_desc){
                    .source = variant->is_double ? ALONE(double) : ALONE(float),
                    .options = variant->is_double ? "-w" : "-w -cl-single-precision-constant",
                    .headers = &header,
                    .header_count = 1});
}

static quoin_program *build_file(quoin_device *device, const quoin_op_kernel *variant) {
    char options[OPTIONS_BYTES];
    quoin_op_kernel_options(variant, options, sizeof options);
    quoin_header headers[MAX_FILES + 1];
    quoin_program_desc desc = {.path = variant->file, .options = options, .headers = headers};
    for (const struct quoin_embedded_file *file = quoin_operation_files;
         file->name && desc.header_count < MAX_FILES; file++) {
        headers[desc.header_count++] = (quoin_header){.name = file->name, .source = file->text};
        if (strcmp(file->name, variant->file) == 0)
            desc.source = file->text;
    }
    if (variant->epilogue)
        headers[desc.header_count++] =
            (quoin_header){.name = "epilogue", .source = variant->epilogue};
    return quoin_program_create(device, &desc);
}

/* Within its kernel, an epilogue would also see names such as B or ROWS. So it must first compile
 * by itself, or the kernel carries that failure. */
static quoin_kernel *build_kernel(quoin_device *device, const quoin_op_kernel *variant) {
    quoin_program *program = variant->epilogue ? build_epilogue(device, variant) : NULL;
    quoin_error *error = variant->epilogue ? quoin_program_check(program) : NULL;
    if (!error) {
        quoin_program_release(program);
        program = build_file(device, variant);
    }
    quoin_error_release(error);
    quoin_kernel *kernel = quoin_kernel_create(program, variant->name);
    quoin_program_release(program);
    return kernel;
}

static size_t bucket_of(const quoin_op_kernel *variant) {
    uint64_t hash = (uintptr_t)variant->name;
    for (const quoin_op_setting *s = variant->settings; s < variant->settings + variant->count; s++)
        hash = hash * 33 + (uintptr_t)s->text + s->number;
    for (const char *letter = variant->epilogue; letter && *letter; letter++)
        hash = hash * 33 + (unsigned char)*letter;
    return hash * UINT64_C(0x9e3779b97f4a7c15) >> 32 & (BUCKETS - 1);
}

static bool matches(const entry *known, const quoin_op_kernel *variant) {
    const quoin_op_kernel *own = &known->variant;
    return own->name == variant->name && own->file == variant->file &&
           own->count == variant->count &&
           !memcmp(own->settings, variant->settings, own->count * sizeof *own->settings) &&
           (!variant->epilogue || !strcmp(known->epilogue, variant->epilogue));
}

/* Threads that race may each add the same kernel, which does no harm. */
static void remember(_Atomic(entry *) *bucket, const quoin_op_kernel *variant,
                     quoin_kernel *kernel) {
    const char *epilogue = variant->epilogue ? variant->epilogue : "";
    size_t size = strlen(epilogue) + 1;
    entry *added = malloc(sizeof *added + size);
    if (!added)
        return;
    *added = (entry){*bucket, quoin_kernel_retain(kernel), *variant};
    added->variant.epilogue = memcpy(added->epilogue, epilogue, size);
    while (!atomic_compare_exchange_weak(bucket, &added->next, added))
        continue;
}

quoin_code quoin_ops_launch(quoin_ops *ops, quoin_stream *stream, const quoin_op_kernel *variant,
                            const quoin_launch_desc *desc, quoin_error **refusal) {
    _Atomic(entry *) *bucket = &ops->buckets[bucket_of(variant)];
    for (const entry *known = *bucket; known; known = known->next)
        if (matches(known, variant))
            return quoin_launch(stream, known->kernel, desc);

    quoin_kernel *kernel = build_kernel(ops->device, variant);
    /* A failed kernel is not kept, since a shortage may pass. */
    if (quoin_kernel_describe(kernel))
        remember(bucket, variant, kernel);
    else if (refusal)
        *refusal = quoin_kernel_check(kernel);
    quoin_code code = refusal && *refusal ? QUOIN_OK : quoin_launch(stream, kernel, desc);
    quoin_kernel_release(kernel);
    return code;
}
