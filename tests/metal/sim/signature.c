/* signature.c: a kernel's attributes and threadgroup variables.
 *
 * The kernel becomes a plain function. After it come the symbols that library.c lists, so that
 * the compiler evaluates every index and size.
 */
#include <ctype.h>

#include "tokens.h"

typedef struct kernel {
    sim_token *at;
    const sim_token *name;
    char *call, *table; /* the entry's arguments, and the rows of sim_argument */
    unsigned count, unnumbered[2];
    int id_lanes;
} kernel;

static bool opens_attribute(const sim_token *token) {
    return sim_token_is(token, "[") && sim_token_is(token + 1, "[");
}

/* Appends the text of tokens [first, end) on one line, with pointers in place of references. */
static void add_text(char **text, const sim_token *at, size_t first, size_t end) {
    for (size_t i = first; i < end; i++) {
        bool touches = at[i - 1].text + at[i - 1].size == at[i].text;
        sim_add(text, "%s%.*s", touches ? "" : " ", (int)at[i].size,
                sim_token_is(&at[i], "&") ? "*" : at[i].text);
    }
}

static void remove_tokens(sim_token *at, size_t first, size_t last) {
    for (size_t i = first; i <= last; i++)
        at[i].removed = true;
}

/* ---- Parameters ---- */

static void add_id(kernel *k, size_t type, const char *id, bool may_be_vector) {
    sim_token *token = &k->at[type];
    int lanes = isdigit((unsigned char)token->text[token->size - 1])
                    ? token->text[token->size - 1] - '0'
                    : 1;
    if (!sim_token_is(token, may_be_vector ? "uint uint2 uint3 ushort ushort2 ushort3 uint32_t"
                                           : "uint ushort uint32_t"))
        sim_refuse(token, "this type is not valid for its attribute");
    if (may_be_vector && k->id_lanes && k->id_lanes != lanes)
        sim_refuse(token, "position and size attributes must all have one vector width");
    if (may_be_vector)
        k->id_lanes = lanes;
    sim_add(&k->call, "%.*s(", (int)token->size, token->text);
    for (int i = 0; i < lanes && i < 3; i++)
        sim_add(&k->call, "%slaunch->%s[%d]", i ? ", " : "", id, i);
    sim_add(&k->call, ")");
}

/* The type is tokens [first, name). `index` is the attribute's parenthesis, or 0. */
static void add_memory(kernel *k, size_t first, size_t name, size_t index, unsigned kind) {
    sim_token *at = k->at;
    bool is_reference = false, is_constant = false, fits = false, is_indirect = false;
    for (size_t i = first; i < name; i++) {
        is_reference |= sim_token_is(&at[i], "&");
        is_indirect |= sim_token_is(&at[i], "& *");
        is_constant |= sim_token_is(&at[i], "constant");
        fits |= sim_token_is(&at[i], kind == SIM_BUFFER ? "device constant" : "threadgroup");
    }
    if (!fits || !is_indirect || k->count == SIM_MAX_ARGUMENTS)
        sim_refuse(&at[name], "a kernel's parameter needs an attribute that suits its type");
    char *type = NULL, *number = NULL;
    add_text(&type, at, first, name);
    if (index)
        add_text(&number, at, index, at[index].partner + 1);
    else
        sim_add(&number, "%u", k->unnumbered[kind]);
    k->unnumbered[kind]++;
    sim_add(&k->call, "%s(%s)launch->arguments[%u]", is_reference ? "*" : "", type, k->count++);
    sim_add(&k->table, "{%u, sim_slot<%s>::index, SIM_POINTEE(%s), %d}, ", kind, number, type,
            is_constant);
    free(type);
    free(number);
}

static void add_parameter(kernel *k, size_t first, size_t end) {
    static const struct {
        const char *name;
        bool may_be_vector;
    } ids[] = {
#define X(name, vector) {#name, vector},
        SIM_IDS(X)
#undef X
    };
    sim_token *at = k->at;
    size_t open = first;
    while (open < end && !opens_attribute(&at[open]))
        open++;
    size_t name = open - 1;
    const sim_token *attribute = &at[open + 2];
    if (k->call)
        sim_add(&k->call, ", ");
    if (open < first + 2) {
        sim_refuse(&at[first], "the simulator needs a type, a name and then the attribute");
        return;
    }
    if (open == end) {
        bool is_local = sim_token_is(&at[first], "threadgroup");
        add_memory(k, first, name, 0, is_local ? SIM_THREADGROUP : SIM_BUFFER);
        return;
    }
    remove_tokens(at, open, at[open].partner);
    if (sim_token_is(attribute, "buffer threadgroup")) {
        add_memory(k, first, name, open + 3,
                   sim_token_is(attribute, "buffer") ? SIM_BUFFER : SIM_THREADGROUP);
        return;
    }
    for (size_t i = 0; i < QUOIN_COUNT(ids); i++) {
        if (sim_token_is(attribute, ids[i].name)) {
            add_id(k, name - 1, ids[i].name, ids[i].may_be_vector);
            return;
        }
    }
    sim_refuse(&at[name], "this attribute is unknown, or not simulated");
}

/* ---- Threadgroup variables ---- */

/* `threadgroup T a[4], b;` becomes a struct in the group's memory, and references into it. */
static bool rewrite_variable(kernel *k, size_t first, unsigned number) {
    sim_token *at = k->at;
    size_t end = first;
    for (; at[end].size && !sim_token_is(&at[end], ";"); end = at[end].partner + 1)
        if (sim_token_is(&at[end], "* & ="))
            return false;
    sim_add(&at[first].before, "struct sim_group%u { ", number);
    sim_add(&at[end].after, " }; SIM_STATIC(%u, %.*s);", number, (int)k->name->size, k->name->text);
    int angles = 0;
    for (size_t i = first; i < end; i = at[i].partner + 1) {
        at[i].removed = sim_token_is(&at[i], "threadgroup");
        angles += sim_token_is(&at[i], "<") - sim_token_is(&at[i], ">");
        if (at[i].is_word && angles == 0 && sim_token_is(&at[i + 1], "[ , ; __attribute__"))
            sim_add(&at[end].after, " SIM_MEMBER(%u, %.*s);", number, (int)at[i].size, at[i].text);
    }
    return true;
}

static void rewrite_variables(kernel *k, size_t body) {
    sim_token *at = k->at;
    unsigned count = 0;
    for (size_t first = body + 1; first < at[body].partner; first++) {
        if (!sim_token_is(&at[first - 1], "; { }"))
            continue;
        size_t i = first;
        while (sim_token_is(&at[i], "volatile alignas __attribute__"))
            i = sim_token_is(&at[i], "volatile") ? i + 1 : at[i + 1].partner + 1;
        if (sim_token_is(&at[i], "threadgroup") && count < SIM_MAX_STATICS)
            count += rewrite_variable(k, first, count);
    }
}

/* ---- The kernel ---- */

/* Removes the words and attributes before `void`, and gives whether they declare a kernel. */
static bool strip_head(sim_token *at, size_t name, char **limit) {
    size_t first = name;
    while (first > 1 && !sim_token_is(&at[first - 1], "; { }"))
        first--;
    bool is_kernel = false;
    for (size_t i = first; i < name; i++)
        is_kernel |= sim_token_is(&at[i], "kernel");
    for (size_t i = first; is_kernel && i < name; i++) {
        if (opens_attribute(&at[i]))
            remove_tokens(at, i, at[i].partner);
        if (sim_token_is(&at[i], "kernel"))
            at[i].removed = true;
        if (sim_token_is(&at[i], "max_total_threads_per_threadgroup"))
            add_text(limit, at, i + 1, at[i + 1].partner + 1);
    }
    return is_kernel;
}

void sim_rewrite_kernel(sim_tokens *tokens, size_t name) {
    sim_token *at = tokens->at;
    char *limit = NULL;
    if (!strip_head(at, name, &limit))
        return;
    if (!sim_token_is(&at[name - 1], "void"))
        sim_refuse(&at[name], "a kernel must return void");

    kernel k = {.at = at, .name = &at[name]};
    size_t close = at[name + 1].partner;
    int angles = 0;
    for (size_t first = name + 2, i = first; i <= close && first < close; i = at[i].partner + 1) {
        angles += sim_token_is(&at[i], "<") - sim_token_is(&at[i], ">");
        if (i == close || (angles == 0 && sim_token_is(&at[i], ","))) {
            add_parameter(&k, first, i);
            first = i + 1;
        }
    }
    rewrite_variables(&k, close + 1);
    sim_add(&at[at[close + 1].partner].after, " SIM_KERNEL(%.*s, %s, (%s), %s{SIM_END})",
            (int)k.name->size, k.name->text, limit ? limit : "0", k.call ? k.call : "",
            k.table ? k.table : "");
    free(limit);
    free(k.call);
    free(k.table);
}
