/* rewrite.c: from MSL to the C++ for OpenCL that clang compiles in its place.
 *
 * Clang checks types and address spaces. This file refuses what clang would accept and Metal would
 * not, and marks the calls and loops around SIMD-group operations so that lanes can reconverge.
 */
#include <ctype.h>

#include "tokens.h"

#define SCALARS "void bool char uchar short ushort int uint long ulong half bfloat float size_t"
#define SPACES "device constant threadgroup thread"

/* ---- What Metal refuses ---- */

static bool is_builtin_type(const sim_token *token) {
    sim_token scalar = *token;
    scalar.size -= token->is_word && isdigit((unsigned char)token->text[token->size - 1]);
    return token->is_word &&
           (sim_token_is(&scalar, SCALARS) || sim_token_is(token, "atomic_int atomic_uint"));
}

static void check_pointer(sim_token *type) {
    const sim_token *after = type + 1, *before = type - 1;
    while (sim_token_is(after, "const volatile"))
        after++;
    while (sim_token_is(before, "const volatile signed unsigned"))
        before--;
    if (sim_token_is(after, "* &") && !sim_token_is(before, SPACES))
        sim_refuse(type, "a pointer or reference needs an address space");
}

static void check_directive(sim_token *token, bool *has_library) {
    bool is_include = memmem(token->text, token->size, "include", 7);
    if (is_include && memmem(token->text, token->size, "<metal_", 7))
        token->removed = *has_library = true;
    if (memmem(token->text, token->size, "METAL fp contract(off)", 22)) {
        token->removed = true;
        sim_add(&token->after, "#pragma clang fp contract(off)");
    }
}

static void check_token(sim_token *token, bool *has_library) {
    if (token->text[0] == '#' && token->size > 1)
        check_directive(token, has_library);
    if (isdigit((unsigned char)token->text[0]) &&
        (memmem(token->text, token->size, "LL", 2) || memmem(token->text, token->size, "ll", 2)))
        sim_refuse(token, "Metal has no long long");
    if (!token->is_word)
        return;
    if (sim_token_is(token, "double goto union new try throw catch virtual register typeid "
                            "dynamic_cast thread_local asm __asm__"))
        sim_refuse(token, "Metal does not support this keyword");
    if (sim_token_is(token, "vertex fragment"))
        sim_refuse(token, "this word is reserved for graphics functions, which are not simulated");
    if (sim_token_is(token, "long") && sim_token_is(token + 1, "long"))
        sim_refuse(token, "Metal has no long long");
    if (sim_token_is(token, "main") && sim_token_is(token + 1, "("))
        sim_refuse(token, "no function may be called main");
    if (sim_token_is(token, "metal") && !*has_library)
        sim_refuse(token, "the namespace metal needs <metal_stdlib>");
    if (is_builtin_type(token))
        check_pointer(token);
}

/* ---- Functions that hold a barrier or a SIMD-group operation ---- */

enum { HAS_BARRIER = 1 << 0, HAS_EXCHANGE = 1 << 1 };

typedef struct function {
    size_t name, body;
    unsigned syncs;
} function;

typedef struct unit {
    sim_tokens tokens;
    function *functions;
    size_t function_count;
} unit;

static void find_functions(unit *u) {
    sim_token *at = u->tokens.at;
    for (size_t i = 1; i < u->tokens.end; i++) {
        size_t body = at[i + 1].partner + 1;
        if (!at[i].is_word || !sim_token_is(&at[i + 1], "(") || !sim_token_is(&at[body], "{") ||
            sim_token_is(&at[i], "if for while switch"))
            continue;
        u->functions = sim_grow(u->functions, u->function_count, sizeof(function));
        u->functions[u->function_count++] = (function){.name = i, .body = body};
        for (i = body; i < at[body].partner; i++)
            at[i].in_function = true;
    }
}

static bool starts_with(const sim_token *token, const char *prefix) {
    return token->size >= strlen(prefix) && memcmp(token->text, prefix, strlen(prefix)) == 0;
}

static unsigned syncs_of(const unit *u, const sim_token *callee) {
    if (!callee->is_word || !sim_token_is(callee + 1, "( <"))
        return 0;
    if (sim_token_is(callee, "threadgroup_barrier"))
        return HAS_BARRIER;
    if ((starts_with(callee, "simd_") && !sim_token_is(callee, "simd_vote")) ||
        sim_token_is(callee, "simdgroup_barrier simdgroup_load simdgroup_store simdgroup_multiply "
                             "simdgroup_multiply_accumulate"))
        return HAS_EXCHANGE;
    unsigned syncs = 0;
    for (const function *f = u->functions; f < u->functions + u->function_count; f++) {
        const sim_token *name = &u->tokens.at[f->name];
        if (name->size == callee->size && memcmp(name->text, callee->text, name->size) == 0)
            syncs |= f->syncs;
    }
    return syncs;
}

static unsigned syncs_between(const unit *u, size_t first, size_t last) {
    unsigned syncs = 0;
    for (size_t i = first; i <= last; i++)
        syncs |= syncs_of(u, &u->tokens.at[i]);
    return syncs;
}

static void find_syncs(unit *u) {
    for (bool changed = true; changed;) {
        changed = false;
        for (function *f = u->functions; f < u->functions + u->function_count; f++) {
            unsigned syncs = syncs_between(u, f->body, u->tokens.at[f->body].partner);
            changed |= syncs != f->syncs;
            f->syncs = syncs;
        }
    }
}

static void mark_call(sim_token *at, size_t name) {
    size_t first = name, open = name + 1;
    while (sim_token_is(&at[first - 1], ":") && sim_token_is(&at[first - 2], ":"))
        first -= at[first - 3].is_word ? 3 : 2;
    while (at[open].size && !sim_token_is(&at[open], "( ;"))
        open++;
    bool is_member = sim_token_is(&at[first - 1], ".") ||
                     (sim_token_is(&at[first - 1], ">") && sim_token_is(&at[first - 2], "-"));
    if (is_member || at[open].partner == open)
        return;
    sim_add(&at[first].before, "(sim_call(%zu), ", name);
    sim_add(&at[at[open].partner].after, ")");
}

static size_t statement_end(const sim_token *at, size_t i) {
    for (; at[i].size; i = at[i].partner + 1)
        if (sim_token_is(&at[i], "; {") && !sim_token_is(&at[at[i].partner + 1], "else"))
            break;
    return at[i].partner;
}

/* `do` needs no case of its own: it is marked at its `while`, whose body seems empty. */
static void mark_loop(unit *u, size_t keyword) {
    sim_token *at = u->tokens.at;
    size_t close = at[keyword + 1].partner, end = statement_end(at, close + 1), first = keyword;
    if (end == close + 1 && sim_token_is(&at[keyword - 1], "}"))
        while (first > 1 && !(sim_token_is(&at[first], "{") && at[first].partner == keyword - 1))
            first--;
    if (!(syncs_between(u, first, end) & HAS_EXCHANGE))
        return;
    if (sim_token_is(&at[keyword], "while")) {
        sim_add(&at[keyword + 1].after, "quoin_sim_converge(%zu), ", end);
        return;
    }
    int semicolons = 0;
    for (size_t i = keyword + 2; i < close; i = at[i].partner + 1)
        if (sim_token_is(&at[i], ";") && ++semicolons == 2)
            sim_add(&at[i].after, "quoin_sim_converge(%zu)%s", end, i + 1 < close ? ", " : "");
}

void sim_rewrite(const sim_source *source, FILE *out) {
    unit u = {.tokens = sim_tokenize(source->text)};
    sim_token *at = u.tokens.at;
    bool has_library = false;
    for (size_t i = 1; i < u.tokens.end; i++)
        check_token(&at[i], &has_library);

    find_functions(&u);
    sim_check_divisions(&u.tokens);
    find_syncs(&u);
    for (size_t i = 1; i < u.tokens.end; i++) {
        if (!at[i].in_function || !at[i].is_word)
            continue;
        if (syncs_of(&u, &at[i]))
            mark_call(at, i);
        else if (sim_token_is(&at[i], "for while") && sim_token_is(&at[i + 1], "("))
            mark_loop(&u, i);
    }
    for (size_t i = 0; i < u.function_count; i++)
        sim_rewrite_kernel(&u.tokens, u.functions[i].name);
    free(u.functions);

    fputs("#line 1 \"program_source\"\n", out);
    sim_tokens_finish(&u.tokens, out);
}
