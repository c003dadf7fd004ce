#include "compiler/passes/specialize.h"

#include <string.h>

#include "compiler/passes/procedures.h"

typedef quoin_ir_node node;

enum { MAX_PARAMETERS = 2 };

/* What is known of one argument. Has no padding. */
typedef struct known {
    quoin_ir_root *image;
    uint64_t is_constant, bits;
} known;

typedef struct quoin_specialization {
    const quoin_ir_function *source;
    known arguments[MAX_PARAMETERS];
    quoin_ir_function function;
} specialization;

static known know(const node *argument) {
    if (argument->op == QUOIN_OP_POINTER && argument->root->is_image)
        return (known){.image = argument->root};
    return quoin_ir_is_const(argument) ? (known){NULL, true, argument->immediate} : (known){0};
}

static node *make_argument(quoin_ir_builder *b, uint32_t index, known value) {
    quoin_ir_type type = b->function->parameter_types[index];
    if (value.is_constant)
        return quoin_ir_const(b, type, value.bits);
    node *start = quoin_ir_const(b, QUOIN_IR_I64, 0);
    node *argument = value.image ? quoin_ir_emit(b, QUOIN_OP_POINTER, type, 1, &start)
                                 : quoin_ir_emit(b, QUOIN_OP_PARAM, type, 0, NULL);
    argument->root = value.image;
    argument->immediate = value.image ? 0 : index;
    return argument;
}

static void build(quoin_job *job, specialization *self, size_t *steps) {
    const quoin_ir_function *source = self->source;
    quoin_ir_function *function = &self->function;
    *function = *source;
    function->node_count = 0;
    function->body = (quoin_ir_block){0};
    quoin_ir_builder b = {job->context, function, &function->body, source->location};
    node **arguments = QUOIN_NEW_ARRAY(job->arena, node *, source->parameter_count);
    for (uint32_t i = 0; i < source->parameter_count; i++)
        arguments[i] = make_argument(&b, i, i < MAX_PARAMETERS ? self->arguments[i] : (known){0});
    quoin_build_wrapper(job, &b, source, arguments);
    quoin_inline(job, function);
    *steps += function->node_count;
    quoin_remove_dead_code(job, function);
    quoin_simplify_function(job, function); /* numbers the nodes that are left */
}

const quoin_ir_function *quoin_specialize(quoin_job *job, const quoin_ir_function *callee,
                                          node *const *arguments, size_t *steps) {
    QUOIN_ASSERT(callee->specialized_parameters <= MAX_PARAMETERS);
    specialization wanted = {.source = callee};
    for (uint32_t i = 0; i < callee->specialized_parameters; i++)
        wanted.arguments[i] = know(arguments[i]);
    if (!wanted.arguments[0].image)
        return callee; /* which is an error, best found at the caller's line */
    for (size_t i = 0; i < job->specializations.count; i++) {
        specialization *made = job->specializations.items[i];
        if (made->source == callee &&
            !memcmp(made->arguments, wanted.arguments, sizeof wanted.arguments))
            return &made->function;
    }
    specialization *made = quoin_arena_copy(job->arena, &wanted, sizeof wanted);
    build(job, made, steps);
    QUOIN_PUSH(job->arena, job->specializations, made);
    return &made->function;
}
