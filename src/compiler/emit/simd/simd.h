/* simd.h: the emitter of explicit SIMD C, which runs a bundle of work-items at a time.
 *
 * Each value has a shape (passes/cpu/shape.h), which decides its form in C. A uniform or affine
 * value is one scalar. A varying value is several vector variables, one for each native register:
 * its pieces. A BOOL may also be an integer with a bit for each lane.
 *
 * Other forms of a value, such as the vectors of an affine one, are written when they are first
 * needed, and reused while their C scope is open. That is safe because every goto leads to the end
 * of a scope, and so never skips a declaration that is still visible.
 *
 * Code with effects runs only while at least one lane is active.
 *
 * Names in the output end in a node's id: s scalar, v pieces, b bits, x variable, g shared by the
 * group. bounce is a buffer on the stack, through which the slow paths move one bundle's elements.
 */
#ifndef QUOIN_COMPILER_EMIT_SIMD_SIMD_H
#define QUOIN_COMPILER_EMIT_SIMD_SIMD_H

#include <inttypes.h>

#include "compiler/passes/cpu/shape.h"

enum {
    QUOIN_SIMD_MAX_PIECES = 16,
    QUOIN_SIMD_NO_STEP = INT32_MIN,
    QUOIN_SIMD_TILE_BYTES = QUOIN_IR_TILE_SIDE * QUOIN_IR_TILE_SIDE * sizeof(float)
};

typedef struct quoin_simd_scope {
    struct quoin_simd_scope *outer;
    bool is_open;
} quoin_simd_scope;

/* The active lanes, in one of three forms. If is_full, all lanes. With a parent, those of its lanes
 * in which the condition is true, or false if is_negated. Otherwise, the bits of the C variable
 * m<id>, and perhaps also the vectors m<id>_<piece>. */
typedef struct quoin_simd_mask {
    uint32_t id;
    bool is_full, is_negated;
    bool follows_data; /* it depends on a varying condition */
    bool is_carried;   /* from one trip of a loop to the next */
    uint8_t depth;     /* how many steps derive it from a mask that is written in every form */
    struct quoin_simd_mask *parent;
    const quoin_ir_node *condition;
    quoin_simd_scope *bits_scope, *pieces_scope;
} quoin_simd_mask;

typedef struct quoin_simd_node {
    quoin_simd_scope *scalar_scope, *pieces_scope, *bits_scope;
    uint32_t use_count;
    uint32_t exit_count;  /* the divergent EXITs to it that are written so far */
    uint32_t latest_exit; /* next_id, when the last of them was written */
    /* Above 0: part of an offset that accesses take apart. It is written only if something else
     * needs it. */
    uint8_t deferral;
    uint8_t prediction_depth; /* above 0: varying, but predicted to be affine (predict.c) */
    bool is_packed; /* a LOAD that also left its registers in memory order, as r<id>_<n> */
    /* An access uses the prediction, so the value's lanes are written only if needed. */
    bool is_predicted;
    int32_t predicted_stride;
    uint8_t recompute_cost; /* above 0: computed again in each phase, instead of saved */

    const struct quoin_simd_record *record; /* of an access that is yet to be written: record.c */

    /* See walk.c. */
    int32_t trip_step;
    uint32_t vector_accesses; /* of a LOOP: those whose offsets differ between lanes */
    bool steps_apart; /* of a LOOP: idle lanes keep a counter's value, while the others step */

    /* See serial.c. */
    const quoin_ir_node *inner_loop, *input_of;
    bool is_output, is_checked_at_entry;

    /* See stop.c. */
    bool polls_before, polls_after, polls_each_trip;
    const quoin_ir_node *strip_exit; /* of a LOOP that runs in strips: the IF that ends each */

    /* Kernels with barriers. */
    bool has_barrier;
    bool is_saved; /* a value or variable that a later phase uses */
    uint32_t phase, visited_phase, written_phase;
    uint64_t slot; /* its offset in scratch, if it is saved */
} quoin_simd_node;

typedef struct quoin_simd_root {
    uint64_t offset; /* in scratch */
    /* A private root interleaves the bundle's copies in units of this many bytes: the widest
     * element that its family accesses. */
    uint32_t granule;
    const quoin_simd_mask *declared_under; /* the mask at a private root's ALLOCATE */
    /* Of a root of panels: a bit for each form in which a panel is kept, and the bytes of all those
     * forms. See products.c. */
    uint32_t panel_forms;
    uint64_t panel_bytes;
} quoin_simd_root;

/* Of an outlined function. */
typedef struct quoin_simd_function {
    uint32_t cost;
    bool polls; /* so it takes `stop`, and may return early */
} quoin_simd_function;

typedef struct quoin_simd_constant {
    struct quoin_simd_constant *next;
    const char *name;
} quoin_simd_constant;

/* The preludes that few kernels need. */
typedef enum quoin_simd_helper {
    QUOIN_SIMD_QUADS,
    QUOIN_SIMD_WINDOW,
    QUOIN_SIMD_BUTTERFLY,
    QUOIN_SIMD_SERIAL,
    QUOIN_SIMD_PERMUTE,
    QUOIN_SIMD_LANES,
    QUOIN_SIMD_RECORD,
    QUOIN_SIMD_NEARBY
} quoin_simd_helper;

/* Loads that walk along the same row share one: gather.c. */
typedef struct quoin_simd_window {
    const quoin_ir_node *loop, *load;
    uint32_t id;
} quoin_simd_window;

/* An enclosing LOOP or BLOCK. */
typedef struct quoin_simd_target {
    const struct quoin_simd_target *outer;
    const quoin_ir_node *node;
} quoin_simd_target;

typedef struct quoin_simd {
    quoin_context *context;
    const quoin_ir_program *program;
    uint32_t lanes; /* of 32 bits in a register */
    quoin_simd_root *roots;
    quoin_simd_function *functions;
    quoin_shape **parameters; /* by a function's index; NULL unless it is a procedure */
    uint64_t scratch_bytes;
    uint64_t stack_bytes;      /* an estimate: all arrays and tiles, and half of the values */
    quoin_text helpers;        /* instances of the prelude's FETCH */
    uint32_t included_helpers; /* a bit for each quoin_simd_helper that is in helpers */
    uint32_t fetched_sizes[2]; /* their element sizes, or-ed, for 64-bit and for 32-bit indices */
    uint64_t product_space;    /* the offset in scratch of what a product needs while it runs */

    /* The function being written. */
    const quoin_ir_function *function;
    quoin_bundle bundle;
    uint32_t bundle_count; /* in a group */
    quoin_shape *shapes;
    quoin_simd_node *nodes;
    quoin_text head, body;               /* head: declarations for the whole function */
    quoin_simd_constant *constants[251]; /* the vectors in head, hashed */
    quoin_simd_scope *scope;
    uint32_t depth, next_id;
    bool scatters;                   /* some store has lanes that are far apart */
    bool is_serial;                  /* only lane l is running: serial.c */
    const quoin_ir_node *wide_exit;  /* of that lane's loop, or NULL: entry_check.c */
    const quoin_ir_node *kept_store; /* in that lane's loop, or NULL: uniform.c */
    quoin_simd_window windows[4];    /* the latest ones */
    uint32_t window_count;
    const quoin_ir_node *streams[12]; /* the accesses that prefetch for later bundles */
    uint32_t stream_count;
    quoin_simd_mask *mask;
    const quoin_simd_target *targets;
    const char *abandon; /* the statement that leaves it early */
    bool polls_each_bundle;

    /* Kernels with barriers. group_shapes is NULL if the bundles may take different paths through
     * the constructs that hold barriers. */
    bool has_phases;
    const quoin_shape *group_shapes;
    uint32_t phase;
} quoin_simd;

#define LINE(...) quoin_simd_line(e, __VA_ARGS__)
#define OPEN(...) quoin_simd_open(e, __VA_ARGS__)
#define CLOSE() quoin_simd_close(e)
#define TEXT(...) quoin_arena_format(&e->context->arena, __VA_ARGS__)

static inline quoin_shape_kind quoin_simd_kind(const quoin_simd *e, const quoin_ir_node *node) {
    return quoin_shape_of(e->shapes, node).kind;
}

static inline bool quoin_simd_is_uniform(const quoin_simd *e, const quoin_ir_node *node) {
    return quoin_simd_kind(e, node) == QUOIN_SHAPE_UNIFORM;
}

static inline bool quoin_simd_is_wide(quoin_ir_type type) {
    return type == QUOIN_IR_I64 || type == QUOIN_IR_F64;
}

static inline uint32_t quoin_simd_piece_lanes(const quoin_simd *e, quoin_ir_type type) {
    return quoin_simd_is_wide(type) ? e->lanes / 2 : e->lanes;
}

static inline uint32_t quoin_simd_piece_count(const quoin_simd *e, quoin_ir_type type) {
    return e->bundle.width / quoin_simd_piece_lanes(e, type);
}

static inline uint32_t quoin_simd_all_lanes(const quoin_simd *e) {
    return UINT32_MAX >> (32 - e->bundle.width);
}

/* Whether the node is written at its first use, instead of at its own position. */
static inline bool quoin_simd_is_lazy(const quoin_simd *e, const quoin_ir_node *node) {
    return e->nodes[node->id].deferral || e->nodes[node->id].is_predicted;
}

/* ---- value.c: text, values and masks. Asking for a value may write lines. ---- */

void quoin_simd_line(quoin_simd *e, const char *format, ...) QUOIN_PRINTF(2, 3);
/* Writes the line, which ends in a brace, and enters a scope. */
void quoin_simd_open(quoin_simd *e, const char *format, ...) QUOIN_PRINTF(2, 3);
void quoin_simd_close(quoin_simd *e);

const char *quoin_simd_scalar_type(quoin_ir_type type);
const char *quoin_simd_vector_type(quoin_ir_type type);

/* A uniform value, or lane 0 of an affine or predicted one. */
const char *quoin_simd_scalar(quoin_simd *e, const quoin_ir_node *node);
const char *quoin_simd_piece(quoin_simd *e, const quoin_ir_node *node, uint32_t piece);
const char *quoin_simd_bits(quoin_simd *e, const quoin_ir_node *node);
/* The value in the first active lane. */
const char *quoin_simd_first(quoin_simd *e, const quoin_ir_node *node);
/* Declares an array of the lanes, and gives its name. */
const char *quoin_simd_array(quoin_simd *e, const quoin_ir_node *node);

void quoin_simd_define_scalar(quoin_simd *e, const quoin_ir_node *node, const char *value);
void quoin_simd_define_bits(quoin_simd *e, const quoin_ir_node *node, const char *value);
void quoin_simd_define_piece(quoin_simd *e, const quoin_ir_node *node, uint32_t piece,
                             const char *value);
void quoin_simd_define_from_array(quoin_simd *e, const quoin_ir_node *node, const char *array);
/* Declares a C variable with a fresh name. */
const char *quoin_simd_temporary(quoin_simd *e, const char *type, const char *value);
/* Lane i of the result is lane from[i] of a followed by b. */
const char *quoin_simd_shuffle(quoin_simd *e, quoin_ir_type type, const char *a, const char *b,
                               const uint32_t *from);

quoin_simd_mask *quoin_simd_mask_full(quoin_simd *e);
quoin_simd_mask *quoin_simd_mask_from_bits(quoin_simd *e, const char *bits);
quoin_simd_mask *quoin_simd_mask_where(quoin_simd *e, const quoin_ir_node *condition, bool wanted);
const char *quoin_simd_mask_bits(quoin_simd *e, quoin_simd_mask *mask);
const char *quoin_simd_mask_piece(quoin_simd *e, quoin_simd_mask *mask, uint32_t piece);
const char *quoin_simd_mask_any(quoin_simd *e, quoin_simd_mask *mask);
/* A piece that has the value active in the active lanes, and idle in the others. */
const char *quoin_simd_blend(quoin_simd *e, quoin_ir_type type, uint32_t piece, const char *active,
                             const char *idle);

/* ---- Nodes ---- */

void quoin_simd_write_pure(quoin_simd *e, const quoin_ir_node *node);       /* arithmetic.c */
void quoin_simd_write_access(quoin_simd *e, const quoin_ir_node *node);     /* access.c */
void quoin_simd_write_collective(quoin_simd *e, const quoin_ir_node *node); /* collective.c */
void quoin_simd_write_id(quoin_simd *e, const quoin_ir_node *node);         /* grid.c */

/* access.c: before any writing, for a LOAD or STORE. */
void quoin_simd_plan_access(quoin_simd *e, const quoin_ir_node *node);
/* access.c: whether every offset inside the root is under 2^31. */
bool quoin_simd_is_small(const quoin_simd *e, const quoin_ir_root *root);
/* access.c: whether an access at this offset moves whole registers in most bundles. */
bool quoin_simd_is_predicted_offset(const quoin_simd *e, const quoin_ir_node *offset);
/* access.c: the bytes from each lane's offset to the next, in most bundles; or QUOIN_SIMD_NO_STEP.
 */
int64_t quoin_simd_lane_stride(const quoin_simd *e, const quoin_ir_node *offset);
/* uniform.c: before a loop in which one lane runs. Sets kept_store. */
void quoin_simd_keep_store(quoin_simd *e, const quoin_ir_node *loop);
/* arithmetic.c: plain arithmetic on these registers, and any operation on the operands' scalars. */
const char *quoin_simd_vector_value(quoin_simd *e, const quoin_ir_node *node,
                                    const char *const *operands);
const char *quoin_simd_scalar_value(quoin_simd *e, const quoin_ir_node *node);

/* ---- predict.c ---- */

/* Call the first for each node in order. Call the second for each index whose access will use its
 * prediction. */
void quoin_simd_find_prediction(quoin_simd *e, const quoin_ir_node *node);
void quoin_simd_rely_on_prediction(quoin_simd *e, const quoin_ir_node *node);
void quoin_simd_write_prediction(quoin_simd *e, const quoin_ir_node *node);

/* ---- packed.c: a bundle's worth of consecutive elements; the access has 2^n lanes ---- */

void quoin_simd_load_packed(quoin_simd *e, const quoin_ir_node *load, const char *address);
void quoin_simd_store_packed(quoin_simd *e, const quoin_ir_node *store, const char *address);
/* For any varying LOAD. */
void quoin_simd_define_loaded(quoin_simd *e, const quoin_ir_node *load, uint32_t element,
                              uint32_t piece, const char *value);

/* ---- gather.c: offsets has the pieces of the lanes' 32-bit offsets ---- */

void quoin_simd_include(quoin_simd *e, quoin_simd_helper wanted);
bool quoin_simd_has_quads(const quoin_ir_node *node);
void quoin_simd_load_quads(quoin_simd *e, const quoin_ir_node *load, const char *const *offsets,
                           quoin_simd_mask *mask);
bool quoin_simd_suits_lanes(const quoin_ir_node *node);
void quoin_simd_write_lanes(quoin_simd *e, const quoin_ir_node *node, const char *const *offsets,
                            quoin_simd_mask *mask);
/* Whether the two accesses differ only in small constants of their offsets. */
bool quoin_simd_are_neighbours(const quoin_ir_node *a, const quoin_ir_node *b);
bool quoin_simd_suits_window(const quoin_simd *e, const quoin_ir_node *node);
void quoin_simd_load_through_window(quoin_simd *e, const quoin_ir_node *load,
                                    const char *const *offsets, quoin_simd_mask *mask);
bool quoin_simd_is_slope(const quoin_simd *e, const quoin_ir_node *node);
void quoin_simd_load_slope(quoin_simd *e, const quoin_ir_node *load, const char *const *offsets,
                           quoin_simd_mask *mask);
bool quoin_simd_is_butterfly(const quoin_simd *e, const quoin_ir_node *node);
void quoin_simd_write_butterfly(quoin_simd *e, const quoin_ir_node *node,
                                const char *const *offsets, quoin_simd_mask *mask);

/* ---- walk.c, choose_serial.c, serial.c, entry_check.c and along.c: loops ---- */

/* Gives false, and finds nothing, if the LOOP holds another. */
bool quoin_simd_find_steps(quoin_simd *e, const quoin_ir_node *loop);
/* The LOOP that most closely holds what is being written, or NULL. */
const quoin_ir_node *quoin_simd_innermost_loop(const quoin_simd *e);
/* What each trip adds to the value, or QUOIN_SIMD_NO_STEP. 0 outside such a loop. */
int32_t quoin_simd_trip_step(const quoin_simd *e, const quoin_ir_node *node);
/* Sets inner_loop in every node that the LOOP holds. */
void quoin_simd_mark_inside(quoin_simd *e, const quoin_ir_node *loop);
/* Call the first just before writing a LOOP; it also finds the steps. If it gives true, the second
 * writes the loop. */
bool quoin_simd_suits_serial(quoin_simd *e, const quoin_ir_node *loop);
void quoin_simd_write_serially(quoin_simd *e, const quoin_ir_node *loop);
/* For a ragged loop. Marks some accesses as is_checked_at_entry, and gives a C condition under
 * which they are in bounds and the loop is short. Gives NULL if the loop has no such condition. */
const char *quoin_simd_check_at_entry(quoin_simd *e, const quoin_ir_node *loop);
/* In one lane, before a loop that has passed that check. Sets wide_exit. */
void quoin_simd_widen_counter(quoin_simd *e, const quoin_ir_node *loop);
/* The `for` of any loop. It declares the wide counter, if there is one. */
const char *quoin_simd_loop_head(quoin_simd *e);
/* The node's value in terms of the wide counter, or NULL. */
const char *quoin_simd_wide_value(quoin_simd *e, const quoin_ir_node *node);
/* prefetch.c: before a ragged loop, in each lane. */
void quoin_simd_prefetch_rows(quoin_simd *e, const quoin_ir_node *loop);
/* For a loop whose nodes and inputs have become uniform. Returns whether it suits, and
 * so whether at most a register of trips is left. */
bool quoin_simd_write_along(quoin_simd *e, const quoin_ir_node *loop);

/* ---- control.c ---- */

/* Writes one node that has no blocks and is no barrier. */
void quoin_simd_write_simple(quoin_simd *e, const quoin_ir_node *node);
/* Writes the nodes from first up to end. Nothing else may follow them in their C scope. */
void quoin_simd_write_nodes(quoin_simd *e, const quoin_ir_node *first, const quoin_ir_node *end);

/* ---- grid.c: the loops over groups and bundles ---- */

void quoin_simd_write_grid(quoin_simd *e);
/* Whether the entry's bundles follow one another along x, and do not go tile by tile. */
bool quoin_simd_runs_along_rows(const quoin_simd *e);
/* Opens a loop, with the counter p, over the group's first count bundles. Sets the mask to each
 * one's work-items. */
void quoin_simd_open_bundles(quoin_simd *e, uint32_t count);
/* The two arguments that tell the slow paths which work-item is in this lane of the
 * bundle. They are zeros if the node records no fault. */
const char *quoin_simd_place(quoin_simd *e, const quoin_ir_node *node, const char *lane);
/* Likewise for the first active lane. */
const char *quoin_simd_first_place(quoin_simd *e, const quoin_ir_node *node);
/* The macros with which the prelude turns those into a global id. */
void quoin_simd_define_grid(const quoin_simd *e, quoin_text *out);

/* ---- stop.c ---- */

/* Before writing the function, and after planning all that it calls. */
void quoin_simd_plan_polls(quoin_simd *e, const quoin_ir_function *function);
void quoin_simd_poll_if(quoin_simd *e, bool is_planned);
/* For a loop that runs in strips. The first goes before the loop, and the others around its
 * strip_exit. */
void quoin_simd_begin_strip(quoin_simd *e, const quoin_ir_node *exit);
void quoin_simd_open_strip_end(quoin_simd *e, const quoin_ir_node *exit);
void quoin_simd_close_strip_end(quoin_simd *e, const quoin_ir_node *exit);

/* ---- phase.c: kernels with barriers ---- */

void quoin_simd_write_phases(quoin_simd *e);
void quoin_simd_save(quoin_simd *e, const quoin_ir_node *node);
void quoin_simd_restore(quoin_simd *e, const quoin_ir_node *node);
/* An EXIT whose target holds a barrier. */
void quoin_simd_leave_phase(quoin_simd *e, const quoin_ir_node *exit);

/* ---- products.c: the operations on a group's matrices ---- */

/* After the granules are known, and before the roots are placed. */
void quoin_simd_plan_products(quoin_simd *e);
/* Writes the call that does the whole group's work, with the first active lane's values. */
void quoin_simd_write_product(quoin_simd *e, const quoin_ir_node *node);
/* The macros that the products' preludes need. */
void quoin_simd_define_products(const quoin_simd *e, quoin_text *out);

/* ---- procedure.c ---- */

/* Sets e->parameters, before any function is written. */
void quoin_simd_find_parameter_shapes(quoin_simd *e);
/* Writes the signature to out, and begins the body. */
void quoin_simd_open_procedure(quoin_simd *e, const quoin_ir_function *procedure, quoin_text *out);
void quoin_simd_write_results(quoin_simd *e, const quoin_ir_node *node);
void quoin_simd_call_procedure(quoin_simd *e, const quoin_ir_node *node);

/* ---- simd.c ---- */

/* Chooses the node's form from its shape. Call it for each node in order, before writing any. */
void quoin_simd_plan_node(quoin_simd *e, const quoin_ir_node *node);

/* The first byte of a root; of a private one, that of this bundle's copies. */
const char *quoin_simd_root_address(quoin_simd *e, const quoin_ir_root *root);

/* Of a private root, for all the lanes of one bundle. */
uint64_t quoin_simd_private_bytes(const quoin_simd *e, const quoin_ir_root *root);

/* Reserves space in scratch, and gives its offset. */
uint64_t quoin_simd_reserve(quoin_simd *e, uint64_t bytes, uint64_t alignment);

#endif
