/* call.c: overload resolution, and passing arguments.
 *
 * The cost of an overload is the sum of the costs of converting each argument. The cheapest wins,
 * and among equals the earliest. But a builtin marked __yields never beats a function of the
 * program that can take the arguments.
 */
#include "compiler/front/call.h"

#include <string.h>

#include "compiler/front/hint.h"
#include "compiler/front/image.h"
#include "compiler/front/library.h"
#include "compiler/front/syntax.h"

/* The costs of conversions. They are far apart, so that several cheap ones still beat one dearer
 * one. */
enum {
    COST_WIDEN = 1,
    COST_PROMOTE = 1 << 4,
    COST_CONVERT = 1 << 9,
    COST_LOSE = 1 << 14,
    COST_IMPOSSIBLE = 1 << 30
};

quoin_arguments quoin_parse_arguments(quoin_parser *p) {
    quoin_location location = p->builder.location;
    QUOIN_LIST(const quoin_value *) list = {0};
    if (!quoin_at(p, QUOIN_TOKEN_RIGHT_PAREN)) {
        do {
            const quoin_value *value = quoin_value_load(p, quoin_parse_assignment(p));
            if (quoin_at(p, QUOIN_TOKEN_COMMA))
                value = quoin_value_capture(p, value);
            QUOIN_PUSH(p->arena, list, value);
        } while (quoin_accept(p, QUOIN_TOKEN_COMMA));
    }
    quoin_expect(p, QUOIN_TOKEN_RIGHT_PAREN);
    p->builder.location = location;
    return (quoin_arguments){list.items, list.count};
}

void quoin_expect_arguments(quoin_parser *p, const char *name, quoin_arguments arguments,
                            size_t count) {
    if (arguments.count != count)
        QUOIN_RAISE(p, p->builder.location, "'%s' takes %zu argument%s, not %zu", name, count,
                    count == 1 ? "" : "s", arguments.count);
}

static const quoin_ctype *parameter_type(const quoin_function *function, size_t index) {
    return function->type->members.items[index].declared.type;
}

/* ---- Choosing ---- */

static uint64_t scalar_cost(quoin_ckind from, quoin_ckind to) {
    if (from == to)
        return 0;
    if (from < QUOIN_C_INT && to == QUOIN_C_INT)
        return COST_PROMOTE;
    if (from < QUOIN_C_HALF && quoin_ckind_is_short_float(to))
        return COST_CONVERT + COST_PROMOTE;
    if (to < from || (to == QUOIN_C_BFLOAT && from == QUOIN_C_HALF))
        return from >= QUOIN_C_HALF && to < QUOIN_C_HALF ? 2 * COST_LOSE : COST_LOSE;
    return from >= QUOIN_C_HALF ? COST_PROMOTE : COST_CONVERT;
}

/* lanes is the width at which a lanewise function is tried, or 1. */
static uint64_t conversion_cost(const quoin_value *value, const quoin_ctype *to, uint32_t lanes) {
    const quoin_ctype *from = value->type;
    if (quoin_misuses_sampler(from, to))
        return COST_IMPOSSIBLE;
    if (quoin_c_is_number(from) && quoin_c_is_number(to)) {
        if (from->lanes > 1)
            return from->kind == to->kind && from->lanes == to->lanes * lanes ? 0 : COST_IMPOSSIBLE;
        return scalar_cost(from->kind, to->kind) + (to->lanes * lanes > 1 ? COST_WIDEN : 0);
    }
    if (to->kind != QUOIN_C_POINTER)
        return from == to ? 0 : COST_IMPOSSIBLE;
    if (quoin_value_is_null(value) && lanes == 1)
        return COST_CONVERT;
    if (from->kind != QUOIN_C_POINTER || from->target.space != to->target.space)
        return COST_IMPOSSIBLE;
    const quoin_ctype *a = from->target.type, *b = to->target.type;
    uint64_t cost =
        from->target.qualifiers & ~to->target.qualifiers & QUOIN_ABI_CONST ? COST_WIDEN : 0;
    if (lanes > 1)
        return a->kind == b->kind && a->lanes == lanes ? cost : COST_IMPOSSIBLE;
    if (quoin_ctype_same(a, b))
        return cost;
    return a->kind == QUOIN_C_VOID || b->kind == QUOIN_C_VOID ? COST_CONVERT : COST_IMPOSSIBLE;
}

static uint32_t lanes_of_call(const quoin_function *function, quoin_arguments arguments) {
    if (!function->instance || !function->instance->is_lanewise)
        return 1;
    uint32_t lanes = 1;
    for (size_t i = 0; i < arguments.count; i++)
        lanes = QUOIN_MAX(lanes, arguments.items[i]->type->lanes);
    return lanes;
}

static uint64_t call_cost(const quoin_function *function, quoin_arguments arguments) {
    uint32_t lanes = lanes_of_call(function, arguments);
    const quoin_instance *instance = function->instance;
    if (function->type->members.count != arguments.count ||
        (instance && instance->lanes && instance->lanes != lanes))
        return COST_IMPOSSIBLE;
    uint64_t cost = 0;
    for (size_t i = 0; i < arguments.count && cost < COST_IMPOSSIBLE; i++)
        cost += conversion_cost(arguments.items[i], parameter_type(function, i), lanes);
    return cost;
}

static _Noreturn void refuse_arguments(quoin_parser *p, const char *name,
                                       quoin_arguments arguments) {
    quoin_text types = {.arena = p->arena};
    for (size_t i = 0; i < arguments.count; i++)
        quoin_text_format(&types, "%s%s", i ? ", " : "", QUOIN_SPELL(p, arguments.items[i]->type));
    QUOIN_RAISE(p, p->builder.location, "no form of '%s' takes (%s)%s", name,
                quoin_text_string(&types),
                arguments.count ? quoin_hint_for_call(p, name, arguments.items[0]->type) : "");
}

/* The rival is the best so far, or NULL. Only the count of its parameters is tested, since the
 * program's one function of a name may take even a pointer of the wrong type, with a warning. */
static bool yields_to(const quoin_function *function, const quoin_function *rival,
                      quoin_arguments arguments) {
    return function->instance && function->instance->definition->yields && rival &&
           !rival->instance && rival->type->members.count == arguments.count;
}

static quoin_function *choose(quoin_parser *p, quoin_name *name, quoin_function *own,
                              quoin_arguments arguments) {
    /* A function of the program that is not overloaded hides the builtin of that name, if it can
     * take these arguments. */
    bool is_plain = own && !own->is_overloadable && !own->next_overload;
    if (is_plain && call_cost(own, arguments) < COST_IMPOSSIBLE)
        return own;
    bool is_hidden = own && name->text[0] == '_';
    quoin_function *lists[] = {own, is_hidden ? NULL : quoin_library_find_function(p, name)};
    quoin_function *best = is_plain ? own : NULL;
    uint64_t least = COST_IMPOSSIBLE;
    for (size_t i = 0; i < QUOIN_COUNT(lists); i++) {
        for (quoin_function *function = lists[i]; function; function = function->next_overload) {
            uint64_t cost = call_cost(function, arguments);
            if (cost < least && !yields_to(function, best, arguments)) {
                best = function;
                least = cost;
            }
        }
    }
    return best;
}

/* ---- Arguments that a builtin would change ---- */

void quoin_warn_of_conversion(quoin_parser *p, const char *name, const quoin_value *argument,
                              const quoin_ctype *to) {
    quoin_warn(p->context, argument->location,
               "'%s' takes this '%s' as '%s', which may change its value; %s", name,
               QUOIN_SPELL(p, argument->type), QUOIN_SPELL(p, to),
               !strcmp(name, "abs") ? "use 'fabs', or a cast"
               : !strcmp(name, "fabs") || !strcmp(name, "fmin") || !strcmp(name, "fmax")
                   ? quoin_arena_format(p->arena, "use '%s', or a cast", name + 1)
                   : "use a cast if that is meant");
}

/* Whether a scalar is a constant that keeps its value as the other kind. */
static bool converts_exactly(quoin_parser *p, const quoin_value *value, quoin_ckind to) {
    if (!quoin_value_is_constant(value))
        return false;
    quoin_ckind from = value->type->kind;
    quoin_position outer = quoin_block_discard(p);
    const quoin_ir_node *back =
        quoin_lane_convert(p, quoin_lane_convert(p, value->lanes[0], from, to), to, from);
    quoin_block_leave(p, outer);
    return quoin_ir_is_const(back) && back->immediate == value->lanes[0]->immediate;
}

/* A float that becomes an integer is always suspect. An integer that becomes a float or a narrower
 * integer is so only where no other argument asks for that type: x does in pow(x, n), and n does in
 * mul24(n, get_local_id(0)). OpenCL has no such call, since it would be ambiguous. */
static void check_conversions(quoin_parser *p, const char *name, const quoin_function *function,
                              quoin_arguments arguments) {
    bool has_only_integers = true, has_exact = false;
    for (size_t i = 0; i < arguments.count; i++) {
        const quoin_ctype *from = arguments.items[i]->type;
        has_only_integers &= quoin_c_is_integer(from);
        has_exact |= from->kind == parameter_type(function, i)->kind;
    }
    bool is_overloaded = function->name->meaning->builtins->next_overload != NULL;
    for (size_t i = 0; i < arguments.count; i++) {
        const quoin_value *argument = arguments.items[i];
        const quoin_ctype *from = argument->type, *to = parameter_type(function, i);
        if (!quoin_c_is_number(from) || !quoin_c_is_number(to) || from->lanes > 1)
            continue;
        bool is_suspect =
            quoin_c_is_float(from) ? !quoin_c_is_float(to) && to->kind != QUOIN_C_BOOL
            : quoin_c_is_float(to)
                ? has_only_integers && from->size >= quoin_ckind_size(to->kind)
                : is_overloaded && !has_exact && from->size > quoin_ckind_size(to->kind);
        /* Even if its value stays, abs(-3.0f) gives an integer. */
        bool changes_result = quoin_c_is_float(from) && arguments.count == 1;
        if (is_suspect && (changes_result || !converts_exactly(p, argument, to->kind))) {
            quoin_warn_of_conversion(p, name, argument, quoin_scalar_type(p, to->kind));
            return;
        }
    }
}

/* ---- Calling ---- */

static const quoin_value *call_function(quoin_parser *p, quoin_function *function,
                                        const quoin_value *const *arguments) {
    const quoin_ctype *type = function->type->target.type;
    const quoin_value *returned = quoin_c_is_record(type) ? quoin_value_temporary(p, type) : NULL;
    QUOIN_LIST(quoin_ir_node *) operands = {0};
    if (returned)
        QUOIN_PUSH(p->arena, operands, returned->address);
    for (size_t i = 0; i < function->type->members.count; i++) {
        const quoin_value *value = quoin_convert(p, arguments[i], parameter_type(function, i));
        quoin_check_size(p);
        if (quoin_c_is_record(value->type)) {
            const quoin_value *copy = quoin_value_capture(p, value);
            QUOIN_PUSH(p->arena, operands, copy->address);
        }
        for (uint32_t lane = 0; lane < value->type->lanes; lane++)
            QUOIN_PUSH(p->arena, operands, value->lanes[lane]);
    }

    quoin_ir_type lane_type = quoin_ctype_ir(type);
    quoin_ir_node *call =
        quoin_ir_emit(&p->builder, QUOIN_OP_CALL, type->lanes == 1 ? lane_type : QUOIN_IR_VOID,
                      operands.count, operands.items);
    if (p->function) {
        call->callee = quoin_function_ir(p, function);
        QUOIN_PUSH(p->arena, p->function->calls, (quoin_call_site){function, call->location});
    }
    if (returned)
        return quoin_value_load(p, returned);
    quoin_value *result = quoin_value_new(p, type);
    for (uint32_t i = 0; i < type->lanes; i++)
        result->lanes[i] =
            type->lanes == 1 ? call : quoin_ir_extract(&p->builder, lane_type, call, i);
    return result;
}

static const quoin_value *argument_for_lane(quoin_parser *p, const quoin_value *argument,
                                            const quoin_ctype *parameter, uint32_t lane) {
    if (parameter->kind != QUOIN_C_POINTER)
        return argument->type->lanes > 1 ? quoin_value_lane(p, argument, lane) : argument;
    uint64_t offset = lane * parameter->target.type->size;
    quoin_ir_node *bytes = quoin_ir_const(&p->builder, QUOIN_IR_I64, offset);
    return quoin_value_of(p, parameter, quoin_address_add(p, argument->lanes[0], bytes));
}

static const quoin_value *call_by_lanes(quoin_parser *p, quoin_function *function,
                                        quoin_arguments arguments, uint32_t lanes) {
    const quoin_ctype *type = function->type->target.type;
    quoin_value *result = quoin_value_new(p, quoin_ctype_basic(&p->types, type->kind, lanes));
    const quoin_value **scalars = QUOIN_NEW_ARRAY(p->arena, const quoin_value *, arguments.count);
    for (uint32_t lane = 0; lane < lanes; lane++) {
        for (size_t i = 0; i < arguments.count; i++)
            scalars[i] =
                argument_for_lane(p, arguments.items[i], parameter_type(function, i), lane);
        const quoin_value *value = call_function(p, function, scalars);
        if (type->lanes)
            result->lanes[lane] = value->lanes[0];
    }
    return type->lanes ? result : quoin_value_void(p);
}

static const quoin_value *call_chosen(quoin_parser *p, const char *name, quoin_function *function,
                                      quoin_arguments arguments) {
    if (!function)
        refuse_arguments(p, name, arguments);
    const quoin_instance *instance = function->instance;
    quoin_expect_arguments(p, name, arguments, function->type->members.count);
    if (instance && instance->missing)
        QUOIN_RAISE(p, p->builder.location, "this '%s' is unsupported: this device has no %s", name,
                    instance->missing);
    if (instance && !p->in_library)
        check_conversions(p, name, function, arguments);
    uint32_t lanes = lanes_of_call(function, arguments);
    const quoin_value *result = lanes > 1 ? call_by_lanes(p, function, arguments, lanes)
                                          : call_function(p, function, arguments.items);
    if (!instance || !instance->is_relation)
        return result;
    quoin_ckind tested = parameter_type(function, 0)->kind;
    return quoin_value_from_tests(p, quoin_ctype_basic(&p->types, tested, lanes), result->lanes);
}

const quoin_value *quoin_call(quoin_parser *p, quoin_name *name, quoin_function *own,
                              quoin_arguments arguments) {
    return call_chosen(p, name->text, choose(p, name, own, arguments), arguments);
}

const quoin_value *quoin_call_as(quoin_parser *p, const char *shown, quoin_name *name,
                                 quoin_arguments arguments) {
    return call_chosen(p, shown, choose(p, name, NULL, arguments), arguments);
}
