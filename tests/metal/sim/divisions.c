/* divisions.c: refuses the integer divisions that Apple's compiler is reported to get wrong.
 *
 * In any source, the two reported shapes are compile errors: (x / 65536) % 6, also with a shift or
 * another modulus that is no power of two, and 4294967294 % d. They are found through parentheses,
 * casts and a function's variables, but not through macros or calls.
 *
 * Apple's compiler can also reach those shapes by inlining and unrolling. So in text that Quoin
 * emitted, every integer division is a violation unless it is unsigned, and each operand is a sum
 * with the zero from the argument block.
 */
#include <ctype.h>

#include "base/abi.h"
#include "tokens.h"

#define INTEGERS "int uint long ulong size_t unsigned"

/* The tokens of an expression. Token 0 is empty, so {0, 0} matches nothing. */
typedef struct span {
    size_t first, last;
} span;

static span only(size_t token) {
    return (span){token, token};
}

static bool is_same(const sim_token *a, const sim_token *b) {
    return a->size == b->size && memcmp(a->text, b->text, a->size) == 0;
}

static bool is_number(const sim_token *token) {
    return token->size && isdigit((unsigned char)token->text[0]);
}

/* Whether the expression has exactly these tokens, which single spaces separate. _ is any one. */
static bool matches(const sim_token *at, span s, const char *pattern) {
    size_t i = s.first;
    for (; i && i <= s.last && *pattern; i++) {
        sim_token word = {.text = pattern, .size = strcspn(pattern, " ")};
        if (*pattern != '_' && !is_same(&word, &at[i]))
            return false;
        pattern += word.size + (pattern[word.size] == ' ');
    }
    return i > s.last && !*pattern;
}

/* ---- Reading expressions ---- */

/* Of a closing bracket, the opening one; otherwise the token itself. */
static size_t opener(const sim_token *at, size_t token) {
    if (sim_token_is(&at[token], ") ]"))
        for (size_t i = token - 1; i; i--)
            if (at[i].partner == token)
                return i;
    return token;
}

static span left_operand(const sim_token *at, size_t sign) {
    size_t i = sign - 1;
    while ((at[i].is_word && !sim_token_is(&at[i], "return")) || is_number(&at[i]) ||
           sim_token_is(&at[i], ") ] . * / %"))
        i = opener(at, i) - 1;
    return (span){i + 1, sign - 1};
}

/* What was last assigned to a variable in its function, unless the variable is volatile. */
static span definition(const sim_token *at, size_t use) {
    if (!at[use].is_word)
        return only(0);
    size_t i = use;
    while (at[i].in_function && !sim_token_is(&at[i], ";"))
        i--;
    for (; at[i].in_function; i--) {
        if (!is_same(&at[i], &at[use]) || sim_token_is(&at[i - 1], "."))
            continue;
        if (sim_token_is(&at[i + 2], "=") && sim_token_is(&at[i + 1], "+ - * / % & | ^"))
            break;
        if (!sim_token_is(&at[i + 1], "=") || sim_token_is(&at[i + 2], "="))
            continue;
        size_t end = i + 2;
        while (at[end].size && !sim_token_is(&at[end], "; , )"))
            end = at[end].partner + 1;
        return sim_token_is(&at[i - 2], "volatile") ? only(0) : (span){i + 2, end - 1};
    }
    return only(0);
}

/* The expression without its parentheses and casts, and with a variable replaced by its value. */
static span resolve(const sim_token *at, span s) {
    if (s.first == s.last) {
        span value = definition(at, s.first);
        return value.first ? resolve(at, value) : s;
    }
    if (sim_token_is(&at[s.first], "(") && at[s.first].partner == s.last)
        return resolve(at, (span){s.first + 1, s.last - 1});
    if (sim_token_is(&at[s.first], INTEGERS) && at[s.first + 1].partner == s.last)
        return resolve(at, (span){s.first + 1, s.last});
    if (sim_token_is(&at[s.first], "(") && sim_token_is(&at[s.first + 1], INTEGERS) &&
        at[at[s.first].partner + 1].partner == s.last)
        return resolve(at, (span){at[s.first].partner + 1, s.last});
    return s;
}

/* 0 if it is no constant. */
static unsigned long constant(const sim_token *at, span s) {
    s = resolve(at, s);
    return s.first == s.last && is_number(&at[s.first]) ? strtoul(at[s.first].text, NULL, 0) : 0;
}

/* ---- The reported shapes ---- */

/* Whether the expression is x / 65536 or x >> 16. */
static bool is_high_half(const sim_token *at, span s) {
    s = resolve(at, s);
    if (s.last < s.first + 2)
        return false;
    if (sim_token_is(&at[s.last - 1], "/"))
        return constant(at, only(s.last)) == 65536 && left_operand(at, s.last - 1).first == s.first;
    for (size_t i = s.first; i < s.last; i = at[i].partner + 1)
        if (sim_token_is(&at[i], "& | ^ ?"))
            return false;
    return matches(at, (span){s.last - 2, s.last - 1}, "> >") && constant(at, only(s.last)) == 16;
}

static void refuse_reported_shape(sim_token *at, size_t sign) {
    span left = left_operand(at, sign);
    size_t right = sign + 1 + sim_token_is(&at[sign + 1], "=");
    unsigned long dividend = constant(at, left);
    unsigned long modulus = constant(at, (span){right, at[right].partner});
    if (modulus & (modulus - 1) && is_high_half(at, left))
        sim_refuse(&at[sign], "Apple GPUs are reported to get (x / 65536) % 6 wrong");
    if (!modulus && dividend > INT32_MAX && dividend <= UINT32_MAX)
        sim_refuse(&at[sign], "Apple GPUs are reported to get 4294967294 % d wrong");
}

/* ---- What Quoin emits ---- */

static bool is_zero(const sim_tokens *tokens, size_t name);

/* Whether the name is its function's last parameter, and each call passes the zero there. */
static bool receives_zero(const sim_tokens *tokens, size_t name) {
    const sim_token *at = tokens->at;
    size_t close = name;
    while (at[close].in_function)
        close--;
    size_t function = opener(at, close) - 1;
    if (!is_same(&at[close - 1], &at[name]))
        return false;
    for (size_t i = at[close + 1].partner; i < tokens->end; i++)
        if (is_same(&at[i], &at[function]) && !is_zero(tokens, at[i + 1].partner - 1))
            return false;
    return true;
}

/* The zero is the header's count of dimensions, shifted right by 2. */
static bool is_zero(const sim_tokens *tokens, size_t name) {
    const sim_token *at = tokens->at;
    span value = resolve(at, only(name));
    if (value.first == value.last)
        return at[value.first].is_word && receives_zero(tokens, value.first);
    if (!matches(at, value, "_ > > 2u"))
        return false;
    span load = resolve(at, only(value.first));
    bool reads_block = false, reads_dimensions = false;
    for (size_t i = load.first; i <= load.last; i++) {
        reads_block |= sim_token_is(&at[i], "q_arguments");
        reads_dimensions |= constant(at, only(i)) == offsetof(quoin_abi_header, dimensions);
    }
    return reads_block && reads_dimensions;
}

static bool is_hidden(const sim_tokens *tokens, size_t name) {
    span sum = definition(tokens->at, name);
    return matches(tokens->at, sum, "_ + _") && is_zero(tokens, sum.last);
}

/* Each operation is a statement of its own, whose type says what kind of division it is. */
static void require_hidden_operands(const sim_tokens *tokens, size_t sign) {
    const sim_token *at = tokens->at;
    size_t first = sign;
    while (first > 1 && !sim_token_is(&at[first - 1], "; { } ( ["))
        first = opener(at, first - 1);
    if (sim_token_is(&at[first], "float half") && sim_token_is(&at[first + 2], "="))
        return;
    const char *line = at[sign].text;
    while (line > tokens->text && line[-1] != '\n')
        line--;
    SIM_REQUIRE(sim_token_is(&at[first], "uint ulong") &&
                    matches(at, (span){first, sign + 2}, "_ _ = _ _ _ ;") &&
                    is_hidden(tokens, sign - 1) && is_hidden(tokens, sign + 1),
                "Quoin emitted a division that is signed, or whose operands are not hidden: %.*s",
                (int)strcspn(line, "\n"), line);
}

void sim_check_divisions(sim_tokens *tokens) {
    sim_token *at = tokens->at;
    bool is_emitted = false;
    for (size_t i = 1; i < tokens->end; i++)
        is_emitted |= matches(at, (span){i, i + 1}, "void " QUOIN_ABI_ENTRY);
    for (size_t i = 1; i < tokens->end; i++) {
        if (is_emitted && sim_token_is(&at[i], "/ %"))
            require_hidden_operands(tokens, i);
        else if (sim_token_is(&at[i], "%"))
            refuse_reported_shape(at, i);
    }
}
