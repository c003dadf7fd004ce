/* gpu.h: what the CUDA and MSL emitters share: one walk of the IR, one statement for each node.
 *
 * Both targets are C++ with uint, ulong and their vectors, so arithmetic, control flow, memory
 * and checks are written once. A dialect adds the entry point, and whatever involves other
 * work-items.
 *
 * Names in the text: vN is node N, pN a parameter, fN a function and gN what it gives, rN a root
 * and nN its size in bytes. Names that begin with q_ belong to the prelude or the entry point. None
 * is the user's.
 *
 * Threading: a writer belongs to one run of the compiler.
 */
#ifndef QUOIN_COMPILER_EMIT_GPU_GPU_H
#define QUOIN_COMPILER_EMIT_GPU_GPU_H

#include "compiler/emit/emit.h"

typedef struct quoin_gpu_writer quoin_gpu_writer;

typedef struct quoin_gpu_dialect {
    const char *preludes[3]; /* the files' names. All but the first are for products */
    const char *function_prefix, *table_prefix;
    const char *never_inline;                  /* an attribute */
    const char *bitcasts[QUOIN_IR_TYPE_COUNT]; /* the function that gives each type */
    const char *invariant_load;                /* optional: a function of a buffer's address */
    const char *assume_aligned; /* optional: a function of an address and its alignment */
    /* With sums_offsets: a byte pointer to the memory of all local arguments. The entry point then
     * defines oN, each one's offset in that, in place of rN. */
    const char *local_arguments;
    const char *local_memory_type; /* of q_shared, from which that pointer is made */
    bool sums_offsets;             /* a chain of additions to a byte pointer may be miscompiled */
    bool assumes_loops_end;        /* its compiler does, of any loop without side effects */
    bool narrows_offsets;          /* 64-bit address arithmetic is slow */
    bool avoids_division;          /* integer / and % may be miscompiled */
    bool miscounts_far_loops;      /* see passes/gpu/restrain_loops.c */
    bool has_unroll_pragma;
    bool tracks_lanes; /* sub-group operations must name the lanes that take part */

    /* The qualifiers of a pointer into the root. If there are any, a space follows them. */
    const char *(*qualifier)(const quoin_ir_root *root);
    /* The expression for a barrier, a fence, LANE, SUB_GROUP_ID, or a sub-group operation. */
    const char *(*collective)(quoin_gpu_writer *writer, const quoin_ir_node *node);
    /* The expression for an ATOMIC, TILE_LOAD or TILE_STORE at a checked byte pointer. */
    const char *(*atomic)(quoin_gpu_writer *writer, const quoin_ir_node *node, const char *pointer);
    const char *(*tile)(quoin_gpu_writer *writer, const quoin_ir_node *node, const char *pointer);
    /* The same, as a statement, for an ATOMIC that the target's passes mark as a reduction. */
    const char *(*reduction)(quoin_gpu_writer *writer, const quoin_ir_node *node,
                             const char *pointer);
    /* Writes an operation of class PRODUCT. If that gives a share, it defines vN_I for each
     * element. */
    void (*product)(quoin_gpu_writer *writer, const quoin_ir_node *node);
    /* Optional: called after the survey, and before anything is written. */
    void (*plan)(quoin_gpu_writer *writer);
    /* Writes the entry point. Before quoin_gpu_body it defines q_arguments (a byte pointer),
     * q_local, q_group and q_groups (each with x, y and z), every rN (or oN) but the private ones
     * and the tables, and q_self (a q_command) if the kernel reports or polls. */
    void (*entry)(quoin_gpu_writer *writer);

    /* For stop.c. */
    bool (*reaches_control)(const quoin_manifest *manifest);
    /* Whether a barrier does not wait for a work-item that has ended. */
    bool (*barrier_omits_ended)(const quoin_target *target);
    /* Two arguments of q_report: the group's id, and the work-item's in it. */
    const char *(*place)(quoin_gpu_writer *writer);
    const char *poll;        /* a call that gives q_is_stopped, though perhaps a little late */
    const char *ending_poll; /* optional: a call that polls, and if need be halts and ends */
    const char *fail;        /* optional: a function that reports q_fault, and ends the work-item */
    const char *group_vote;  /* a call of q_any_item, up to its last argument */
    const char *conceal;     /* optional: a function that hides a bool from the optimizer */
    const char *bool_reference;
} quoin_gpu_dialect;

/* What a node is or holds. */
enum {
    QUOIN_GPU_NAMES_LANES = 1 << 0, /* an operation that must know which lanes reach it */
    QUOIN_GPU_ESCAPES = 1 << 1,     /* an EXIT whose target is outside it */
    QUOIN_GPU_SUB_GROUPS = 1 << 2,  /* a sub-group or tile operation */
    QUOIN_GPU_FAULTS = 1 << 3,      /* a site */
    QUOIN_GPU_POLLS = 1 << 4,       /* a long loop: see stop.c */
    QUOIN_GPU_LOSES_ITEMS = 1 << 5, /* one of those that part of a group can leave by itself */
    QUOIN_GPU_LOSES_LANES = 1 << 6, /* the same, though a sub-group may notice before its group */
    QUOIN_GPU_SEARCHES = 1 << 7     /* one of those whose exit depends on memory */
};

typedef struct quoin_gpu_stops {
    unsigned traits; /* of the whole kernel */
    bool is_unchecked, may_end_alone;
    const char *is_large_grid; /* set by quoin_gpu_look_early, if the loops do */
    /* At the statement that is being written: */
    uint32_t polling_depth; /* the loops around it that poll */
    /* FAULTS if one may be unreported, and LOSES_* if a work-item may have ended unnoticed. */
    unsigned unheard;
} quoin_gpu_stops;

typedef struct quoin_gpu_root {
    uint32_t unit_bytes; /* the size of the widest single load or store */
    bool is_checked;
    bool is_volatile; /* a dialect may set it before the body is written */
} quoin_gpu_root;

struct quoin_gpu_writer {
    quoin_context *context;
    const quoin_ir_program *program;
    const quoin_gpu_dialect *dialect;
    quoin_text text; /* all but the prelude */
    int depth;
    quoin_gpu_root *roots; /* by index */
    bool uses[QUOIN_OP_COUNT];
    bool records_faults;
    quoin_gpu_stops stops;
    const quoin_ir_function *function; /* that is being written */
    uint8_t *function_traits;          /* by index */
    uint8_t *traits;                   /* of the current function's nodes, by id */
    /* Optional, by the id of a node of the entry: the format of the operand tiles that it gives or
     * takes. Their type is then q_tile_FORMAT. */
    const char **tile_formats;
    const char *lanes; /* the variable that holds the lanes which reach this statement */
    /* A dialect sets items to have quoin_gpu_body write the program's coarsened function. */
    uint32_t items, item;
    const char *predicate; /* optional: the variable that says whether the node runs */
    const char *settings;  /* optional: lines that go before the preludes */
    struct quoin_gpu_products *products; /* the dialect's plan for them, if the kernel has any */
};

void quoin_gpu_emit(quoin_context *context, const quoin_ir_program *program,
                    const quoin_gpu_dialect *dialect, quoin_text *out);

/* ---- text.c ---- */

extern const char *const quoin_gpu_types[QUOIN_IR_TYPE_COUNT];

#define QUOIN_GPU_FORMAT(writer, ...) quoin_arena_format(&(writer)->context->arena, __VA_ARGS__)

/* Indents by the braces that begin and end lines. */
void quoin_gpu_line(quoin_gpu_writer *writer, const char *format, ...) QUOIN_PRINTF(2, 3);

static inline bool quoin_gpu_is_operand_tile(quoin_ir_type type) {
    return type == QUOIN_IR_TILE_A || type == QUOIN_IR_TILE_B;
}

/* The type of the node's value, and the zero of that type. */
const char *quoin_gpu_type(quoin_gpu_writer *writer, const quoin_ir_node *node);
const char *quoin_gpu_zero(quoin_gpu_writer *writer, const quoin_ir_node *node);

/* A name or a literal. */
const char *quoin_gpu_value(quoin_gpu_writer *writer, const quoin_ir_node *node);
const char *quoin_gpu_operand(quoin_gpu_writer *writer, const quoin_ir_node *node, uint32_t index);

/* Replaces $0 to $9 with the node's operands, $T with its type, and $S with the signed type as
 * wide as its first operand. */
const char *quoin_gpu_expand(quoin_gpu_writer *writer, const quoin_ir_node *node,
                             const char *pattern);

/* For a REDUCE, SCAN or ATOMIC: whether it combines signed integers, and in which C type. */
bool quoin_gpu_combines_signed(const quoin_ir_node *node);
const char *quoin_gpu_combined_type(const quoin_ir_node *node);

/* A field of the argument block. */
const char *quoin_gpu_argument(quoin_gpu_writer *writer, const char *type, size_t offset);

/* Appends the parts of the preludes that the text needs. A line "//: NAME" begins a part. It is
 * needed if NAME occurs in the text, or in a later part that is needed. Only the first prelude has
 * code before its first part, which every kernel gets. */
void quoin_gpu_prelude(quoin_gpu_writer *writer, quoin_text *out);

/* ---- quotient.c ---- */

/* The unsigned quotient of a name or a call, written without a division. */
const char *quoin_gpu_quotient(quoin_gpu_writer *writer, quoin_ir_type type, const char *dividend,
                               uint64_t divisor);

/* ---- walk.c ---- */

/* Writes the code for a thread's work-items, which skips those beyond the grid, and reports the
 * thread's first fault. It may return from the kernel. */
void quoin_gpu_body(quoin_gpu_writer *writer);

/* For a node without blocks. */
void quoin_gpu_statement(quoin_gpu_writer *writer, const quoin_ir_node *node);

/* The condition that a work-item is inside the grid, or NULL if all of them are. */
const char *quoin_gpu_inside_grid(quoin_gpu_writer *writer);

/* ---- call.c ---- */

/* Writes all of a function that comes before its body. */
void quoin_gpu_open_function(quoin_gpu_writer *writer, const quoin_ir_function *function);
/* The statement for a RETURN. Without a node, the results are zeros. */
const char *quoin_gpu_return(quoin_gpu_writer *writer, const quoin_ir_node *node);
void quoin_gpu_call(quoin_gpu_writer *writer, const quoin_ir_node *node);

/* ---- stop.c ---- */

/* The least that any driver takes as a kernel's parameters, and that Metal copies inline. An
 * emitter adds nothing to an argument block past this size. */
enum { QUOIN_GPU_ROOMY_BLOCK_BYTES = 4096 };

/* The traits that stop.c needs, of the node itself. `held` has those of its blocks. */
unsigned quoin_gpu_stop_traits(const quoin_gpu_writer *writer, const quoin_ir_node *node,
                               unsigned held);
unsigned quoin_gpu_function_stop_traits(const quoin_ir_function *function);
/* After the survey. Tells the manifest of the control block and the guard. */
void quoin_gpu_plan_stops(quoin_gpu_writer *writer, unsigned traits);
/* Where the guard lies in the argument block, or the block's size if there is none. */
uint32_t quoin_gpu_guard_offset(const quoin_gpu_writer *writer);

/* What q_fault holds for the node. In a coarsened function it also tells the work-item. */
const char *quoin_gpu_site(quoin_gpu_writer *writer, const quoin_ir_node *node);
/* Reports q_fault, if it holds a fault. */
void quoin_gpu_report(quoin_gpu_writer *writer);

/* How soon all of a kernel's long loops can look for a reason to stop. */
typedef enum quoin_gpu_first_look {
    QUOIN_GPU_LOOKS_LATE,
    QUOIN_GPU_LOOKS_IF_LONG, /* a small loop of up to one strip never does, and others at once */
    QUOIN_GPU_LOOKS_AT_ONCE  /* after one brief trip in a large grid, and after a few otherwise */
} quoin_gpu_first_look;

/* For a dialect with an ending poll: makes the loops look that soon. It gives the condition that
 * the grid is large. */
quoin_gpu_first_look quoin_gpu_look_early(quoin_gpu_writer *writer, const char *is_large_grid);

void quoin_gpu_declare_polls(quoin_gpu_writer *writer);
/* The trips between the polls of a LOOP, or 0 if it does not count its trips. */
uint32_t quoin_gpu_strip_trips(const quoin_gpu_writer *writer, const quoin_ir_node *loop);
/* The IF that the loop's strips omit, if they are measured; or NULL. */
const quoin_ir_node *quoin_gpu_omitted_exit(const quoin_gpu_writer *writer,
                                            const quoin_ir_node *loop);
/* What follows a strip that has not ended its loop. */
void quoin_gpu_poll(quoin_gpu_writer *writer, const quoin_ir_node *loop);
/* For a place in the entry that the whole group reaches. If it must stop, it returns as one. */
void quoin_gpu_poll_together(quoin_gpu_writer *writer);
/* What begins the body of a function. */
void quoin_gpu_begin_function(quoin_gpu_writer *writer);
/* What begins each trip of a LOOP that has no strips. */
void quoin_gpu_begin_plain_trip(quoin_gpu_writer *writer, const quoin_ir_node *loop);
void quoin_gpu_before_node(quoin_gpu_writer *writer, const quoin_ir_node *node);
void quoin_gpu_after_node(quoin_gpu_writer *writer, const quoin_ir_node *node);

/* ---- strips.c ---- */

bool quoin_gpu_has_plain_copy(const quoin_gpu_writer *writer, const quoin_ir_node *loop);
/* Before such a loop, whose strips have this many trips. Gives the condition for the plain copy. */
const char *quoin_gpu_ends_soon(quoin_gpu_writer *writer, const quoin_ir_node *loop,
                                uint32_t trips);

/* The IF that a measured strip of any loop would omit, or NULL if there can be no such strip. */
const quoin_ir_node *quoin_gpu_measurable_exit(const quoin_ir_node *loop);
/* Both break if no trip is left. The second otherwise lowers q_tripsN to those that are. */
void quoin_gpu_leave_if_done(quoin_gpu_writer *writer, const quoin_ir_node *loop);
void quoin_gpu_measure_strip(quoin_gpu_writer *writer, const quoin_ir_node *loop);
bool quoin_gpu_may_unroll_strip(const quoin_ir_node *loop);

/* For a strip that is not measured: how many copies of the body come between two counts. */
uint32_t quoin_gpu_trips_per_count(const quoin_gpu_writer *writer, const quoin_ir_node *loop);

/* ---- predicated.c ---- */

/* In a function that is not coarsened. */
void quoin_gpu_predicated(quoin_gpu_writer *writer, const quoin_ir_node *node);
void quoin_gpu_coarsened_body(quoin_gpu_writer *writer);

/* ---- checks.c ---- */

/* Defines nN for each parameter that is checked. */
void quoin_gpu_root_sizes(quoin_gpu_writer *writer);
/* The "if (...) " for each statement that touches an access's memory. */
typedef struct quoin_gpu_guards {
    const char *passed;     /* "" if there is no need for one */
    const char *misaligned; /* but in bounds; NULL unless the access tolerates that */
} quoin_gpu_guards;

quoin_gpu_guards quoin_gpu_write_checks(quoin_gpu_writer *writer, const quoin_ir_node *node);
/* To the byte that lies this far into an access that has passed its checks. */
const char *quoin_gpu_byte_pointer(quoin_gpu_writer *writer, const quoin_ir_node *node,
                                   uint32_t at);
/* The same as two arguments: a byte pointer, and an offset from that. */
const char *quoin_gpu_base_and_offset(quoin_gpu_writer *writer, const quoin_ir_node *node,
                                      uint32_t at);

/* ---- memory.c ---- */

/* The sizes of the pieces in which a load or store moves, or-ed, without those that are vectors. */
uint32_t quoin_gpu_scalar_pieces(const quoin_ir_node *node);
void quoin_gpu_survey_access(quoin_gpu_writer *writer, const quoin_ir_node *node);
void quoin_gpu_access(quoin_gpu_writer *writer, const quoin_ir_node *node);
void quoin_gpu_table(quoin_gpu_writer *writer, const quoin_ir_root *root);
void quoin_gpu_array(quoin_gpu_writer *writer, const char *prefix, const quoin_ir_root *root);

/* Where the root's quoin_abi_span lies in the argument block. */
uint32_t quoin_gpu_span(const quoin_gpu_writer *writer, const quoin_ir_root *root);

static inline bool quoin_gpu_variant_is(const quoin_gpu_writer *writer, uint32_t flag) {
    return (writer->program->manifest->variant.flags & flag) != 0;
}

static inline bool quoin_gpu_kernel_is(const quoin_gpu_writer *writer, uint32_t flags) {
    return (writer->program->manifest->flags & flags) != 0;
}

/* Whether the work-items of a group ever wait for each other. */
static inline bool quoin_gpu_syncs(const quoin_gpu_writer *writer) {
    return writer->uses[QUOIN_OP_BARRIER] || quoin_gpu_kernel_is(writer, QUOIN_MANIFEST_PRODUCTS);
}

static inline uint32_t quoin_gpu_group_items(const quoin_gpu_writer *writer) {
    const uint32_t *size = writer->program->manifest->variant.group_size;
    return size[0] * size[1] * size[2];
}

#endif
