/* abi.h: the interface between the compiler and the back ends, which share nothing else.
 *
 * A back end describes its target. The compiler gives source text and a manifest. The runtime packs
 * an argument block as the manifest says. The kernel reports through its fault and print records.
 * This file has what all targets share, and abi/ has each target's entry point.
 *
 * Cached kernels depend on every layout here and there, so the compiler's build id covers them.
 */
#ifndef QUOIN_BASE_ABI_H
#define QUOIN_BASE_ABI_H

#include "base/arena.h"

/* ---- The target ---- */

typedef enum quoin_target_kind {
    QUOIN_TARGET_KIND_CPU,
    QUOIN_TARGET_KIND_CUDA,
    QUOIN_TARGET_KIND_METAL,
    QUOIN_TARGET_KIND_COUNT
} quoin_target_kind;

typedef enum quoin_isa { QUOIN_ISA_PORTABLE, QUOIN_ISA_AVX2, QUOIN_ISA_AVX512 } quoin_isa;

enum {
    QUOIN_TARGET_DOUBLE = 1 << 0,
    QUOIN_TARGET_ATOMIC64 = 1 << 1,
    QUOIN_TARGET_SUB_GROUPS = 1 << 2,
    QUOIN_TARGET_TILES = 1 << 3,
    QUOIN_TARGET_FMA = 1 << 4,       /* a fused multiply-add is as fast as a multiply */
    QUOIN_TARGET_DENORMALS = 1 << 5, /* float keeps its subnormal numbers */
    /* Those above are the public quoin_feature bits. The rest only choose among ways to compute the
     * same thing, so neither an application nor the key of a stored tuning sees them. */
    QUOIN_TARGET_PUBLIC_FEATURES = (1 << 6) - 1,
    /* CUDA: Hopper's own instructions, with which four warps multiply together. */
    QUOIN_TARGET_WARP_GROUPS = 1 << 6,
    QUOIN_TARGET_TENSOR_MAPS = 1 << 7, /* CUDA: the back end can fill in a quoin_abi_map */
    /* Metal: the lanes of a SIMD-group matrix were found to lie as builtins/shares.cl has them. */
    QUOIN_TARGET_LANE_LAYOUT = 1 << 8
};

/* Has no padding, so that it can be hashed as bytes. */
typedef struct quoin_target {
    uint32_t kind;     /* quoin_target_kind */
    uint32_t version;  /* MSL 3.2 is 320; compute capability 9.0 is 90; the CPU has 0 */
    uint32_t isa;      /* quoin_isa, on the CPU */
    uint32_t features; /* QUOIN_TARGET_* */
    uint32_t sub_group_size;
} quoin_target;

static inline quoin_target quoin_target_public_part(quoin_target target) {
    target.features &= QUOIN_TARGET_PUBLIC_FEATURES;
    return target;
}

/* What a launch fixes at compile time. Has no padding. */
enum {
    /* A buffer has 2^31 bytes or more, or an axis ends, with its origin and rounded up to whole
     * groups, at 2^31 or beyond. An indirect launch is large only by its buffers, but its ids
     * always have 64 bits. */
    QUOIN_VARIANT_LARGE = 1 << 0,
    QUOIN_VARIANT_ORIGIN = 1 << 1,   /* global ids do not start at 0 */
    QUOIN_VARIANT_INDIRECT = 1 << 2, /* the device finds the group counts in memory */
    QUOIN_VARIANT_ALIASED = 1 << 3,  /* a written buffer overlaps another argument */
    /* The target has tensor maps, but none can describe some tensor that a window reads. */
    QUOIN_VARIANT_UNMAPPED = 1 << 4
};

enum { QUOIN_ABI_MAX_FORMATS = 160 };

typedef struct quoin_variant {
    uint32_t group_size[3];
    uint32_t flags; /* QUOIN_VARIANT_* */
    /* The claims of the manifest's proof that hold for the launch, one in each bit. The code leaves
     * out the checks that they cover. 0 is the fully checked code. */
    uint32_t proved;
    /* A byte for each image and sampler parameter, in order, and then zeros: see abi/image.h. With
     * zeros alone, the code is only good for describing the kernel. */
    uint8_t formats[QUOIN_ABI_MAX_FORMATS];
} quoin_variant;

#define QUOIN_ALL_CLAIMS UINT32_MAX

/* ---- The argument block: this header, then each parameter at its manifest offset ---- */

enum { QUOIN_ABI_MAX_RANK = 8, QUOIN_ABI_BLOCK_ALIGNMENT = 16, QUOIN_ABI_LOCAL_ALIGNMENT = 128 };

typedef struct quoin_abi_header {
    uint64_t items[3];  /* work-items per axis; 0 in an indirect launch */
    uint64_t origin[3]; /* the first global id */
    uint32_t groups[3]; /* of the whole launch, and not of a slice; 0 in an indirect launch */
    uint32_t dimensions;
    /* Device addresses, or 0 where the launch has none. Metal binds these instead. */
    uint64_t fault;    /* a quoin_abi_fault */
    uint64_t print;    /* a quoin_abi_print */
    uint64_t indirect; /* three uint32 group counts */
    uint64_t control;  /* the queue's quoin_abi_control, on a GPU */
    /* Where this slice starts: a GPU kernel adds it to the hardware's group id. */
    uint32_t first_group[3];
    uint16_t number; /* of the command on its queue, modulo QUOIN_ABI_COMMAND_NUMBERS */
    uint8_t epoch;   /* the queue's, when the command was enqueued */
    uint8_t flags;   /* QUOIN_ABI_TEST_EPOCH and the others below */
} quoin_abi_header;

enum {
    QUOIN_ABI_TEST_EPOCH = 1 << 0, /* a group that runs for long looks early for a cancellation */
    QUOIN_ABI_TEST_GUARD = 1 << 1, /* the guard is not empty, so each group tests it as it starts */
    QUOIN_ABI_COARSEN = 1 << 2,    /* see abi/cuda.h */
    /* Only with QUOIN_ABI_TEST_EPOCH. The GPU cannot hold the grid at once, so even groups that are
     * brief add up, and must look. */
    QUOIN_ABI_MANY_GROUPS = 1 << 3,
    QUOIN_ABI_NO_PREFETCH = 1 << 4 /* the kernel names a buffer that may be freed before it runs */
};

/* ---- How a GPU kernel learns that it must stop ---- */

/* A queue has fewer commands than this in flight, so their numbers are distinct. */
enum { QUOIN_ABI_COMMAND_NUMBERS = 1024 };

enum { QUOIN_ABI_LOOKS = 256 };

/* Command n is bit n % 32 of word n / 32. */
typedef struct quoin_abi_command_set {
    uint32_t words[QUOIN_ABI_COMMAND_NUMBERS / 32];
} quoin_abi_command_set;

/* Each queue of a GPU has one, in device memory. Whichever work-item claims a command's fault
 * record, for any site but QUOIN_ABI_SITE_EMPTY, also adds the command to `faulted` and sets
 * `alarm`.
 *
 * The argument block of a kernel with QUOIN_MANIFEST_GUARDED ends in its guard: the set of commands
 * whose results it depends on. If one of those is in `faulted`, the kernel must not start.
 *
 * The runtime raises the epoch to cancel, at any moment. A command is cancelled if the epoch here
 * is ahead of its own, as a signed difference of 8 bits. The runtime clears the other fields
 * between commands. A kernel may take a millisecond to notice a new epoch.
 *
 * A command that is given a control block needs a fault record too. Its number must not be in
 * `faulted` when it starts: work-items would take the record for claimed, and report nothing. */
typedef struct quoin_abi_control {
    uint32_t epoch, alarm;
    quoin_abi_command_set faulted;
    /* The kernels' own, and harmless to clear: when each compute unit last read the epoch. */
    uint32_t looks[QUOIN_ABI_LOOKS];
} quoin_abi_control;

/* A pointer parameter. For a buffer, address is its page's address plus its offset, and both
 * fields are 0 for a null pointer. For local memory, it is an offset into the launch's dynamic
 * local memory, a multiple of QUOIN_ABI_LOCAL_ALIGNMENT. */
typedef struct quoin_abi_span {
    uint64_t address, size;
} quoin_abi_span;

/* Tensor metadata, in elements. A plain buffer has rank 1, in elements of the parameter's type.
 * Axes past the rank have shape 1 and stride 0. */
typedef struct quoin_abi_layout {
    uint64_t length, rank, shape[QUOIN_ABI_MAX_RANK], strides[QUOIN_ABI_MAX_RANK];
} quoin_abi_layout;

/* No extent of a tensor with windows is larger, and nor is its count of layers. */
enum { QUOIN_ABI_MAX_EXTENT = 1 << 30 };

/* A tensor as windows see it: a stack of matrices, its layers. The axes before the last two are
 * merged into an outer and an inner one, so layer n is at (n / inner, n % inner). inner is never 0.
 * For n under 2^31, n / inner is n * multiplier >> shift. Strides are in elements. */
typedef struct quoin_abi_matrices {
    uint64_t rows, columns, inner, outer;
    uint64_t row_stride, column_stride, inner_stride, outer_stride;
    uint64_t multiplier, shift;
} quoin_abi_matrices;

/* ---- Records that a command writes, in host-visible memory ---- */

/* Sites that are no place in the source. */
#define QUOIN_ABI_SITE_GRID UINT32_MAX            /* indirect counts pass the device's limits */
#define QUOIN_ABI_SITE_EMPTY (UINT32_MAX - 1)     /* an indirect count is 0, which is no fault */
#define QUOIN_ABI_SITE_CANCELLED (UINT32_MAX - 2) /* it stopped, or never started */
#define QUOIN_ABI_SITE_SKIPPED (UINT32_MAX - 3)   /* it depends on a command that has failed */
/* It did not run: the system refused its scratch memory, whose size in bytes is the offset. */
#define QUOIN_ABI_SITE_NO_SCRATCH (UINT32_MAX - 4)

/* A fault's offset that is further from 0 than this has overflowed, and its value means nothing. */
#define QUOIN_ABI_OFFSET_LIMIT (INT64_C(1) << 60)

/* Zero at first. One faulting work-item claims it by exchanging site from 0. On the CPU the runtime
 * may claim it too, at any moment, and a kernel stops soon after anyone has. */
typedef struct quoin_abi_fault {
    uint32_t site; /* 1 + an index into the manifest's sites, or QUOIN_ABI_SITE_* */
    uint32_t unused;
    int64_t offset;   /* the access's byte offset in its root, or the group count at fault */
    uint64_t item[3]; /* the work-item's global id, for a site of the manifest */
} quoin_abi_fault;

/* Followed by capacity 64-bit words, zero at submission. A call to printf adds its word count to
 * used, and if the words fit, writes 1 + its format's index then a word for each value, and
 * then the bytes of each string, from a new word. */
typedef struct quoin_abi_print {
    uint32_t used, capacity;
} quoin_abi_print;

/* The name of the entry point in emitted source, so that no user's name becomes code. */
#define QUOIN_ABI_ENTRY "quoin_main"

/* ---- The manifest ---- */

typedef enum quoin_abi_kind {
    QUOIN_ABI_GLOBAL,   /* a quoin_abi_span */
    QUOIN_ABI_CONSTANT, /* a quoin_abi_span */
    QUOIN_ABI_LOCAL,    /* a quoin_abi_span */
    QUOIN_ABI_VALUE     /* size bytes */
} quoin_abi_kind;

/* The order is that of the public quoin_type. */
typedef enum quoin_abi_type {
    QUOIN_ABI_OTHER, /* a struct, a union or void */
    QUOIN_ABI_CHAR,
    QUOIN_ABI_UCHAR,
    QUOIN_ABI_SHORT,
    QUOIN_ABI_USHORT,
    QUOIN_ABI_INT,
    QUOIN_ABI_UINT,
    QUOIN_ABI_LONG,
    QUOIN_ABI_ULONG,
    QUOIN_ABI_HALF,
    QUOIN_ABI_BFLOAT,
    QUOIN_ABI_FLOAT,
    QUOIN_ABI_DOUBLE
} quoin_abi_type;

enum { QUOIN_ABI_READ = 1 << 0, QUOIN_ABI_WRITTEN = 1 << 1 };
enum {
    QUOIN_ABI_CONST = 1 << 0,
    QUOIN_ABI_RESTRICT = 1 << 1,
    QUOIN_ABI_VOLATILE = 1 << 2,
    QUOIN_ABI_C_QUALIFIERS = QUOIN_ABI_CONST | QUOIN_ABI_RESTRICT | QUOIN_ABI_VOLATILE,
    QUOIN_ABI_SAMPLER = 1 << 5,
    QUOIN_ABI_WRITE_ONLY = 1 << 6, /* of an image */
    /* The source declares those above. The compiler infers the rest. */
    /* A value that can change whether a loop runs, or how often. */
    QUOIN_ABI_STEERS_LOOP = 1 << 3,
    /* A buffer whose strides the kernel reads, with quoin_stride or for a window. */
    QUOIN_ABI_SEES_STRIDES = 1 << 4
};

/* For a pointer, type, lanes, size and alignment describe what it points to. */
typedef struct quoin_abi_parameter {
    const char *name;
    const char *type_name;    /* as OpenCL reports it: "float4*" */
    uint32_t kind;            /* quoin_abi_kind */
    uint32_t type;            /* quoin_abi_type */
    uint32_t lanes;           /* 1 for a scalar */
    uint32_t size;            /* 1 for void */
    uint32_t alignment;       /* the kernel relies on it: the runtime checks each buffer */
    uint32_t qualifiers;      /* QUOIN_ABI_CONST, ... */
    uint32_t role;            /* QUOIN_ABI_READ and QUOIN_ABI_WRITTEN; 0 if never accessed */
    uint32_t offset;          /* in the argument block */
    uint32_t layout_offset;   /* of its quoin_abi_layout; 0 if the kernel asks for none */
    uint32_t binding;         /* of a buffer with a role: how many such buffers precede it */
    uint32_t matrices_offset; /* of its quoin_abi_matrices; 0 if it has no window */
    uint32_t image;           /* quoin_abi_image_kind */
} quoin_abi_parameter;

typedef enum quoin_abi_site_kind {
    QUOIN_ABI_SITE_READ,
    QUOIN_ABI_SITE_WRITE,
    QUOIN_ABI_SITE_ASSERT,
    QUOIN_ABI_SITE_LENT /* no place: only the text and sizes of a private root */
} quoin_abi_site_kind;

/* A GPU keeps a fault's site in 24 bits. */
enum { QUOIN_ABI_MAX_SITE = (1 << 24) - 1 };

/* A place in the source that can fault. A root is the array or parameter that an access is checked
 * against. If a faulting access lies inside its root, the fault is that it was misaligned.
 *
 * In a function that is lent a private root, the root depends on the call. A fault's site then also
 * has n times the count of sites added to it, where the nth site from the end describes the root.
 */
typedef struct quoin_abi_site {
    const char *file;
    const char *text; /* the array or parameter ("" if unknown), or the asserted expression */
    uint32_t kind;    /* quoin_abi_site_kind */
    uint32_t line, column;
    int32_t parameter;     /* the root's parameter, or -1 */
    uint32_t access_size;  /* bytes */
    uint32_t element_size; /* divides offsets and sizes into indices */
    uint64_t root_size;    /* bytes, where the root is no parameter */
    /* Gives the file, line and column in any program that has this kernel, wherever its text stands
     * there. The cache keeps only this. See quoin_manifest_locate. */
    uint32_t place;
} quoin_abi_site;

typedef struct quoin_abi_variable {
    const char *name, *file;
    uint32_t line;
    uint32_t place; /* as in a site; 0 if there is no such variable */
} quoin_abi_variable;

/* A C format with no length but h or hh. Each conversion takes one value, after one for each '*'.
 * That of %s is the string's length.
 * types has a letter per value: i for 32 bits, l for 64, f for a float's bits, d for a double's. */
typedef struct quoin_abi_format {
    const char *text, *types;
} quoin_abi_format;

enum { QUOIN_ABI_MAX_FIELD_BYTES = 4096 }; /* the greatest width or precision of a conversion */

/* A tensor map that the CUDA back end puts into the argument block: see abi/cuda.h. */
typedef struct quoin_abi_map {
    uint32_t parameter, box_rows, offset;
} quoin_abi_map;

enum {
    QUOIN_MANIFEST_WHOLE_GROUPS = 1 << 0, /* has barriers or local memory */
    QUOIN_MANIFEST_SUB_GROUPS = 1 << 1,   /* has sub-group operations or tiles */
    QUOIN_MANIFEST_SEES_GROUPS = 1 << 2,  /* its results can depend on the group size */
    QUOIN_MANIFEST_FAST_MATH = 1 << 3,    /* built with -cl-fast-relaxed-math */
    QUOIN_MANIFEST_COARSENED = 1 << 4,    /* see abi/cuda.h */
    /* A group may run for long: it has a loop without a small, constant bound. On a GPU such a
     * kernel obeys QUOIN_ABI_TEST_EPOCH. */
    QUOIN_MANIFEST_LONG_LOOPS = 1 << 5,
    /* It could hang or crash on bad data: it is unchecked, or a loop's exit depends on memory. */
    QUOIN_MANIFEST_NEEDS_GUARD = 1 << 6,
    QUOIN_MANIFEST_GUARDED = 1 << 7, /* it obeys QUOIN_ABI_TEST_GUARD */
    /* It reaches its queue's quoin_abi_control. Only a GPU kernel does. */
    QUOIN_MANIFEST_USES_CONTROL = 1 << 8,
    /* Its loops, long or short, may take a work-item past QUOIN_ABI_LIGHT_OPERATIONS. */
    QUOIN_MANIFEST_HEAVY = 1 << 9,
    QUOIN_MANIFEST_PRODUCTS = 1 << 10, /* it has operations on a group's matrices */
    QUOIN_MANIFEST_FORMATS = 1 << 11   /* it takes images or samplers */
};

enum { QUOIN_ABI_LIGHT_OPERATIONS = 1024 };

typedef struct quoin_manifest {
    quoin_arena arena; /* holds everything below; release it to free the manifest */
    const char *name;
    quoin_variant variant;
    uint32_t required_group_size[3]; /* 0 without the attribute */
    uint32_t flags;                  /* QUOIN_MANIFEST_* */
    uint32_t argument_bytes;         /* a multiple of QUOIN_ABI_BLOCK_ALIGNMENT */
    uint32_t binding_count;
    uint64_t local_bytes;   /* local arrays, without local arguments */
    uint64_t private_bytes; /* private arrays, per work-item */
    uint64_t scratch_bytes; /* see abi/cpu.h and abi/cuda.h */
    uint32_t parameter_count, site_count, format_count;
    quoin_abi_parameter *parameters;
    quoin_abi_site *sites;     /* the places that can fault */
    quoin_abi_format *formats; /* a kernel without any needs no print record */
    /* What a launch must show to run without some checks, as compiler/proof/proof.h reads it. It is
     * the same whatever the variant's `proved`. The size is 0 if there is nothing to prove. */
    const void *proof;
    size_t proof_size;
    /* The largest array of each kind, for the error when a kernel needs too much memory. */
    quoin_abi_variable largest_local, largest_private;
    uint32_t map_count;
    quoin_abi_map *maps;
    /* With QUOIN_MANIFEST_PRODUCTS: why the vendor's compiler made slow code, or NULL. */
    const char *warning;
} quoin_manifest;

#endif
