/* program.h: programs, their kernels, and translation. Include <quoin/quoin.h>, not this file. */
#ifndef QUOIN_PROGRAM_H
#define QUOIN_PROGRAM_H

#include <quoin/types.h>

#ifdef __cplusplus
extern "C" {
#endif

/* What an out-of-bounds access does. A misaligned one does the same, except under
 * QUOIN_BOUNDS_CONTAIN: there a load or a store moves its bytes, and an atomic or a tile fails the
 * outputs. */
typedef enum quoin_bounds {
    QUOIN_BOUNDS_REPORT = 0,  /* a read gives 0, a write is dropped, and the outputs fail */
    QUOIN_BOUNDS_CONTAIN = 1, /* the same, but nothing fails */
    QUOIN_BOUNDS_OFF = 2      /* unchecked: it can corrupt any buffer, or lose the device */
} quoin_bounds;

/* Native source runs only on its own back end, unchecked. Its launches state their group size,
 * cover whole groups, and take their roles from quoin_in, quoin_out and quoin_inout. */
typedef enum quoin_language {
    QUOIN_LANGUAGE_OPENCL_C = 0,
    QUOIN_LANGUAGE_MSL = 1,
    QUOIN_LANGUAGE_CUDA = 2
} quoin_language;

/* A file in memory. `#include "NAME"` and `#include <NAME>` find it before any on disk. */
typedef struct quoin_header {
    const char *name, *source;
    /* If not 0, the header instead stands for the file on disk whose path is its name. Those with
     * the same number are one file to `#pragma once`. */
    uint64_t file;
    uint64_t reserved[1];
} quoin_header;

typedef enum quoin_program_flag {
    /* Checks the source as part of a program, which may use what other parts define. The result has
     * no kernels. Of units that are linked, all have it or none. */
    QUOIN_PROGRAM_PART = 1,
    QUOIN_PROGRAM_SEALED = 2 /* nothing is included from the disk */
} quoin_program_flag;

typedef struct quoin_program_desc {
    const char *source, *path; /* one of them; with both, path names the source in messages */
    const char *options;       /* OpenCL's build options: -D, -I, -cl-fast-relaxed-math, ... */
    quoin_bounds bounds;
    quoin_language language;
    const quoin_header *headers; /* at most 1,024, and 10,000 files; not for native source */
    size_t header_count;
    uint64_t flags; /* quoin_program_flag bits; not for native source */
    uint64_t reserved[3];
} quoin_program_desc;

/* Reads and checks the source. Each kernel is compiled for the device at its first launch. */
QUOIN_API quoin_program *quoin_program_create(quoin_device *device, const quoin_program_desc *desc);

/* Makes one program of 1 to 4,096 translation units of OpenCL C, which have the same bounds. Each
 * has its own options, headers, macros, types and static names. Their other functions and constants
 * are shared: each has one definition, unless it is inline or weak. */
QUOIN_API quoin_program *quoin_program_link(quoin_device *device, const quoin_program_desc *units,
                                            size_t count);
QUOIN_API quoin_program *quoin_program_retain(quoin_program *program);
QUOIN_API void quoin_program_release(quoin_program *program);

/* The failure that the program carries. */
QUOIN_API QUOIN_MUST_USE quoin_error *quoin_program_check(quoin_program *program);

/* The compiler's warnings and errors, or "". Valid while the program lives. A kernel's first
 * launches may add warnings from the device's compiler, which a later call includes. */
QUOIN_API const char *quoin_program_log(quoin_program *program);

/* The headers and the files that a program of one unit included. With these as its headers and
 * QUOIN_PROGRAM_SEALED, the same source makes the same program, whatever becomes of the disk. Each
 * is valid while the program lives, and NULL past the last. */
QUOIN_API const quoin_header *quoin_program_header(quoin_program *program, size_t index);

/* The kernels, in source order; none for a program that failed or is native. A name is valid while
 * the program lives, and NULL past the last. */
QUOIN_API size_t quoin_program_kernel_count(quoin_program *program);
QUOIN_API const char *quoin_program_kernel_name(quoin_program *program, size_t index);

/* A kernel of a failed program, or one that does not exist, carries that failure to the outputs
 * of its launches. Native source is compiled here. */
QUOIN_API quoin_kernel *quoin_kernel_create(quoin_program *program, const char *name);
QUOIN_API quoin_kernel *quoin_kernel_retain(quoin_kernel *kernel);
QUOIN_API void quoin_kernel_release(quoin_kernel *kernel);

/* The failure that the kernel carries. Errors that only the device's compiler finds appear at the
 * first launch. A dry-run stream finds them without running the kernel. */
QUOIN_API QUOIN_MUST_USE quoin_error *quoin_kernel_check(quoin_kernel *kernel);

/* Fails if the kernel carries a failure, or passes a limit of its device whatever its arguments. If
 * it has reqd_work_group_size, and no image or sampler parameter, this also compiles it for a usual
 * launch: one that is proved in bounds, with no origin and no overlapping arguments. */
QUOIN_API QUOIN_MUST_USE quoin_error *quoin_kernel_prepare(quoin_kernel *kernel);

/* Makes and prepares all the program's kernels, on several threads, but compiles none if more than
 * four have a required size. Also fails if the device has no compiler, unless the cache knows one
 * of the kernels. The array has room for quoin_program_kernel_count. It gets the kernels in source
 * order, for the caller to release; or on a failure, NULLs. */
QUOIN_API QUOIN_MUST_USE quoin_error *quoin_program_prepare(quoin_program *program,
                                                            quoin_kernel **kernels);

typedef struct quoin_kernel_info {
    const char *name;
    uint32_t parameter_count;        /* 0 for a native kernel */
    uint32_t required_group_size[3]; /* 0 without reqd_work_group_size */
    uint32_t max_group_items;        /* an upper bound: once compiled, a kernel may allow fewer */
    bool whole_groups;               /* it needs a stated group size and whole groups */
    bool sees_groups;                /* its results can depend on the group size */
    uint64_t local_bytes;            /* local arrays, without local arguments */
    uint64_t private_bytes;          /* private arrays, per work-item */
    /* reqd_work_group_size, work_group_size_hint and vec_type_hint, with spaces between; or "" */
    const char *attributes;
    uint64_t reserved[5];
} quoin_kernel_info;

typedef enum quoin_parameter_kind {
    QUOIN_PARAMETER_GLOBAL = 0,
    QUOIN_PARAMETER_CONSTANT = 1,
    QUOIN_PARAMETER_LOCAL = 2,
    QUOIN_PARAMETER_VALUE = 3,
    QUOIN_PARAMETER_IMAGE = 4, /* type_name has its kind: "image2d_t" */
    QUOIN_PARAMETER_SAMPLER = 5
} quoin_parameter_kind;

typedef enum quoin_qualifier {
    QUOIN_QUALIFIER_CONST = 1,
    QUOIN_QUALIFIER_RESTRICT = 2,
    QUOIN_QUALIFIER_VOLATILE = 4
} quoin_qualifier;

typedef enum quoin_parameter_flag {
    QUOIN_PARAMETER_SEES_STRIDES = 1, /* the code uses its quoin_stride, or has windows on it */
    QUOIN_PARAMETER_WRITE_ONLY = 2    /* an image that is write_only; the others are read_only */
} quoin_parameter_flag;

/* For a pointer, type, lanes, size and alignment describe what it points to. */
typedef struct quoin_parameter_info {
    const char *name;
    const char *type_name; /* "float4*" */
    quoin_parameter_kind kind;
    quoin_type type;
    uint32_t lanes, size, alignment;
    uint32_t qualifiers; /* quoin_qualifier bits */
    quoin_role role;     /* what the kernel's code does with the buffer */
    uint64_t flags;      /* quoin_parameter_flag bits */
    uint64_t reserved[3];
} quoin_parameter_info;

/* Both are constant, and valid while the kernel lives. NULL for a kernel that carries a failure,
 * and past the last parameter. */
QUOIN_API const quoin_kernel_info *quoin_kernel_describe(quoin_kernel *kernel);
QUOIN_API const quoin_parameter_info *quoin_kernel_parameter(quoin_kernel *kernel, size_t index);

typedef enum quoin_output {
    QUOIN_OUTPUT_NONE = 0,  /* only check the source, as for the CPU */
    QUOIN_OUTPUT_METAL = 1, /* MSL 3.1, for Apple silicon */
    QUOIN_OUTPUT_CUDA = 2,  /* for compute capability 9.0 */
    QUOIN_OUTPUT_CPU = 3,   /* for this processor */
    QUOIN_OUTPUT_IR = 4     /* the compiler's intermediate representation */
} quoin_output;

enum {
    /* Gives the code for a launch that is proved in bounds, instead of the fully checked code. */
    QUOIN_TRANSLATE_PROVED = 1 << 0,
    /* Instead of the output, lists the accesses that keep a check in that code, and says why. The
     * text is for people to read: any release may change it. Not for QUOIN_OUTPUT_IR. */
    QUOIN_TRANSLATE_EXPLAIN = 1 << 1
};

typedef struct quoin_translation_desc {
    quoin_output output;
    const char *kernel;   /* NULL: every kernel, one after another */
    size_t group_size[3]; /* all 0: the kernel's required size, else a typical one */
    /* These two are for QUOIN_OUTPUT_IR alone, and must otherwise be zero. The names of the passes
     * and the text of the IR are for people to read: any release may change them.
     *
     * ir_after shows the IR after each run of the pass "NAME", after its Nth run with "NAME:N", or
     * after every pass with "all". An unknown name fails with QUOIN_INVALID_ARGUMENT, and the
     * message lists the names. If a later pass fails, the error's message starts with the IR. NULL
     * shows it once, after the passes that all targets share. */
    const char *ir_after;
    uint64_t ir_target; /* whose IR: QUOIN_OUTPUT_METAL, _CUDA or _CPU; 0: the CPU's */
    uint64_t flags;     /* QUOIN_TRANSLATE_* */
    uint64_t reserved[3];
} quoin_translation_desc;

typedef struct quoin_translation quoin_translation;

/* Checks a program and translates it, with no device. On failure *translation is NULL. */
QUOIN_API QUOIN_MUST_USE quoin_error *quoin_translate(const quoin_program_desc *program,
                                                      const quoin_translation_desc *desc,
                                                      quoin_translation **translation);

/* The output, and the compiler's warnings. Never NULL; valid while the translation lives. */
QUOIN_API const char *quoin_translation_text(quoin_translation *translation);
QUOIN_API const char *quoin_translation_log(quoin_translation *translation);
QUOIN_API quoin_translation *quoin_translation_retain(quoin_translation *translation);
QUOIN_API void quoin_translation_release(quoin_translation *translation);

#ifdef __cplusplus
}
#endif

#endif
