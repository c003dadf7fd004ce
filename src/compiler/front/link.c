#include "compiler/front/link.h"

#include <inttypes.h>
#include <string.h>

#include "compiler/ir/build.h"

/* A declaration or a definition, of a function or else of a variable. */
typedef struct mention {
    quoin_function *function;
    const quoin_symbol *variable;
    quoin_location location;
    uint32_t unit; /* from 1; 0: there is none */
} mention;

/* What all units know by one name. */
typedef struct external {
    mention definition;
    quoin_ir_root *root;
} external;

struct quoin_linker {
    quoin_context *context;
    quoin_arena *arena;
    quoin_ir_module *module;
    quoin_names externals;
    quoin_names compared; /* pairs of structs that match, or are being compared */
    uint32_t unit;        /* being parsed */
    QUOIN_LIST(mention) variables;
    QUOIN_LIST(mention) functions; /* those that have IR, by its index */
    quoin_function **bound;        /* likewise: what a call of each one runs */
};

quoin_linker *quoin_linker_create(quoin_context *context, quoin_ir_module *module) {
    quoin_linker *linker = QUOIN_NEW(&context->arena, quoin_linker);
    *linker = (quoin_linker){context, &context->arena, module, .unit = 1};
    return linker;
}

/* ---- Definitions ---- */

static const char *name_of(mention named) {
    return (named.function ? named.function->name : named.variable->name)->text;
}

static const quoin_ctype *type_of(mention named) {
    return named.function ? named.function->type : named.variable->declared.type;
}

/* Overloads are told apart by their types, and anonymous structs by their typedefs. */
static const char *overload_key(quoin_linker *linker, const quoin_function *function) {
    const quoin_ctype *type = function->type;
    quoin_text key = {.arena = linker->arena};
    quoin_text_format(&key, "%s %" PRIx64, function->name->text, quoin_ctype_hash(type));
    for (size_t i = 0; i < type->members.count; i++) {
        const quoin_ctype *innermost = quoin_ctype_innermost(type->members.items[i].declared.type);
        if (innermost->typedef_name)
            quoin_text_format(&key, " %s", innermost->typedef_name);
    }
    return key.data;
}

static external *find(quoin_linker *linker, mention named) {
    const char *key = named.function ? named.function->asm_label : named.variable->asm_label;
    if (!key)
        key = named.function && named.function->is_overloadable
                  ? overload_key(linker, named.function)
                  : name_of(named);
    quoin_name *name = quoin_name_intern(linker->context, &linker->externals, key, strlen(key));
    if (!name->entry)
        name->entry = QUOIN_NEW(linker->arena, external);
    return name->entry;
}

static _Noreturn void refuse(quoin_linker *linker, mention here, const char *fault, mention there) {
    quoin_location place = there.location;
    quoin_raise(linker->context, here.location,
                "'%s' in unit %u %s its definition in unit %u, at %s:%u:%u", name_of(here),
                here.unit, fault, there.unit, place.source->name, place.line,
                quoin_location_column(place));
}

/* Other units get the first of a name's strongest definitions. Only a STRONG one cannot repeat. */
typedef enum strength { ABSENT, INLINE, WEAK, EXTERN_INLINE, STRONG } strength;

static strength strength_of(mention definition) {
    const quoin_function *function = definition.function;
    if (!function || function->is_kernel)
        return definition.unit ? STRONG : ABSENT;
    if (function->is_weak)
        return WEAK;
    if (function->is_inline)
        return function->is_extern ? EXTERN_INLINE : INLINE;
    return STRONG;
}

static void define(quoin_linker *linker, mention definition) {
    mention *known = &find(linker, definition)->definition;
    if (strength_of(definition) > strength_of(*known))
        *known = definition;
    else if (strength_of(definition) == STRONG)
        refuse(linker, definition, "repeats", *known);
}

quoin_ir_root *quoin_link_declare_variable(quoin_linker *linker, const quoin_symbol *symbol,
                                           quoin_location location) {
    mention declaration = {NULL, symbol, location, linker->unit};
    QUOIN_PUSH(linker->arena, linker->variables, declaration);
    external *shared = find(linker, declaration);
    if (!shared->root)
        shared->root = quoin_ir_root_create(linker->context, linker->module, QUOIN_ROOT_TABLE,
                                            symbol->name->text);
    return shared->root;
}

void quoin_link_define_variable(quoin_linker *linker, const quoin_symbol *symbol,
                                quoin_location location) {
    define(linker, (mention){NULL, symbol, location, linker->unit});
}

static bool is_external(const quoin_function *function) {
    return !function->instance && (!function->is_static || function->is_kernel);
}

void quoin_link_end_unit(quoin_linker *linker, const quoin_parser *p) {
    for (size_t i = 0; i < p->functions.count; i++) {
        quoin_function *function = p->functions.items[i];
        QUOIN_ASSERT(function->ir->index == linker->functions.count);
        QUOIN_PUSH(linker->arena, linker->functions,
                   (mention){function, NULL, function->location, linker->unit});
        if (function->is_defined && is_external(function))
            define(linker, (mention){function, NULL, function->body, linker->unit});
    }
    linker->unit++;
}

/* ---- Binding ---- */

typedef struct type_pair {
    const quoin_ctype *a, *b;
} type_pair;

/* Compatible types may still lead, through the pointers in their structs, to structs that differ.
 */
static bool types_agree(quoin_linker *linker, type_pair first) {
    QUOIN_LIST(type_pair) pairs = {0};
    QUOIN_PUSH(linker->arena, pairs, first);
    while (pairs.count) {
        const type_pair pair = pairs.items[--pairs.count];
        const quoin_ctype *a = pair.a, *b = pair.b;
        if (a == b)
            continue;
        if (!quoin_ctype_compatible(a, b))
            return false;
        if (!a->name) {
            QUOIN_PUSH(linker->arena, pairs, (type_pair){a->target.type, b->target.type});
        } else {
            if (!quoin_c_is_record(a) || !a->alignment || !b->alignment)
                continue;
            size_t known = linker->compared.count;
            quoin_name_intern(linker->context, &linker->compared, (const char *)&pair, sizeof pair);
            if (linker->compared.count == known)
                continue;
        }
        for (size_t i = 0; i < QUOIN_MIN(a->members.count, b->members.count); i++)
            QUOIN_PUSH(
                linker->arena, pairs,
                (type_pair){a->members.items[i].declared.type, b->members.items[i].declared.type});
    }
    return true;
}

/* Its unit is 0 if there is none. */
static mention find_definition(quoin_linker *linker, mention declaration) {
    mention definition = find(linker, declaration)->definition;
    if (definition.unit &&
        !types_agree(linker, (type_pair){type_of(declaration), type_of(definition)}))
        refuse(linker, declaration, "does not have the type of", definition);
    return definition;
}

static void bind_calls(const quoin_linker *linker, const quoin_ir_block *block) {
    QUOIN_IR_EACH (node, block) {
        if (node->callee)
            node->callee = linker->bound[node->callee->index]->ir;
        bind_calls(linker, &node->body);
        bind_calls(linker, &node->otherwise);
    }
}

typedef struct visit {
    quoin_function *function;
    size_t next_call;
} visit;

static void refuse_recursion(quoin_linker *linker) {
    enum { UNSEEN, OPEN, DONE };
    uint8_t *states = QUOIN_NEW_ARRAY(linker->arena, uint8_t, linker->functions.count);
    QUOIN_LIST(visit) path = {0};
    for (size_t i = 0; i < linker->functions.count; i++) {
        if (states[i] == UNSEEN)
            QUOIN_PUSH(linker->arena, path, (visit){linker->functions.items[i].function, 0});
        while (path.count) {
            visit *top = &path.items[path.count - 1];
            bool is_done = top->next_call == top->function->calls.count;
            states[top->function->ir->index] = is_done ? DONE : OPEN;
            if (is_done) {
                path.count--;
                continue;
            }
            quoin_call_site call = top->function->calls.items[top->next_call++];
            quoin_function *callee = linker->bound[call.callee->ir->index];
            if (states[callee->ir->index] == OPEN)
                quoin_raise(linker->context, call.location,
                            "recursion is unsupported: this call reenters '%s'",
                            callee->name->text);
            if (states[callee->ir->index] == UNSEEN)
                QUOIN_PUSH(linker->arena, path, (visit){callee, 0});
        }
    }
}

void quoin_link(quoin_linker *linker) {
    for (size_t i = 0; i < linker->variables.count; i++)
        find_definition(linker, linker->variables.items[i]);

    size_t count = linker->functions.count;
    bool rebinds = false;
    linker->bound = QUOIN_NEW_ARRAY(linker->arena, quoin_function *, count);
    for (size_t i = 0; i < count; i++) {
        quoin_function *own = linker->functions.items[i].function, *found = NULL;
        if (is_external(own) && (!own->is_defined || own->is_weak))
            found = find_definition(linker, linker->functions.items[i]).function;
        linker->bound[i] = found ? found : own;
        rebinds |= linker->bound[i] != own;
    }
    for (size_t i = 0; i < count && rebinds; i++)
        bind_calls(linker, &linker->functions.items[i].function->ir->body);
    refuse_recursion(linker);
}

/* ---- What the kernels reach ---- */

typedef struct search {
    quoin_linker *linker;
    bool *is_reached;
    QUOIN_LIST(const quoin_ir_function *) functions;
} search;

static _Noreturn void refuse_undefined(const quoin_linker *linker, const char *name,
                                       quoin_location use) {
    quoin_raise(linker->context, use, "'%s' is declared, but never defined", name);
}

static void reach(search *s, const quoin_ir_function *function) {
    if (!s->is_reached[function->index])
        QUOIN_PUSH(s->linker->arena, s->functions, function);
    s->is_reached[function->index] = true;
}

static void check_block(search *s, const quoin_ir_block *block) {
    QUOIN_IR_EACH (node, block) {
        if (node->root && node->root->kind == QUOIN_ROOT_TABLE && !node->root->bytes)
            refuse_undefined(s->linker, node->root->name, node->location);
        if (node->callee && !s->linker->bound[node->callee->index]->is_defined)
            refuse_undefined(s->linker, node->callee->name, node->location);
        if (node->callee)
            reach(s, node->callee);
        /* A branch that a constant rules out needs no definitions, so the passes must not see it.
         */
        if (node->op == QUOIN_OP_IF && quoin_ir_is_const(node->operands[0]))
            *(node->operands[0]->immediate ? &node->otherwise : &node->body) = (quoin_ir_block){0};
        check_block(s, &node->body);
        check_block(s, &node->otherwise);
    }
}

void quoin_link_check_defined(quoin_linker *linker) {
    /* Any kernel may come by an address that a table holds. */
    for (size_t i = 0; i < linker->variables.count; i++) {
        const quoin_symbol *variable = linker->variables.items[i].variable;
        if (variable->first_use.source && variable->root->address_is_stored &&
            !variable->root->bytes)
            refuse_undefined(linker, variable->name->text, variable->first_use);
    }
    search s = {linker,
                .is_reached = QUOIN_NEW_ARRAY(linker->arena, bool, linker->functions.count)};
    for (size_t i = 0; i < linker->module->kernels.count; i++)
        reach(&s, linker->module->kernels.items[i].function);
    for (size_t i = 0; i < s.functions.count; i++)
        check_block(&s, &s.functions.items[i]->body);
}
