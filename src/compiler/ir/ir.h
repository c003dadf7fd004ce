/* ir.h: the typed, structured, scalar IR.
 *
 * A function is a tree of blocks of nodes. A node's value never changes. It is visible to the later
 * nodes of its block, and inside their blocks. A value that must change, or outlive its block, goes
 * through a variable. Control flow is IF, LOOP, BLOCK and EXIT: break, continue, switch and an
 * inlined return are all exits.
 *
 * Values have 32 or 64 bits. The front end splits vectors into scalars, extends narrow integers to
 * an I32, and keeps the bits of a half or bfloat in an I32. Only loads and stores have narrow
 * elements, or several lanes.
 *
 * A root is one object in memory: a buffer parameter, an array or a table. The passes turn each
 * pointer into a root and an offset, so that every access can be checked against its own root.
 *
 * The front end makes a module. The passes read one kernel's excerpt of it, and make a program for
 * one variant: see excerpt.h and program.h.
 */
#ifndef QUOIN_COMPILER_IR_IR_H
#define QUOIN_COMPILER_IR_IR_H

#include "base/abi.h"
#include "base/assert.h"
#include "compiler/context.h"
#include "compiler/ir/ops.h"

/* How a REDUCE, SCAN or ATOMIC combines values. ADD, SMIN and SMAX also apply to floats. */
typedef enum quoin_ir_combine {
    QUOIN_COMBINE_ADD,
    QUOIN_COMBINE_SMIN,
    QUOIN_COMBINE_SMAX,
    QUOIN_COMBINE_UMIN,
    QUOIN_COMBINE_UMAX,
    QUOIN_COMBINE_AND,
    QUOIN_COMBINE_OR,
    QUOIN_COMBINE_XOR,
    QUOIN_COMBINE_EXCHANGE,
    QUOIN_COMBINE_COMPARE_EXCHANGE
} quoin_ir_combine;

enum { QUOIN_IR_FENCE_LOCAL = 1 << 0, QUOIN_IR_FENCE_GLOBAL = 1 << 1 };
/* Also in a BARRIER's immediate: the group returns there if a work-item has left a loop early. */
enum { QUOIN_IR_BARRIER_VOTES = 1 << 2 };
/* A SHUFFLE_XOR's immediate, until check-arrivals: the launch fails if the other lane is absent. */
enum { QUOIN_IR_SHUFFLE_IN_ROW = 1 };
enum { QUOIN_IR_FAULT_LANE = 1 << 8 };
#define QUOIN_IR_FAULT_IMAGE (UINT64_C(1) << 48)
/* An IMAGE's immediate. 0 to 2 are the extents, and then come the halves of the two pitches. */
enum {
    QUOIN_IR_IMAGE_PITCH = 3,
    QUOIN_IR_IMAGE_FORMAT = QUOIN_IR_IMAGE_PITCH + 4,
    QUOIN_IR_IMAGE_FIXED_FORMAT, /* a constant: the same, or 0 if the variant has none */
    QUOIN_IR_IMAGE_IS_LARGE      /* a constant: whether an index may need more than 31 bits */
};
enum { QUOIN_IR_LAYOUT_OF_MATRICES = 1, QUOIN_IR_LAYOUT_OF_STRIDES };
/* The immediate of a LOAD or STORE that moves an element of a share to or from its product. */
enum { QUOIN_IR_OF_SHARE = 1 };
enum { QUOIN_IR_TILE_BFLOAT = 1 << 0 /* else half */, QUOIN_IR_TILE_TRANSPOSED = 1 << 1 };
/* A LOOP's immediate is 0 by default, 1 to forbid unrolling, or the count of a pragma. */
enum { QUOIN_IR_NEVER_UNROLL = 1 };

/* A LOOP's loop_flags, which the classify-loops pass sets. Where it is unsure, it leaves out SHORT
 * and COUNTED, and sets DATA_DEPENDENT. */
enum {
    /* With all that it holds and calls, it runs at most QUOIN_IR_SHORT_LOOP_OPERATIONS nodes. So
     * every loop inside it is short too. */
    QUOIN_IR_LOOP_SHORT = 1 << 0,
    /* It has an exit whose trip count follows from the grid and the scalar arguments. That count
     * may be huge, and another exit may come first. */
    QUOIN_IR_LOOP_COUNTED = 1 << 1,
    /* What it reads from memory could make it endless or very long. It is not SHORT. It is COUNTED
     * only if that exit's limit is a huge constant, such as INT_MAX. */
    QUOIN_IR_LOOP_DATA_DEPENDENT = 1 << 2,
    QUOIN_IR_LOOP_CONVERGENT = 1 << 3, /* it holds a CONVERGENT operation, at any depth */
    QUOIN_IR_LOOP_BARRIER = 1 << 4     /* one of those makes the whole group wait */
};
enum { QUOIN_IR_SHORT_LOOP_OPERATIONS = 1 << 16 };

typedef enum quoin_ir_space {
    QUOIN_SPACE_PRIVATE,
    QUOIN_SPACE_GLOBAL,
    QUOIN_SPACE_CONSTANT,
    QUOIN_SPACE_LOCAL
} quoin_ir_space;

typedef enum quoin_ir_root_kind {
    QUOIN_ROOT_PRIVATE,        /* declared by an ALLOCATE */
    QUOIN_ROOT_LOCAL,          /* a local variable */
    QUOIN_ROOT_TABLE,          /* constant data, in bytes */
    QUOIN_ROOT_BUFFER,         /* a global or constant pointer parameter */
    QUOIN_ROOT_LOCAL_ARGUMENT, /* a local pointer parameter */
    QUOIN_ROOT_ARGUMENTS,      /* the argument block, read-only */
    QUOIN_ROOT_PRINT           /* the command's quoin_abi_print, in global memory */
} quoin_ir_root_kind;

/* One object in memory. Every access that an emitter sees names its root. */
typedef struct quoin_ir_root {
    quoin_ir_root_kind kind;
    quoin_ir_space space;
    const char *name; /* the user's, for messages alone */
    quoin_location location;
    uint64_t size;         /* bytes; a parameter's is in its quoin_abi_span */
    uint32_t alignment;    /* of its first byte */
    uint32_t element_size; /* of the innermost array element, for messages */
    const uint8_t *bytes;  /* a table's */
    /* The integer that a pointer to this root converts to. Buffers use their real address instead.
     * address_is_stored is set if a table's initializer holds this address. */
    uint64_t address;
    bool address_is_stored;
    /* In the front end's module: the roots whose addresses this table may hold. */
    QUOIN_LIST(struct quoin_ir_root *) pointees;
    bool *is_address; /* likewise, by byte: whether it may be part of one; NULL if none is */

    /* Set by the passes. */
    uint32_t index;       /* in the program's roots */
    int32_t parameter;    /* in the manifest, or -1 */
    uint32_t role;        /* QUOIN_ABI_READ, QUOIN_ABI_WRITTEN */
    bool is_image;        /* a buffer that only the builtin library reaches: see abi/image.h */
    bool is_invariant;    /* nothing changes it while the kernel runs */
    uint32_t panel_count; /* of a local root that holds panels, and so has only references */

    /* A view is a procedure's name for whichever private root a call lends it. Its size is the
     * least of theirs, and a check must use the size that the call passes. */
    bool is_view;
    uint32_t first_parameter; /* of those that stand for the view's pointer, until link-calls */
    uint64_t room;            /* the least count of bytes from that pointer on */
    /* Set by link-calls, for views and lent roots: the one that stands for all that share views. */
    struct quoin_ir_root *family;
    uint32_t name_number; /* of a lent root that is no view: see quoin_abi_site */
} quoin_ir_root;

/* Where one pointer that a CALL passes may lead. */
typedef struct quoin_ir_loan {
    quoin_ir_root *root;                 /* the private root that it lends, or NULL */
    const struct quoin_root_set *others; /* without one: its other roots, among private ones */
} quoin_ir_loan;

enum { QUOIN_IR_CHECK_BOUNDS = 1 << 0, QUOIN_IR_CHECK_ALIGNMENT = 1 << 1 };

/* How a LOAD, STORE, ATOMIC or tile touches memory. */
typedef struct quoin_ir_access {
    quoin_ir_space space;
    uint8_t element_size; /* an I32 of 1 or 2 bytes loads zero-extended, and stores truncated */
    uint8_t lanes;        /* 1 to 16 consecutive elements */
    uint16_t alignment;   /* of the first byte; under element_size in a packed struct */
    bool is_volatile;
    bool is_cached;    /* a LOAD that may use the cache for memory that does not change */
    bool is_reduction; /* an ATOMIC whose result is not used */
    /* Set by the passes: the QUOIN_IR_CHECK_* that they could not prove needless. An access that
     * fails a check touches no memory, gives zeros, and records a fault if the node has a site.
     * But see quoin_ir_tolerates_misalignment. */
    uint8_t checks;
} quoin_ir_access;

/* Bounds of an integer, read as signed, that hold in every work-item that computes it. */
typedef struct quoin_ir_interval {
    int64_t min, max;
    uint32_t low_zeros; /* how many of its low bits are known to be 0 */
} quoin_ir_interval;

typedef struct quoin_ir_node quoin_ir_node;
typedef struct quoin_ir_function quoin_ir_function;

typedef struct quoin_ir_block {
    quoin_ir_node *first, *last;
} quoin_ir_block;

#define QUOIN_IR_EACH(node, block) \
    for (quoin_ir_node *node = (block)->first; node; node = node->next)

/* A test that each trip of a LOOP makes, before it adds a step to its counter, and that ends the
 * loop once the counter has passed a limit. The step and the limit stay the same while the loop
 * runs. If the test is for equality, the step is 1 or -1. All of it can be computed at any time. */
typedef struct quoin_ir_bound {
    const quoin_ir_node *test;            /* a comparison */
    const quoin_ir_node *counter, *limit; /* its operands; the counter may be offset or widened */
    const quoin_ir_node *step, *variable;
    /* The variable's value at the entry, if the loop is at the top level of another, whose trips
     * all give it the same such value, step and limit. Otherwise NULL. */
    const quoin_ir_node *fixed_first;
    bool leaves_if;    /* the test's value that ends the loop */
    bool rises;        /* the loop goes on below the limit, and not above it */
    bool admits_limit; /* it also goes on at the limit */
    bool negates_step; /* the counter moves toward the limit by -step */
} quoin_ir_bound;

struct quoin_ir_node {
    quoin_ir_op op;
    quoin_ir_type type;
    uint32_t id; /* unique in its function, and under its node_count: index side tables by it */
    uint32_t operand_count;
    quoin_ir_node **operands;
    quoin_ir_node *next;
    uint64_t immediate;
    quoin_ir_node *target; /* GET, SET: the VAR. EXIT: the LOOP or BLOCK */
    quoin_ir_root *root;
    quoin_ir_function *callee;
    quoin_ir_loan *loans; /* a resolved CALL has one for each of its callee's views */
    const char *text;
    quoin_ir_block body, otherwise;
    quoin_ir_access access;
    /* Proved of a 32-bit ADD, SUB or MUL, read as signed, or of a ZEXT: its operand is not
     * negative. */
    bool never_wraps;
    bool is_opaque;       /* CUDA's compiler must not see how this I64 was computed */
    bool has_opaque_term; /* nor how the second operand of this ADD or SUB was */
    bool has_short_rows;  /* a hint, of a division: its quotient often differs between lanes */
    bool is_spared;       /* a LOOP that only the CPU's sparing policy keeps from being unrolled */
    bool is_oversized;    /* a LOOP over a share that only its size keeps from being unrolled */
    bool runs_to_end;     /* a LOOP that no work-item may leave alone, even to stop */
    uint32_t site;        /* as in quoin_abi_fault; 0: record nothing */
    uint32_t item; /* in a coarsened function: which of the thread's work-items it belongs to */
    uint16_t loop_flags;      /* QUOIN_IR_LOOP_* */
    uint16_t loop_trips;      /* the most that a short LOOP begins */
    uint32_t trip_operations; /* of a LOOP; over QUOIN_IR_SHORT_LOOP_OPERATIONS if it is unknown */
    quoin_ir_bound *loop_bound; /* optional; the CPU's passes do not keep it true */
    /* Until passes/partings.c: the goto for which this construct repeats or passes over code. */
    const quoin_location *jump;
    quoin_ir_interval interval;
    quoin_location location;
};

/* Structs are passed and returned through pointers to the caller's copies. There is no recursion. A
 * function that ends without a RETURN gives zeros. */
struct quoin_ir_function {
    const char *name;
    quoin_location location;
    uint32_t index; /* in its module or program */
    uint32_t node_count;
    quoin_ir_stage stage;
    uint32_t parameter_count, result_count;
    quoin_ir_type *parameter_types, *result_types;
    quoin_ir_block body;
    bool is_inlined; /* always, since most of it folds away once its arguments are known */
    uint32_t specialized_parameters; /* the first so many: see passes/specialize.h */

    /* Set by the passes. A callee that is not pure is a procedure: see program.h. */
    bool is_pure;
    bool is_long; /* its calls make it longer than a short loop, even if no loop repeats */
    uint32_t view_count, shared_count;
    quoin_ir_root **views;  /* for each pointer that its source takes; NULL if none is lent */
    quoin_ir_root **shared; /* the buffers, local and print roots that it or its callees access */
};

/* The function takes a PTR for each pointer parameter, a PTR to a private copy of each struct or
 * union, and one scalar for each lane of any other parameter. */
typedef struct quoin_ir_kernel {
    quoin_ir_function *function;
    uint32_t parameter_count;
    quoin_abi_parameter *parameters; /* filled in up to qualifiers */
    uint32_t required_group_size[3];
    const char *attributes; /* as in quoin_kernel_info; not in an excerpt */
} quoin_ir_kernel;

typedef struct quoin_ir_module {
    QUOIN_LIST(quoin_ir_function *) functions;
    QUOIN_LIST(quoin_ir_root *) roots;
    QUOIN_LIST(quoin_ir_kernel) kernels;
    bool fast_math;

    /* In the front end's module. Any kernel may know the addresses of the `exposed` roots, which
     * the front end has read from a table as numbers. */
    QUOIN_LIST(quoin_ir_root *) exposed;
    uint32_t stored_address_count;

    /* In an excerpt: the locations of the places from 1 on, and the way back. */
    QUOIN_LIST(quoin_location) places;
    struct quoin_ir_numbers *place_numbers;
} quoin_ir_module;

static inline bool quoin_ir_is_const(const quoin_ir_node *node) {
    return node->op == QUOIN_OP_CONST;
}

/* Whether the node's operation has any of these QUOIN_IR_* flags. */
static inline bool quoin_ir_has(const quoin_ir_node *node, uint32_t flags) {
    return (quoin_ir_ops[node->op].flags & flags) != 0;
}

/* Whether the node's operation is in one of these QUOIN_CLASS_*. */
static inline bool quoin_ir_is(const quoin_ir_node *node, uint32_t classes) {
    return (quoin_ir_ops[node->op].op_class & classes) != 0;
}

static inline quoin_ir_scope quoin_ir_scope_of(const quoin_ir_node *node) {
    return quoin_ir_ops[node->op].scope;
}

/* Whether all work-items of the group wait for each other here. */
static inline bool quoin_ir_syncs_group(const quoin_ir_node *node) {
    return quoin_ir_has(node, QUOIN_IR_SYNCS) && quoin_ir_scope_of(node) == QUOIN_SCOPE_GROUP;
}

static inline quoin_ir_interval quoin_ir_full_interval(quoin_ir_type type) {
    int64_t max = type == QUOIN_IR_BOOL ? 1 : (int64_t)(quoin_ir_type_mask(type) >> 1);
    return (quoin_ir_interval){type == QUOIN_IR_BOOL ? 0 : -max - 1, max, 0};
}

/* An integer constant, read as signed. */
static inline int64_t quoin_ir_signed(const quoin_ir_node *node) {
    return node->type == QUOIN_IR_I32 ? (int32_t)node->immediate : (int64_t)node->immediate;
}

static inline bool quoin_ir_is_extension(const quoin_ir_node *node) {
    return node->op == QUOIN_OP_SEXT || node->op == QUOIN_OP_ZEXT;
}

static inline bool quoin_ir_is_access(const quoin_ir_node *node) {
    return quoin_ir_has(node, QUOIN_IR_READS | QUOIN_IR_WRITES);
}

/* For a LOAD or a STORE. */
static inline bool quoin_ir_is_misaligned(const quoin_ir_node *access) {
    return access->access.alignment < access->access.element_size;
}

/* Once sites are numbered: whether the access moves its bytes even if it fails its alignment check.
 */
static inline bool quoin_ir_tolerates_misalignment(const quoin_ir_node *access) {
    return access->access.checks & QUOIN_IR_CHECK_ALIGNMENT && !access->site;
}

static inline bool quoin_ir_moves_share(const quoin_ir_node *node) {
    return (node->op == QUOIN_OP_LOAD || node->op == QUOIN_OP_STORE) &&
           node->immediate == QUOIN_IR_OF_SHARE;
}

/* Whether an ATOMIC keeps the least or greatest float. No target has such an instruction. */
static inline bool quoin_ir_keeps_extreme_float(const quoin_ir_node *atomic) {
    return quoin_ir_is_float(atomic->type) &&
           (atomic->immediate == QUOIN_COMBINE_SMIN || atomic->immediate == QUOIN_COMBINE_SMAX);
}

/* Such a call may write memory and fault, but changes none of its caller's variables. */
static inline bool quoin_ir_calls_procedure(const quoin_ir_node *node) {
    return node->op == QUOIN_OP_CALL && !node->callee->is_pure;
}

static inline const quoin_ir_root *quoin_ir_family_of(const quoin_ir_root *root) {
    return root->family ? root->family : root;
}

/* Whether the block's last node is an EXIT or a RETURN. */
static inline bool quoin_ir_block_ended(const quoin_ir_block *block) {
    return block->last && quoin_ir_has(block->last, QUOIN_IR_ENDS);
}

#endif
