/* Guards and indices draw on the same few recent terms, so that they often bear on each other. */
#include "generate.h"

#include <string.h>

#include "conformance/fixture.h"

enum { MAX_TERMS = 64, MAX_VARIABLES = 16, MAX_TERM_LENGTH = 90 };

typedef struct scope {
    const char *terms[MAX_TERMS], *variables[MAX_VARIABLES];
    size_t term_count, variable_count;
    const char *pointer; /* or NULL */
    bool is_in_loop;
} scope;

typedef struct generator {
    uint64_t seed;
    quoin_arena arena;
    random_kernel *kernel;
    scope scope;
    unsigned name_count, access_count, loop_depth;
    const char *count; /* of the loop around, or NULL */
} generator;

static unsigned below(uint64_t *seed, size_t count) {
    return (unsigned)((next_random(seed) >> 20) % count);
}

#define ONE_IN(g, count) (below(&(g)->seed, count) == 0)
#define PICK(g, ...) pick(g, (const char *[]){__VA_ARGS__, NULL})
#define FORMAT(g, ...) quoin_arena_format(&(g)->arena, __VA_ARGS__)

static const char *pick(generator *g, const char *const *choices) {
    size_t count = 1;
    while (choices[count])
        count++;
    return choices[below(&g->seed, count)];
}

static const char *remember(generator *g, const char *term) {
    if (g->scope.term_count < MAX_TERMS && strlen(term) < MAX_TERM_LENGTH)
        g->scope.terms[g->scope.term_count++] = term;
    return term;
}

static const char *recent_term(generator *g) {
    size_t count = g->scope.term_count, reach = ONE_IN(g, 4) ? count : QUOIN_MIN(count, 3);
    return g->scope.terms[count - 1 - below(&g->seed, reach)];
}

static const char *integer_type(generator *g) {
    if (ONE_IN(g, 8))
        return PICK(g, "char", "uchar", "short", "ushort");
    return PICK(g, "int", "int", "int", "int", "uint", "uint", "size_t", "long");
}

/* ---- Expressions ----
 *
 * In a pattern, each of these letters after a $ stands for something random:
 *   t a recent term    e a new expression    c a small constant    u a uniform value
 *   b a condition      r a relation          T a type           s a scalar argument
 * $1 to $3 repeat what the first three of them gave, and $v is the name that the caller gave. */

static const char *expression(generator *g, int depth);
static const char *condition(generator *g, int depth);

static const char *fill(generator *g, char letter, int depth);

static const char *expand(generator *g, const char *pattern, const char *name, int depth) {
    quoin_text text = {.arena = &g->arena};
    const char *given[3] = {"", "", ""};
    size_t count = 0;
    for (const char *at = pattern; *at; at++) {
        if (*at != '$') {
            quoin_text_append(&text, at, 1);
            continue;
        }
        char letter = *++at;
        bool is_new = letter != 'v' && (letter < '1' || letter > '3');
        const char *part = is_new          ? fill(g, letter, depth)
                           : letter == 'v' ? name
                                           : given[letter - '1'];
        if (is_new && count < QUOIN_COUNT(given))
            given[count++] = part;
        quoin_text_add(&text, part);
    }
    return quoin_text_string(&text);
}

static const char *fill(generator *g, char letter, int depth) {
    switch (letter) {
    case 't': return recent_term(g);
    case 'e': return expression(g, depth - 1);
    case 'b': return condition(g, depth - 1);
    case 'c': return PICK(g, "1", "1", "2", "3", "4", "8");
    case 'r': return PICK(g, "<", "<", "<", "<=", ">", ">=", "==", "!=");
    case 'T': return integer_type(g);
    case 's': return PICK(g, "n", "n", "m", "m", "u", "q");
    default:
        return expand(g,
                      PICK(g, "n", "n", "n", "m", "m", "u", "q", "$c", "(n - 1)", "(m + $c)",
                           "(n * m)", "(n / 2)", "(int)get_global_size(0)",
                           "(int)get_num_groups(0)"),
                      NULL, 0);
    }
}

static const char *expression(generator *g, int depth) {
    if (depth <= 0 || ONE_IN(g, 4))
        return recent_term(g);
    const char *pattern =
        ONE_IN(g, 3)
            ? PICK(g, "($e / $u)", "($e % $u)", "($t - $1 / $u * $2)", "($t - $1 % $u)",
                   "($e >> $c)", "($e & ($u - 1))", "($e & 3)", "($e & ~3)", "(2 * $t - ($1 & $u))",
                   "($e ^ $t)", "($e | $u)", "($e * $t)", "($b ? $e : $e)", "min(($T)$e, ($1)$u)",
                   "max(($T)$e, ($1)0)", "clamp((int)$e, 0, (int)$u)", "(($T)$e)", "($e << $u)",
                   "($t < 0 ? 0 : $1)", "($t == 0 ? $u : $1 - 1)", "($t / $t)", "((uchar)$e)",
                   "data[$t & 7]", "steps[$t & 3]", "packed[$t & 1].step",
                   "((uchar)shifts[$t & 3] / 16)", "shifts[$t & 3]", "((ulong)$e / (ulong)$u)",
                   "((long)$e % $u)", "(1 << ($t & 3))", "min((uint)$t + 1, (uint)$u)",
                   "($t + $s - $s)", "abs((int)$e)", "(~$e)", "mul_hi((uint)$e, (uint)$s)",
                   "sub_sat((uint)$t, (uint)$s)", "((uint)$e >> $s)", "($t - ($1 & $s))",
                   "(($t - $s) % $s)", "($s / $t)", "root($t, $u)",
                   "max((int)($t + $s), 0) / 536870912")
            : PICK(g, "($e + $c)", "($e - $c)", "($e + $t)", "($e + $t)", "($e - $t)", "($e * $c)",
                   "($e * $u + $t)", "($t * $u + $e)", "($u - $e)", "($e + $u)", "($e - $u)",
                   "($e << 1)");
    return remember(g, expand(g, pattern, NULL, depth));
}

static const char *condition(generator *g, int depth) {
    const char *pattern =
        depth > 0 && ONE_IN(g, 3)
            ? PICK(g, "($b && $b)", "($b && $b)", "($b || $b)", "!$b", "($b && data[1] > 0 && $b)",
                   "($b || data[2] > 0)")
            : PICK(g, "($e $r $u)", "($e < $u)", "($e >= 0 && $1 < $u)", "($e $r $t)", "($e $r $t)",
                   "((uint)$e < (uint)$u)", "($e > 0)", "($u $r $e)", "($u $r $u)",
                   "((size_t)$e $r (size_t)$t)", "((q + $t) $r (q + $1 - $t))",
                   "((q + $t + $t) $r (q + $1))", "($t / $u $r $u)", "($t * $s $r $s)",
                   "(($s + $t) $r ($1 + $2 + $t))");
    return expand(g, pattern, NULL, depth + 1);
}

/* ---- Statements ---- */

static void line(generator *g, const char *pattern, const char *name) {
    quoin_text_format(&g->kernel->source, "%s\n", expand(g, pattern, name, 3));
}

static const char *new_name(generator *g) {
    return FORMAT(g, "v%u", g->name_count++);
}

/* Most arrays get one access, so that most claims are about one. */
static void access(generator *g) {
    const char *array = FORMAT(g, "a%u", g->access_count++ % READ_ARRAYS);
    if (g->scope.pointer && ONE_IN(g, 2))
        line(g, PICK(g, "h = h * 31 + *$v;", "h = h * 31 + $v[$t];"), g->scope.pointer);
    else if (g->kernel->uses_local && ONE_IN(g, 3))
        line(g, "atomic_add(&near[$e], 1);", NULL);
    else if (ONE_IN(g, 4))
        line(
            g,
            PICK(
                g, "atomic_add(&counts[$e], 1);", "h = h * 31 + own[$e];",
                "h = h * 31 + table[$e];", "h = h * 31 + vload2(0, $v + $e).y;",
                "h = h * 31 + ((global const uint4 *)$v)[$e].w + ((global const uint4 *)$v)[$1].x;",
                "{ uint2 w = *(global const uint2 *)($v + $e); h = h * 31 + w.x + w.y; }",
                "h = h * 31 + ((global const uchar *)$v)[$e];", "h = h * 31 + $v[a0[$t]];",
                "h = h * 31 + ($v + $t)[$t];", "h = h * 31 + ($v + $s)[data[$t & 7]];",
                "{ uint2 w = *(global const uint2 *)($v + data[$t & 7] * 2); h = h * 31 + w.x + "
                "w.y; }"),
            array);
    else
        line(g, PICK(g, "h = h * 31 + $v[$e];", "h = h * 31 + $v[$t];"), array);
}

static void statements(generator *g, int depth, unsigned count);

static void body(generator *g, scope outer, int depth, const char *end, const char *name) {
    statements(g, depth - 1, below(&g->seed, 3));
    access(g);
    if (ONE_IN(g, 2))
        statements(g, 0, 1);
    g->scope = outer;
    line(g, end, name);
}

/* clang-format off */
static const char *const loop_headers[] = {
    "for ($T $v = 0; $v < $u; $v++) {",
    "for (int $v = 0; $v < $u; $v += $c) {",
    "for ($T $v = $t; $v < $u; $v += $u) {",
    "for ($T $v = $t; $v <= $u; $v += $c) {",
    "for ($T $v = $t; $v < $2 + $u; $v++) {",
    "for ($T $v = $s; $v < $s; $v += $c) {",
    "for ($T $v = $s; $v <= $s; $v += $c) {",
    "for ($T $v = 0; $v < $t; $v++) {",
    "for ($T $v = $u; $v > 0; $v -= $c) {",
    "for ($T $v = $s; $v >= $s; $v -= $c) {",
    "for ($T $v = $e; $v > $u; $v -= $c) {",
    "for ($T $v = $u; $v-- > 0;) {",
    "for ($T $v = $t; $v != $u; $v += $c) {",
    "for ($T $v = $s; $v != $s; $v--) {",
    "for (int $v = -$u; $v <= $1; $v++) {",
    "for (int $v = 0; $v * $c + $t < $u; $v++) {",
    "for ($T $v = $u; $v > 0; $v >>= 1) {",
    "for ($T $v = 1; $v < $u; $v *= 2) {",
    "for (int $v = 0; $v < $u && data[$v & 7] != 1; $v++) {",
    "for (int $v = 0; $v < min(data[$v & 7], n); $v++) {",
    "for (int $v = 0; $v < min($v + ($v & 3) + 1, $u); $v++) {",
    "for (int $v = 0; $v != (data[$v & 7] & 3); $v++) {",
    "for ($T $v = 0; $v != $u + ($v > 1); $v++) {",
    "for ($T $v = $t; $v > $s; $v += $s) {",
    "for ($T $v = $s; ($T)$v $r ($T)$s; $v += $c) {",
    "for ($T $v = 0, w$v = $u; $v < w$v; $v++, w$v--) {",
    /* The launch cannot count these. */
    "for ($T $v = data[$t & 7]; $v < data[$2 + 1 & 7]; $v++) {",
    "for ($T $v = data[0]; $v < data[1]; $v += $c) {",
    "for ($T $v = data[0]; $v <= data[$t & 7]; $v += $c) {",
    "for ($T $v = data[2]; $v < $s; $v += $s) {",
    "for (int $v = data[3]; $v < data[4]; $v += n - m) {",
    NULL};
/* clang-format on */

/* Some loops count their trips, or go on with an outer loop's count. They use it inside and after.
 */
static void loop(generator *g, int depth) {
    const char *name = new_name(g), *outer_count = g->count, *count = outer_count;
    if (!count || ONE_IN(g, 4)) {
        count = ONE_IN(g, 2) ? new_name(g) : NULL;
        if (count)
            line(g, "$T $v = 0;", count);
    }
    g->count = count;
    scope outer = g->scope;
    bool tests_last = ONE_IN(g, 8);
    line(g, tests_last ? "{ $T $v = $s; do {" : pick(g, loop_headers), name);
    remember(g, name);
    if (count)
        line(g, FORMAT(g, "h = h * 31 + a%u[$v++];", g->access_count++ % READ_ARRAYS),
             remember(g, count));
    else if (ONE_IN(g, 2))
        line(g,
             FORMAT(g, "h = h * 31 + a%u[%s];", g->access_count++ % READ_ARRAYS,
                    PICK(g, "$v", "$v - $s", "$v * $s + $s", "(uint)($v - $s)", "$v * q", "$v + q",
                         "$v * $s", "$v + $s", "$v + $s - $s", "(uint)($v + $s) + q",
                         "$v * $s + $s + q", "data[$v & 7]", "data[$v & 7] + q")),
             name);
    g->scope.is_in_loop = true;
    g->loop_depth++;
    if (ONE_IN(g, 3))
        g->scope = outer;
    else
        body(g, outer, depth, "", NULL);
    bool jumps = ONE_IN(g, 8);
    if (jumps)
        line(g, "if ($b) goto past_$v;", name);
    line(g, tests_last ? "} while (($v += $c) $r $s); }" : "}", name);
    if (jumps) {
        access(g);
        line(g, "past_$v:;", name);
    }
    g->loop_depth--;
    g->count = outer_count;
    if (count)
        remember(g, count);
}

static void branch(generator *g, int depth) {
    scope outer = g->scope;
    bool has_else = ONE_IN(g, 3), is_switch = ONE_IN(g, 12);
    line(g, is_switch ? "switch ($t) { case 0: case 2: {" : "if ($b) {", NULL);
    scope tested = g->scope;
    if (has_else || is_switch)
        body(g, tested, depth, is_switch ? "} break; default: {" : "} else {", NULL);
    body(g, outer, depth, is_switch ? "} }" : "}", NULL);
}

static void assignment(generator *g) {
    scope *s = &g->scope;
    if (s->pointer && ONE_IN(g, 2)) {
        line(g, PICK(g, "$v++;", "$v += $u;", "$v -= $c;"), s->pointer);
    } else if (s->variable_count && (s->variable_count == MAX_VARIABLES || !ONE_IN(g, 3))) {
        const char *name = s->variables[below(&g->seed, s->variable_count)];
        line(g,
             PICK(g, "$v += $u;", "$v++;", "$v -= $c;", "$v = $e;", "if ($b) $v = $t;",
                  "if ($v < $u) $v++;", "$v = ($v + 1) % $u;", "if ($v >= $u) $v = 0; else $v++;",
                  "$v /= 2;", "do { if ($b) { $v = $t; break; } $v += $c; } while (0);"),
             name);
        remember(g, name);
    } else if (ONE_IN(g, 4)) {
        const char *name = new_name(g);
        line(g, FORMAT(g, "global const uint *$v = a%u + $t;", g->access_count++ % READ_ARRAYS),
             name);
        s->pointer = name;
    } else {
        const char *name = new_name(g);
        line(g, PICK(g, "$T $v = $e;", "$T $v = 0;", "$T $v = $u;"), name);
        s->variables[s->variable_count++] = remember(g, name);
    }
}

static void statements(generator *g, int depth, unsigned count) {
    for (unsigned i = 0; i < count; i++) {
        unsigned kind = below(&g->seed, depth > 0 ? 10 : 4);
        if (kind < 3)
            assignment(g);
        else if (kind == 3)
            line(g,
                 g->scope.is_in_loop ? PICK(g, "if ($b) continue;", "if ($b) break;")
                                     : "if (!$b) return;",
                 NULL);
        else if (kind < 7 && g->loop_depth < 2)
            loop(g, depth);
        else
            branch(g, depth);
    }
}

static const char prologue[] =
    "constant uint table[12] = {3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8};\n"
    "constant int steps[4] = {2, -3, 1, 5};\n"
    "constant char shifts[4] = {1, -2, 4, 3};\n"
    "constant struct __attribute__((packed)) { char pad; short step; } packed[2] = {{0, 7}, {0, "
    "-1}};\n"
    "int root(int i, int n) { int k = 0; again: if (k >= n || k > 20) return n - 1;\n"
    "    if (k * k > i) return k; k++; goto again; }\n"
    "void leap(int *k, int n) { *k += 9; while (n--) if (n == 2) return; *k -= 9; }\n"
    "kernel void k(global uint *out, global const int *data, global const uint *a0,\n"
    "    global const uint *a1, global const uint *a2, global const uint *a3,\n"
    "    global uint *counts, local uint *near, int n, int m, uint u, long q) {\n"
    "uint h = 1, own[6] = {2, 7, 1, 8, 2, u};\n";

static const char epilogue[] =
    "out[(get_global_id(1) - get_global_offset(1)) * get_global_size(0) +\n"
    "    get_global_id(0) - get_global_offset(0)] = h;\n}\n";

random_kernel kernel_with_body(const char *body) {
    random_kernel kernel = {.group_size = {1, 1}};
    quoin_text_format(&kernel.source, "%s%s\n%s", prologue, body, epilogue);
    return kernel;
}

random_kernel generate_kernel(uint64_t seed) {
    random_kernel kernel = {0};
    generator g = {.seed = seed * UINT64_C(0x9e3779b97f4a7c15) | 1, .kernel = &kernel};
    kernel.uses_local = ONE_IN(&g, 5);
    kernel.has_origin = ONE_IN(&g, 6);
    kernel.contains = ONE_IN(&g, 4);
    kernel.group_size[0] = (uint32_t[]){1, 3, 4, 16}[below(&g.seed, 4)];
    kernel.group_size[1] = 1 + ONE_IN(&g, 3);

    quoin_text_add(&kernel.source, prologue);
    static const char *const ids[] = {"get_group_id(0)", "get_local_id(0)", "get_global_id(1)",
                                      "get_global_id(0)"};
    for (size_t i = ONE_IN(&g, 3) ? 0 : 2; i < QUOIN_COUNT(ids); i++) {
        const char *name = new_name(&g);
        line(&g, FORMAT(&g, "$T $v = %s;", ids[i]), name);
        remember(&g, name);
    }
    statements(&g, 3, 1 + below(&g.seed, 4));
    access(&g);
    quoin_text_add(&kernel.source, epilogue);
    quoin_arena_release(&g.arena);
    return kernel;
}

/* ---- Launches ---- */

/* The numbers of a launch mostly gather around one edge, so that loops between them are short. */
static int64_t random_edge(uint64_t *seed) {
    static const int64_t edges[] = {INT32_MAX, INT32_MAX, INT32_MIN + 4, INT32_MIN + 4,
                                    0,         0,         1 << 16,       1 << 30};
    return edges[below(seed, QUOIN_COUNT(edges))];
}

static int64_t random_number(uint64_t *seed, bool wraps, int64_t edge) {
    if (wraps && below(seed, 3))
        return (below(seed, 6) ? edge : random_edge(seed)) + (int)below(seed, 8) - 6;
    return below(seed, 8) ? below(seed, 10) : below(seed, 40);
}

random_launch generate_launch(const random_kernel *kernel, uint64_t seed, bool wraps) {
    seed = seed * UINT64_C(0xd1342543de82ef95) | 1;
    random_launch launch = {0};
    int64_t edge = random_edge(&seed);
    for (size_t axis = 0; axis < 2; axis++) {
        uint32_t size = kernel->group_size[axis];
        launch.items[axis] = size * (1 + below(&seed, axis || size > 8 ? 1 + (size == 1) : 3));
        if (!kernel->uses_local)
            launch.items[axis] -= below(&seed, size);
        launch.origin[axis] = kernel->has_origin ? 1 + below(&seed, 3) : 0;
    }
    for (size_t i = 0; i < SCALARS - 1; i++)
        launch.scalars[i] = (int32_t)random_number(&seed, wraps, edge);
    launch.scalars[SCALARS - 1] = random_number(&seed, wraps, edge);
    if (wraps && !below(&seed, 3))
        launch.scalars[SCALARS - 1] =
            (int64_t)((UINT64_C(1) << (int[]){32, 62, 63, 63}[below(&seed, 4)]) + below(&seed, 5) -
                      3);
    for (size_t i = 0; i < DATA_WORDS; i++)
        launch.data[i] = (int32_t)random_number(&seed, wraps, edge);
    for (size_t i = 0; i < LOCAL_ARRAY; i++)
        launch.shifts[i] = below(&seed, 8) ? 0 : 4 << below(&seed, 2);
    return launch;
}
