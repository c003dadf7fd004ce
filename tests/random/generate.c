#include "generate.h"

enum { KINDS = 8, INT = 4, UINT = 5, MAX_VARIABLES = 64, MAX_LOOPS = 3, MAX_LABELS = 64 };

/* Each unsigned kind follows its signed one. */
static const char *const kinds[KINDS] = {"char", "uchar", "short", "ushort",
                                         "int",  "uint",  "long",  "ulong"};

typedef struct type {
    int kind, lanes;
} type;

typedef struct variable {
    type type;
    bool is_counter; /* of a loop, and never assigned */
} variable;

/* A variable has no value after a jump into its scope. So a label assigns all but the first `kept`
 * of those that it sees. Until it is placed, that is the fewest in scope since its first goto. */
typedef struct label {
    enum { WANTED, PLACED, CLOSED } state; /* the last takes no more gotos */
    int kept;
    bool is_uniform; /* as are its gotos */
} label;

/* The innermost switch: its next value for a case at any depth, or 0, and the variables that it
 * sees. */
typedef struct cases {
    int next, kept;
    bool lacks_default;
} cases;

typedef struct generator {
    uint64_t state;
    quoin_text *out;
    variable variables[MAX_VARIABLES];
    int variable_count;
    int helper_count; /* that may be called */
    int statements_left, loops;
    bool in_kernel, has_barriers, is_uniform, can_break, can_continue;

    /* With gotos, the first variables are the loops' counters, so that a jump can enter a loop. */
    bool has_gotos;
    int counter, label; /* for %v and %l */
    int function_variable_count;
    cases cases;
    label labels[MAX_LABELS];
    int label_count;
} generator;

static uint64_t next(generator *g) {
    uint64_t z = g->state += 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return z ^ z >> 31;
}

static int below(generator *g, int count) {
    return (int)(next(g) % (uint64_t)count);
}

#define ONE_OF(g, array) ((array)[below(g, (int)QUOIN_COUNT(array))])

static type any_scalar(generator *g) {
    return (type){below(g, 3) ? below(g, KINDS) : INT + below(g, 2), 1};
}

static type any_type(generator *g) {
    static const int widths[] = {1, 1, 1, 1, 1, 1, 1, 1, 1, 2, 2, 3, 4, 8};
    type result = any_scalar(g);
    result.lanes = ONE_OF(g, widths);
    return result;
}

static void emit(generator *g, const char *form, type t, int depth);

static void emit_type(generator *g, type t) {
    quoin_text_format(g->out, "%s%.0d", kinds[t.kind], t.lanes == 1 ? 0 : t.lanes);
}

/* ---- Expressions. None has an effect, and signed ones overflow only as unsigned. ---- */

static uint64_t any_bits(generator *g) {
    uint64_t bit = UINT64_C(1) << (below(g, 2) ? (8 << below(g, 4)) - 1 : below(g, 64));
    switch (below(g, 6)) {
    case 0: return next(g);
    case 1: return bit;
    case 2: return bit - 1;
    case 3: return 0 - (uint64_t)below(g, 4);
    default: return (uint64_t)below(g, 12);
    }
}

/* A variable with this many lanes (0: any), or -1. */
static int find_variable(generator *g, int lanes, bool to_assign) {
    for (int tries = 0; tries < 8 && g->variable_count; tries++) {
        int index = below(g, g->variable_count);
        const variable *found = &g->variables[index];
        if ((!lanes || found->type.lanes == lanes) && !(to_assign && found->is_counter))
            return index;
    }
    return -1;
}

/* A scalar that can be assigned. */
static void emit_place(generator *g, int depth) {
    static const char *const places[] = {"s.a",
                                         "s.b[%i % 3]",
                                         "s.v.y",
                                         "s.inner.c",
                                         "s.inner.d",
                                         "s.u.whole",
                                         "s.u.bytes[%i & 3]",
                                         "*p",
                                         "row[%i & 3]",
                                         "row[2]",
                                         "q->inner.d",
                                         "q->b[1]",
                                         "own[%i & 3]",
                                         "((uchar *)row)[%i & 15]",
                                         "q->v.z"};
    int index = below(g, 3) ? find_variable(g, 0, true) : -1;
    if (index < 0) {
        emit(g, ONE_OF(g, places), (type){0}, depth);
        return;
    }
    quoin_text_format(g->out, "v%d", index);
    if (g->variables[index].type.lanes > 1)
        quoin_text_format(g->out, ".s%d", below(g, g->variables[index].type.lanes));
}

static void emit_leaf(generator *g, type t, int depth) {
    static const char *const leaves[] = {"u",
                                         "id",
                                         "in[id]",
                                         "in[id + %n]",
                                         "in[%i & 255]",
                                         "table[%i % 5]",
                                         "in[u % 200 + %n]",
                                         "get_local_id(0)",
                                         "get_group_id(0)"};
    int index = below(g, 2) ? find_variable(g, t.lanes, false) : -1;
    if (t.lanes > 1 && index >= 0) {
        emit(g, "convert_%T(", t, depth);
        quoin_text_format(g->out, "v%d%s", index, below(g, 2) ? ".s" : "");
        for (int i = g->out->data[g->out->size - 1] == 's' ? t.lanes : 0; i > 0; i--)
            quoin_text_format(g->out, "%d", below(g, t.lanes));
        quoin_text_add(g->out, ")");
    } else if (t.lanes > 1) {
        emit(g, "((%T)(", t, depth);
        for (int i = below(g, 2) ? t.lanes : 1; i > 0; i--)
            emit(g, i > 1 ? "%e, " : "%e))", (type){t.kind, 1}, 0);
    } else {
        emit(g, "(%T)", t, depth);
        if (index >= 0)
            quoin_text_format(g->out, "v%d", index);
        else if (depth < -1 || below(g, 3) == 0)
            quoin_text_format(g->out, "0x%llxUL", (unsigned long long)any_bits(g));
        else
            emit(g, below(g, 2) ? "%p" : ONE_OF(g, leaves), t, depth + 1);
    }
}

static void emit_expression(generator *g, type t, int depth) {
    static const char *const scalars[] = {
        "(%T)((%U)%e + %e)",
        "(%T)((%U)%e - %e)",
        "(%T)((%U)%e * %e)",
        "(%T)((%U)%e + %n)",
        "(%T)(%e / ((%e & 63) + 1))",
        "(%T)(%e % ((%e & 63) + 1))",
        "(%T)(%e / (%n + 2))",
        "(%T)(%e % (%n + 2))",
        "(%T)(%e / (-2 - %n))",
        "(%T)((%U)%e << %a)",
        "(%T)(%e >> %a)",
        "(%T)(%e >> %n)",
        "(%T)(%a & %a)",
        "(%T)(%a | %a)",
        "(%T)(%a ^ %a)",
        "(%T)~%a",
        "(%T)-(%U)%e",
        "(%T)(%c)",
        "(%T)(%c ? %a : %a)",
        "(%T)%a",
        "(%T)((%a & 255) * %n - 100)",
        "(%T)convert_int_sat((float)(short)%a * 0.37f - (char)%a)",
        "convert_%T_sat(%a)"};
    static const char *const vectors[] = {"as_%T(as_%U(%e) + as_%U(%e))",
                                          "as_%T(as_%U(%e) * as_%U(%e))",
                                          "as_%T(-as_%U(%e))",
                                          "(%e / ((%e & (%T)63) + (%T)1))",
                                          "(%e >> %e)",
                                          "(%e ^ ~%e)",
                                          "convert_%T(%e < %e)",
                                          "convert_%T(%e && %e)",
                                          "convert_%T(!%e)",
                                          "(%e >= %e ? %e : %e)",
                                          "(%c ? %e : %e)",
                                          "convert_%T(%w)",
                                          "convert_%T_sat(%w)"};
    static const char *const builtins[] = {
        "min(%e, %e)",     "max(%e, %e)",          "rotate(%e, %e)", "add_sat(%e, %e)",
        "sub_sat(%e, %e)", "mul_hi(%e, %e)",       "hadd(%e, %e)",   "clz(%e)",
        "popcount(%e)",    "bitselect(%e, %e, %e)"};
    if (depth <= 0 || below(g, 5) == 0)
        emit_leaf(g, t, QUOIN_MIN(depth, 1));
    else if (below(g, 7) == 0)
        emit(g, ONE_OF(g, builtins), t, depth);
    else
        emit(g, t.lanes > 1 ? ONE_OF(g, vectors) : ONE_OF(g, scalars), t, depth);
}

static void emit_condition(generator *g, int depth) {
    static const char *const simple[] = {
        "%e < %e",         "%e >= %e",      "%a <= %a",    "%e != %e", "(%a & 1)",    "!(%a & 3)",
        "id % 7 > %n / 2", "(u >> %n & 1)", "id < %n * 9", "%e > %n",  "p == row + 1"};
    static const char *const joined[] = {"(%c && %c)", "(%c || %c)", "!(%c)"};
    emit(g, depth > 0 && below(g, 4) == 0 ? ONE_OF(g, joined) : ONE_OF(g, simple), any_scalar(g),
         depth);
}

/* ---- Statements ---- */

static void emit_statement(generator *g, int depth);

static int add_variable(generator *g, type t, bool is_counter) {
    g->variables[g->variable_count] = (variable){t, is_counter};
    return g->variable_count++;
}

static void emit_declaration(generator *g) {
    type t = any_type(g);
    emit_type(g, t);
    quoin_text_format(g->out, " v%d = ", g->variable_count);
    emit(g, "%e;\n", t, 2);
    add_variable(g, t, false);
}

static void leave_scope(generator *g, int variable_count) {
    g->variable_count = variable_count;
    for (label *l = g->labels; l < g->labels + g->label_count; l++) {
        if (l->state == WANTED)
            l->kept = QUOIN_MIN(l->kept, variable_count);
        else if (l->kept > variable_count)
            l->state = CLOSED;
    }
}

static void emit_block(generator *g, int depth) {
    int outer_count = g->variable_count;
    quoin_text_add(g->out, "{\n");
    if (below(g, 3) == 0)
        emit_declaration(g);
    for (int count = 1 + below(g, 3); count > 0; count--)
        emit_statement(g, depth);
    quoin_text_add(g->out, "}\n");
    leave_scope(g, outer_count);
}

/* In the forms, %v is the counter. The first two run equally often in every work-item. */
static void emit_loop(generator *g, int depth) {
    static const char *const forms[] = {
        "for (; %v < u % 4; %v++) %b",
        "for (; %v < 3; ++%v) %b",
        "for (%v = %a & 3; %v < (%a & 7); %v += 2) %b",
        "for (%v = %n + 1; %v > 0 && %c; %v /= 2) %b",
        "while (%v++ < id % 5) %b",
        "do %b while (++%v < 4 && %c);\n",
        "for (%v = id; %v < 100; %v += 37) { row[1] ^= in[%v]; %b }\n"};
    int form = below(g, (int)QUOIN_COUNT(forms));
    type t = any_scalar(g);
    t.kind = QUOIN_MAX(t.kind, 1);
    const generator outer = *g;
    g->is_uniform &= form < 2 && below(g, 3);
    g->can_break = g->can_continue = !g->is_uniform;
    g->counter = g->has_gotos ? 2 * g->loops + g->is_uniform : add_variable(g, t, true);
    g->loops++;
    emit(g, g->has_gotos ? "{\n%v = 0;\n" : "{\n%T %v = 0;\n", t, depth);
    emit(g, forms[form], t, depth);
    quoin_text_add(g->out, "}\n");
    leave_scope(g, outer.variable_count);
    g->loops--;
    g->is_uniform = outer.is_uniform;
    g->can_break = outer.can_break;
    g->can_continue = outer.can_continue;
}

static void emit_switch(generator *g, int depth) {
    bool could_break = g->can_break;
    int count = 2 + below(g, 3), default_at = below(g, count + 1), first = below(g, 4);
    g->can_break = true;
    cases outer = g->cases;
    g->cases = (cases){8, g->variable_count, default_at == count};
    emit(g, g->has_gotos ? "switch ((%a + 0UL + id) % 12) {\n" : "switch (%a & 7) {\n", (type){0},
         2);
    if (g->has_gotos && below(g, 3) == 0)
        emit_statement(g, depth - 1);
    for (int i = 0; i < count; i++) {
        if (i == default_at)
            quoin_text_add(g->out, "default:\n");
        else
            quoin_text_format(g->out, "case %d:\n", (first + 3 * i) % 8);
        emit(g, below(g, 3) ? "%b break;\n" : "%b", (type){0}, depth - 1);
    }
    quoin_text_add(g->out, "}\n");
    g->can_break = could_break;
    g->cases = outer;
}

static void emit_branch(generator *g, int depth) {
    bool was_uniform = g->is_uniform;
    int form = below(g, 6);
    g->is_uniform &= form == 0;
    if (form == 0)
        emit(g, "if (u >> %n & 1) %b", (type){0}, depth);
    else if (form == 1)
        emit_switch(g, depth);
    else
        emit(g, form < 4 ? "if (%c) %b" : "if (%c) %b else if (%c) %b else %b", (type){0}, depth);
    g->is_uniform = was_uniform;
}

static void emit_jump(generator *g) {
    int form = below(g, 5);
    if (form < 2 && g->can_break)
        emit(g, "if (%c) break;\n", (type){0}, 2);
    else if (form < 4 && g->can_continue)
        emit(g, "if (%c) continue;\n", (type){0}, 2);
    else if (!g->in_kernel)
        emit(g, "if (%c && %c) return %a;\n", (type){0}, 2);
    else if (!g->has_barriers)
        emit(g, "if (%c && id % 3 == 0) { own[4] = %a; return; }\n", (type){0}, 2);
}

static void emit_effect(generator *g) {
    static const char *const forms[] = {"%p = %a;\n",
                                        "%p = %a;\n",
                                        "%p ^= %a;\n",
                                        "%p += (ulong)%a;\n",
                                        "%p *= (ulong)%a;\n",
                                        "%p >>= %n;\n",
                                        "own[4] = own[4] * 31 + %a;\n",
                                        "p = %c ? &row[%i & 3] : &s.u.whole;\n",
                                        "p = row + (%i & 3);\n",
                                        "q = %c ? &s : &t;\n",
                                        "t = *q;\n",
                                        "s.inner = q->inner;\n",
                                        "s = changed(%c ? t : s, %a);\n",
                                        "s.v.zx = q->v.yy;\n",
                                        "(void)(%c && s.inner.c++);\n",
                                        "atomic_add(total, %i);\n",
                                        "vstore2((ulong2)(%a, %a), %i & 1, own);\n"};
    int vector = find_variable(g, 0, true);
    if (vector >= 0 && g->variables[vector].type.lanes > 1) {
        quoin_text_format(g->out, "v%d ", vector);
        emit(g, below(g, 2) ? "= %e;\n" : "^= %e;\n", g->variables[vector].type, 3);
    } else if (g->helper_count && g->loops < 2 && below(g, 5) == 0) {
        quoin_text_format(g->out, "{ ulong r = f%d", below(g, g->helper_count));
        emit(g, "(own, total, in, %i, q, p); %p ^= r; }\n", (type){0}, 2);
    } else {
        emit(g, ONE_OF(g, forms), (type){0}, 3);
    }
}

/* ---- Gotos. With barriers, work-items that part meet again before the next uniform statement.
 * ---- */

/* A label that the present statement can use, or -1. */
static int find_label(generator *g, bool is_placed) {
    int start = g->label_count ? below(g, g->label_count) : 0;
    for (int i = 0; i < g->label_count; i++) {
        const label *l = &g->labels[(start + i) % g->label_count];
        if (l->state == (is_placed ? PLACED : WANTED) && l->is_uniform == g->is_uniform)
            return (int)(l - g->labels);
    }
    return -1;
}

static int new_label(generator *g) {
    if (g->label_count == MAX_LABELS)
        return -1;
    g->labels[g->label_count] = (label){WANTED, g->variable_count, g->is_uniform};
    return g->label_count++;
}

static void assign_from(generator *g, int first) {
    int count = g->variable_count;
    for (g->variable_count = first; g->variable_count < count; g->variable_count++) {
        quoin_text_format(g->out, "v%d = ", g->variable_count);
        emit(g, "%e; ", g->variables[g->variable_count].type, 1);
    }
    quoin_text_add(g->out, ";\n");
}

static void place_label(generator *g, int index) {
    if (index < 0)
        return;
    label *l = &g->labels[index];
    l->state = PLACED;
    if (below(g, 2))
        l->kept = g->function_variable_count;
    quoin_text_format(g->out, "L%d: ", index);
    assign_from(g, l->kept);
}

/* Places the labels that are still wanted, and closes all of that kind. */
static void close_labels(generator *g, bool are_uniform) {
    for (int i = 0; i < g->label_count; i++) {
        if (g->labels[i].is_uniform != are_uniform)
            continue;
        if (g->labels[i].state == WANTED)
            place_label(g, i);
        g->labels[i].state = CLOSED;
    }
}

/* Backward gotos count themselves, so that the function ends. */
static void emit_goto(generator *g, int index) {
    static const char *const forward[] = {
        "if (%c) goto %l;\n",
        "if (%c) goto %l;\n",
        "if (id % 5 == %n) goto %l;\n",
        "if (%c) { own[4] ^= %a; goto %l; }\n",
        "if (%c) own[4]++; else goto %l;\n",
        "own[4] += in[id] + ({ uint w = %i; if (%c) goto %l; w; });\n",
        "switch (id % 8) case %n: goto %l;\n",
        "goto %l;\n"};
    if (index < 0)
        return;
    const char *form = g->is_uniform ? "if (u >> %n & 1) goto %l;\n" : ONE_OF(g, forward);
    if (g->labels[index].state == PLACED)
        form = g->is_uniform ? "if (group_jumps++ < %n / 2) goto %l;\n"
               : below(g, 2) ? "if (%c && jumps++ < 6) goto %l;\n"
                             : "if ((id + jumps) % 3 && jumps++ < %n) goto %l;\n";
    g->label = index;
    emit(g, form, (type){0}, 1);
}

/* Enough overlapping gotos in one block to pass the compiler's limits on nesting. */
static void emit_tangle(generator *g) {
    int first = g->label_count, count = 10 + below(g, 10);
    for (int i = 0; i < count; i++)
        quoin_text_format(g->out, "if (id %% 32 == %d) goto L%d;\n", i, new_label(g));
    for (int i = 0; i < count; i++) {
        place_label(g, first + i);
        quoin_text_format(g->out, "own[4] = own[4] * 3 + %d;\n", i);
    }
    for (int i = 0; i < count; i++)
        quoin_text_format(g->out, "if (own[4] %% 23 == %d && jumps++ < 6) goto L%d;\n", i,
                          first + i * 7 % count);
}

static void emit_nested_case(generator *g) {
    if (g->cases.lacks_default && below(g, 3) == 0) {
        quoin_text_add(g->out, "default: ");
        g->cases.lacks_default = false;
    } else {
        quoin_text_format(g->out, "case %d: ", g->cases.next++);
    }
    assign_from(g, g->cases.kept);
}

static void emit_goto_or_label(generator *g) {
    int form = below(g, 8), wanted = find_label(g, false);
    if (g->cases.next && below(g, 3) == 0)
        emit_nested_case(g);
    else if (!g->is_uniform && g->label_count < 8 && below(g, 100) == 0)
        emit_tangle(g);
    else if (form < 3)
        emit_goto(g, form == 0 && wanted >= 0 ? wanted : new_label(g));
    else if (form < 6)
        place_label(g, form < 5 && wanted >= 0 ? wanted : new_label(g));
    else
        emit_goto(g, find_label(g, true));
}

/* ---- Any statement ---- */

static void emit_statement(generator *g, int depth) {
    while (g->has_gotos && below(g, 5) < 2)
        emit_goto_or_label(g);
    int form = g->statements_left-- > 0 && depth > 0 ? below(g, 10) : 4 + below(g, 6);
    if (form < 2)
        emit_branch(g, depth);
    else if (form < 4 && g->loops < MAX_LOOPS)
        emit_loop(g, depth);
    else if (form < 6 && g->is_uniform && g->has_gotos)
        emit(g, "{ uint x = EXCHANGE(%i % get_local_size(0)); %p ^= x; }\n", (type){0}, 2);
    else if (form < 6 && g->is_uniform && g->has_barriers)
        emit(g,
             "shared[get_local_id(0)] = %a;\nbarrier(CLK_LOCAL_MEM_FENCE);\n"
             "%p ^= shared[%i % get_local_size(0)];\nbarrier(CLK_LOCAL_MEM_FENCE);\n",
             (type){0}, 2);
    else if (form < 6)
        emit_jump(g);
    else
        emit_effect(g);
    if (g->is_uniform)
        close_labels(g, false);
}

/* Copies the form, and replaces
 *   %T  the type       %U  an unsigned type in which it can overflow     %n  a small number
 *   %e  an expression of the type, %a of any scalar, %i of uint, %w of the type's width
 *   %c  a condition    %p  a place    %b  a block    %v  the loop's counter    %l  the label */
static void emit(generator *g, const char *form, type t, int depth) {
    int counter = g->counter;
    int inner = QUOIN_MIN(depth, 3) - 1;
    for (; *form; form++) {
        if (*form != '%' || form[1] == ' ') {
            quoin_text_append(g->out, form, 1);
            continue;
        }
        switch (*++form) {
        case 'T': emit_type(g, t); break;
        case 'U':
            emit_type(g, (type){t.lanes > 1 ? t.kind | 1 : QUOIN_MAX(t.kind | 1, UINT), t.lanes});
            break;
        case 'n': quoin_text_format(g->out, "%d", below(g, 10)); break;
        case 'e': emit_expression(g, t, inner); break;
        case 'a': emit_expression(g, any_scalar(g), inner); break;
        case 'i': emit_expression(g, (type){UINT, 1}, inner - 1); break;
        case 'w': emit_expression(g, (type){below(g, KINDS), t.lanes}, inner); break;
        case 'c': emit_condition(g, inner); break;
        case 'p': emit_place(g, inner); break;
        case 'b': emit_block(g, depth - 1); break;
        case 'l': quoin_text_format(g->out, "L%d", g->label); break;
        default: quoin_text_format(g->out, "v%d", counter); break;
        }
    }
}

/* ---- Functions ---- */

static const char prelude[] =
    "#pragma OPENCL FP_CONTRACT OFF\n"
    "typedef struct {\n"
    "    char a; short b[3]; int3 v;\n"
    "    struct { uchar c; long d; } inner;\n"
    "    union { uint whole; uchar bytes[4]; } u;\n"
    "} S;\n"
    "constant short table[5] = {3, -70, 0, 32767, 11};\n"
    "S changed(S s, int by) { s.b[by & 1] ^= by; s.inner.d ^= s.a; return s; }\n"
    "ulong digest(const S *s) {\n"
    "    return s->a + 3UL * s->b[0] + 5UL * s->b[1] + 7UL * s->b[2] + 11UL * s->v.x +\n"
    "           13UL * s->v.y + 17UL * s->v.z + 19UL * s->inner.c + 23UL * s->inner.d +\n"
    "           29UL * s->u.whole;\n"
    "}\n";

/* PoCL 3.1 crashes on barriers in a function whose gotos enter a loop. So with gotos, work-items
 * exchange values that the reference can compute without a barrier. */
static const char exchange[] =
    "uint turn = 0;\n"
    "#define OFFER(item) in[get_group_id(0) * 50 + (item) + turn % 99]\n"
    "#ifdef REFERENCE\n"
    "#define EXCHANGE(item) (turn++, OFFER(item))\n"
    "#else\n"
    "#define EXCHANGE(item) ({ turn++; shared[get_local_id(0)] = OFFER(get_local_id(0)); \\\n"
    "    barrier(CLK_LOCAL_MEM_FENCE); uint got = shared[item]; \\\n"
    "    barrier(CLK_LOCAL_MEM_FENCE); got; })\n"
    "#endif\n";

/* Leaves a digest of every variable in h. */
static void emit_body(generator *g, int statements) {
    g->variable_count = g->label_count = 0;
    g->statements_left = statements;
    quoin_text_add(g->out, "uint row[4] = {in[id], u, id};\n"
                           "S s = {1, {2, in[id + 1]}, .inner.d = u, {id}}, t = s;\n");
    quoin_text_add(g->out, g->in_kernel ? "S *q = &t;\nuint *p = row;\n" : "");
    quoin_text_add(g->out, g->has_gotos ? "int jumps = 0, group_jumps = 0;\n" : "");
    while (g->has_gotos && g->variable_count < 2 * MAX_LOOPS)
        quoin_text_format(g->out, "int v%d = 0;\n", add_variable(g, (type){INT, 1}, true));
    for (int count = 2 + below(g, 4); count > 0; count--)
        emit_declaration(g);
    g->function_variable_count = g->variable_count;
    while (g->statements_left > 0)
        emit_statement(g, 4);
    close_labels(g, g->is_uniform);
    quoin_text_add(g->out, "ulong h = digest(&s) * 3 + digest(&t) + *p;\n"
                           "for (int i = 0; i < 4; i++) h = h * 33 + row[i];\n");
    for (int i = 0; i < g->variable_count; i++) {
        int lanes = g->variables[i].type.lanes;
        for (int lane = 0; lane < lanes; lane++)
            quoin_text_format(g->out, "h = h * 33 + v%d%.*s%.*d;\n", i, lanes > 1 ? 2 : 0, ".s",
                              lanes > 1, lane);
    }
}

void generate_case(uint64_t seed, random_case *out) {
    *out = (random_case){0};
    generator g = {.state = seed * 0x2545f4914f6cdd1d,
                   .out = &out->source,
                   .has_gotos = seed >= RANDOM_FIRST_WITH_GOTOS};
    for (size_t i = 0; i < RANDOM_INPUTS; i++)
        out->inputs[i] = (uint32_t)any_bits(&g);
    out->scalar = (uint32_t)next(&g);

    quoin_text_add(g.out, prelude);
    for (int count = below(&g, 3); g.helper_count < count; g.helper_count++) {
        quoin_text_format(g.out,
                          "ulong f%d(global ulong *own, global uint *total, global const uint *in,"
                          " uint u, S *q, uint *p) {\nint id = get_global_id(0);\n",
                          g.helper_count);
        emit_body(&g, 2 + below(&g, 4));
        quoin_text_add(g.out, "return h;\n}\n");
    }
    g.in_kernel = true;
    g.is_uniform = g.has_barriers = below(&g, 3) == 0;
    quoin_text_format(g.out,
                      "kernel void k(global ulong *out, global const uint *in, uint u) {\n"
                      "int id = get_global_id(0);\n"
                      "global ulong *own = out + id * %d;\n"
                      "global uint *total = (global uint *)(out + %d);\n",
                      RANDOM_OUTPUTS_EACH, RANDOM_OUTPUTS - 1);
    /* Some versions of PoCL abort on a local array that nothing uses. */
    if (g.has_barriers)
        quoin_text_format(g.out, "local long shared[%d];\nshared[get_local_id(0)] = 0;\n",
                          RANDOM_GROUP);
    if (g.has_barriers && g.has_gotos)
        quoin_text_add(g.out, exchange);
    emit_body(&g, 6 + below(&g, 16));
    quoin_text_add(g.out, "own[4] += h;\n}\n");
}
