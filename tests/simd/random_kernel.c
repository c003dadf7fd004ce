#include "random_kernel.h"

#include "base/text.h"
#include "conformance/fixture.h"

enum {
    VARIABLES = 4,
    PRIVATE_WORDS = 6,
    MAX_LOOPS = 3,
    MAX_GROUP = 128,
    MAX_ITEMS = 8 * MAX_GROUP
};

/* $a, $b and $c are the operands, and $k is the constant. */
/* clang-format off */
#define EXPRESSIONS(X) \
    X(CONSTANT, "$ku", k) \
    X(PARAMETER, "n", kernel.n) \
    X(GROUP, "(uint)get_group_id(0)", group_id[0]) \
    X(COUNTER, "i$k", self->counters[k]) \
    X(LOCAL_X, "(uint)get_local_id(0)", lane % kernel.group[0]) \
    X(LOCAL_Y, "(uint)get_local_id(1)", lane / kernel.group[0]) \
    X(GLOBAL_X, "(uint)get_global_id(0)", self->item % kernel.items[0]) \
    X(ITEM, "item", self->item) \
    X(VARIABLE, "v$k", self->variables[k]) \
    X(ADD, "($a + $b)", a + b) \
    X(SUBTRACT, "($a - $b)", a - b) \
    X(SCALE, "($a * $ku)", a * k) \
    X(LOW_BITS, "($a & 31u)", a & 31) \
    X(HIGH_BITS, "($a >> 5)", a >> 5) \
    X(LESS, "(uint)((int)$a < (int)$b)", (int32_t)a < (int32_t)b) \
    X(AT_MOST, "(uint)($a <= $b)", a <= b) \
    X(UNEQUAL, "(uint)($a != $b)", a != b) \
    X(LONG_LESS, "(uint)((long)(int)$a + 5 < (long)$b)", (int32_t)a + 5ll < (int64_t)b) \
    X(BOTH, "(uint)($a && $b)", a && b) \
    X(CHOOSE, "($a ? $b : $c)", a ? b : c) \
    X(LOAD, "in[(int)$a]", input((int32_t)a, 4)) \
    X(LOAD_MOVED, "(in + (n - 40l))[(int)$a]", input((int32_t)a + (kernel.n - 40ll), 4)) \
    X(LOAD_BEFORE, "(in - 3)[$a]", input(a - 3ll, 4)) \
    X(LOAD_FAR, "in[(long)(int)$a + (int)$b]", input((int64_t)(int32_t)a + (int32_t)b, 4)) \
    X(LOAD_BYTE, "(uint)((global const uchar *)in)[$a]", input(a, 1)) \
    X(LOAD_SHORT, "(uint)((global const ushort *)in)[(int)$a]", input((int32_t)a, 2)) \
    X(LOAD_LONG, "(uint)(((global const ulong *)in)[$a] >> 32)", input(2ll * a + 1, 4)) \
    X(LOAD_VECTOR, "fold(((global const uint4 *)in)[$a])", input(4ll * a, 4) - input(4ll * a + 3, 4)) \
    X(LOAD_PRIVATE, "own[$a % 6u]", self->own[a % PRIVATE_WORDS]) \
    X(MULTIPLY, "($a * $b)", a * b) \
    X(EXCLUSIVE, "($a ^ $b)", a ^ b) \
    X(SHIFT, "(uint)((int)$a >> $b)", (uint32_t)((int32_t)a >> (b & 31))) \
    X(DIVIDE, "($a / ($b | 1u))", a / (b | 1)) \
    X(REMAINDER, "(uint)((int)$a % (int)($b >> 1 | 1u))", (uint32_t)((int32_t)a % (int32_t)(b >> 1 | 1))) \
    X(CLAMP, "(uint)clamp((int)$a, 0, 99)", (int32_t)a < 0 ? 0 : a > 99 ? 99 : a) \
    X(HIGH_PRODUCT, "(uint)mul_hi((int)$a, (int)$b)", (uint32_t)((int64_t)(int32_t)a * (int32_t)b >> 32)) \
    X(LONG_PRODUCT, "(uint)((ulong)$a * $b / ($c | 1ul))", (uint32_t)((uint64_t)a * b / (c | 1))) \
    X(COUNT_BITS, "(clz($a) + popcount($b))", (a ? __builtin_clz(a) : 32) + __builtin_popcount(b)) \
    X(ROUND, "(uint)((float)$a * 0.5f)", (uint32_t)((float)a * 0.5f))

/* $x and $y are the bodies. Those from EXCHANGE on read other work-items' values. */
#define STATEMENTS(X) \
    X(ASSIGN, "v$k = $a;") \
    X(STORE_PRIVATE, "own[$a % 6u] = $b;") \
    X(STORE, "out[4 * count + item] += $a;") \
    X(STORE_BACKWARDS, "((global ushort *)out)[12 * count - 1 - item] = $a;") \
    X(STORE_VECTOR, "((global uint2 *)out)[3 * count + item] = (uint2)($a, $b);") \
    X(STORE_SCATTERED, "out[8 * count + 2 * item + ($a & 1u)] = $b;") \
    X(TOTAL, "atomic_add(&totals[$a & 7u], $b);") \
    X(IF, "if ($a) {\n$x} else {\n$y}") \
    X(FOR, "for (uint i$k = 0; i$k < ($a & 3u); i$k++) {\n$x}") \
    X(BREAK, "if ($a) break;") \
    X(CONTINUE, "if ($a) continue;") \
    X(RETURN, "if ($a) return;") \
    X(EXCHANGE, "shared[lane] = $a; barrier(CLK_LOCAL_MEM_FENCE);\n" \
                "v$k = shared[$b % size]; barrier(CLK_LOCAL_MEM_FENCE);") \
    X(REDUCE, "v$k = sub_group_reduce_add($a);") \
    X(SCAN, "v$k = sub_group_scan_inclusive_max($a);") \
    X(BALLOT, "v$k = sub_group_ballot($a != 0).x;")
/* clang-format on */

#define NAME(name, ...) name,
typedef enum form { EXPRESSIONS(NAME) STATEMENTS(NAME) } form;
#define EXPRESSION_TEXT(name, text, value) text,
#define STATEMENT_TEXT(name, text) text,
static const char *const texts[] = {EXPRESSIONS(EXPRESSION_TEXT) STATEMENTS(STATEMENT_TEXT)};

typedef struct node {
    form form;
    uint32_t constant;
    const struct node *operands[3], *bodies[2], *next;
} node;

typedef enum progress { RUNNING, BROKE, CONTINUED, RETURNED } progress;

typedef struct work_item {
    uint32_t item, variables[VARIABLES], counters[MAX_LOOPS], own[PRIVATE_WORDS];
    progress progress;
} work_item;

static random_kernel kernel;
static quoin_arena arena;
static uint64_t state;
static bool has_barriers, has_sub_groups;

static work_item work_items[MAX_GROUP];
static uint32_t group_id[2], group_items, shared[MAX_GROUP];

/* ---- Making ---- */

static uint32_t below(uint32_t limit) {
    return (uint32_t)(next_random(&state) >> 20) % limit;
}

static form between(form first, form last) {
    return (form)(first + below(last - first + 1));
}

static uint32_t any_constant(void) {
    static const uint32_t edges[] = {0, 0, 0, 0, 32, 64, 0x80000000u - 20, 0u - 20};
    return edges[below(QUOIN_COUNT(edges))] + (below(2) ? below(5) : below(40));
}

static bool mentions(form f, const char *part) {
    return strstr(texts[f], part) != NULL;
}

/* Leaves come from CONSTANT to last_leaf, so a small one makes the expression uniform. */
static const node *make_expression(uint32_t depth, uint32_t loops, form last_leaf) {
    node *made = QUOIN_NEW(&arena, node);
    made->form =
        depth == 0 ? between(CONSTANT, last_leaf) : between(ADD, below(2) ? LONG_LESS : ROUND);
    if (depth == 0 && last_leaf == VARIABLE && below(3) == 0)
        made->form = VARIABLE;
    if (made->form == COUNTER && !loops)
        made->form = PARAMETER;
    made->constant = made->form == COUNTER    ? below(loops)
                     : made->form == VARIABLE ? below(VARIABLES)
                                              : any_constant();
    for (uint32_t i = 0; i < 3; i++)
        if (mentions(made->form, (char[]){'$', (char)('a' + i), 0}))
            made->operands[i] = make_expression(below(depth), loops, last_leaf);
    return made;
}

static form any_statement(uint32_t depth, uint32_t loops) {
    for (;;) {
        form f = below(2) ? between(ASSIGN, BALLOT) : (form[]){ASSIGN, IF, FOR, EXCHANGE}[below(4)];
        if (!(((f == IF || f == FOR) && depth == MAX_LOOPS) ||
              ((f == BREAK || f == CONTINUE) && !loops) || (f == RETURN && !depth) ||
              (f == EXCHANGE && !has_barriers) || (f > EXCHANGE && !has_sub_groups)))
            return f;
    }
}

static const node *make_statements(uint32_t count, uint32_t depth, uint32_t loops, bool is_calm) {
    if (!count)
        return NULL;
    node *made = QUOIN_NEW(&arena, node);
    form f = made->form = any_statement(depth, loops);
    made->constant = f == FOR ? loops : below(VARIABLES);
    bool is_uniform = f >= IF && f <= RETURN && (is_calm || below(3) == 0);
    for (uint32_t i = 0; i < 2; i++)
        made->operands[i] = make_expression(below(4), loops, is_uniform ? COUNTER : VARIABLE);
    if (f == IF || f == FOR)
        made->bodies[0] = make_statements(1 + below(4), depth + 1, loops + (f == FOR), is_calm);
    if (f == IF)
        made->bodies[1] = make_statements(below(3), depth + 1, loops, is_calm);
    made->next = make_statements(count - 1, depth, loops, is_calm);
    return made;
}

static void print(quoin_text *out, const node *first) {
    for (const node *n = first; n; n = n->next) {
        for (const char *c = texts[n->form]; *c; c++) {
            if (*c != '$')
                quoin_text_append(out, c, 1);
            else if (*++c == 'k')
                quoin_text_format(out, "%u", n->constant);
            else
                print(out, *c >= 'x' ? n->bodies[*c - 'x'] : n->operands[*c - 'a']);
        }
        if (n->form >= ASSIGN)
            quoin_text_add(out, "\n");
    }
}

/* ---- Interpreting ---- */

static uint32_t input(int64_t index, size_t size) {
    uint32_t value = 0;
    if (index >= 0 && (uint64_t)index < sizeof kernel.in / size)
        memcpy(&value, (const char *)kernel.in + (size_t)index * size, size);
    return value;
}

static uint32_t evaluate(const node *n, uint32_t lane) {
    if (!n)
        return 0;
    const work_item *self = &work_items[lane];
    uint32_t a = evaluate(n->operands[0], lane), b = evaluate(n->operands[1], lane);
    uint32_t c = evaluate(n->operands[2], lane), k = n->constant;
    switch (n->form) {
#define CASE(name, text, value) \
    case name: return value;
        EXPRESSIONS(CASE)
    default: return 0;
    }
}

static uint32_t across_sub_group(form f, const bool *active, const uint32_t *values,
                                 uint32_t lane) {
    uint32_t result = 0;
    for (uint32_t other = lane / 32 * 32; other < lane / 32 * 32 + 32; other++) {
        if (active[other] && f == REDUCE)
            result += values[other];
        if (active[other] && f == SCAN && other <= lane && values[other] > result)
            result = values[other];
        if (active[other] && f == BALLOT && values[other])
            result |= 1u << other % 32;
    }
    return result;
}

static void apply(const node *n, const bool *active, const uint32_t *values, uint32_t lane) {
    work_item *self = &work_items[lane];
    size_t count = kernel.out_words / OUT_WORDS_PER_ITEM, item = self->item;
    uint32_t a = values[lane], b = evaluate(n->operands[1], lane);
    switch (n->form) {
    case ASSIGN: self->variables[n->constant] = a; break;
    case STORE_PRIVATE: self->own[a % PRIVATE_WORDS] = b; break;
    case STORE: kernel.out[4 * count + item] += a; break;
    case STORE_BACKWARDS: memcpy((char *)kernel.out + 2 * (12 * count - 1 - item), &a, 2); break;
    case STORE_VECTOR: memcpy(&kernel.out[6 * count + 2 * item], (uint32_t[]){a, b}, 8); break;
    case STORE_SCATTERED: kernel.out[8 * count + 2 * item + (a & 1)] = b; break;
    case TOTAL: kernel.totals[a & 7] += b; break;
    case BREAK: self->progress = a ? BROKE : RUNNING; break;
    case CONTINUE: self->progress = a ? CONTINUED : RUNNING; break;
    case RETURN: self->progress = a ? RETURNED : RUNNING; break;
    case EXCHANGE: self->variables[n->constant] = shared[b % group_items]; break;
    default: self->variables[n->constant] = across_sub_group(n->form, active, values, lane); break;
    }
}

static void run(const node *first, const bool *entering);

static void run_loop(const node *n, bool *active) {
    bool entered[MAX_GROUP];
    memcpy(entered, active, sizeof entered);
    for (uint32_t turn = 0; turn < 3; turn++) {
        for (uint32_t lane = 0; lane < group_items; lane++) {
            work_item *self = &work_items[lane];
            self->counters[n->constant] = turn;
            if (active[lane] && self->progress == CONTINUED)
                self->progress = RUNNING;
            active[lane] &= turn < (evaluate(n->operands[0], lane) & 3);
        }
        run(n->bodies[0], active);
    }
    for (uint32_t lane = 0; lane < group_items; lane++)
        if (entered[lane] && work_items[lane].progress != RETURNED)
            work_items[lane].progress = RUNNING;
}

static void run(const node *first, const bool *entering) {
    for (const node *n = first; n; n = n->next) {
        bool active[MAX_GROUP] = {0}, branches[2][MAX_GROUP] = {0};
        uint32_t values[MAX_GROUP] = {0};
        for (uint32_t lane = 0; lane < group_items; lane++) {
            active[lane] = entering[lane] && work_items[lane].progress == RUNNING;
            values[lane] = evaluate(n->operands[0], lane);
            branches[values[lane] == 0][lane] = active[lane];
            if (active[lane] && n->form == EXCHANGE)
                shared[lane] = values[lane];
        }
        if (n->form == FOR) {
            run_loop(n, active);
        } else if (n->form == IF) {
            run(n->bodies[0], branches[0]);
            run(n->bodies[1], branches[1]);
        } else {
            for (uint32_t lane = 0; lane < group_items; lane++)
                if (active[lane])
                    apply(n, active, values, lane);
        }
    }
}

static void run_group(const node *body) {
    bool exists[MAX_GROUP] = {0};
    for (uint32_t lane = 0; lane < group_items; lane++) {
        uint32_t x = group_id[0] * kernel.group[0] + lane % kernel.group[0];
        uint32_t y = group_id[1] * kernel.group[1] + lane / kernel.group[0];
        exists[lane] = x < kernel.items[0] && y < kernel.items[1];
        work_items[lane] = (work_item){.item = y * kernel.items[0] + x, .variables = {1, x}};
        shared[lane] = 0;
    }
    run(body, exists);
    for (uint32_t lane = 0; lane < group_items; lane++)
        for (uint32_t i = 0; exists[lane] && work_items[lane].progress == RUNNING && i < VARIABLES;
             i++)
            kernel.out[i * (kernel.out_words / OUT_WORDS_PER_ITEM) + work_items[lane].item] =
                work_items[lane].variables[i];
}

static const char *source_of(const node *body) {
    quoin_text out = {.arena = &arena};
    quoin_text_format(&out,
                      "uint fold(uint4 v) { return v.x - v.w; }\n"
                      "kernel void random(global uint *out, global uint *totals, global const uint "
                      "*in, uint n) {\n"
                      "const uint size = %u, count = get_global_size(0) * get_global_size(1);\n"
                      "uint item = get_global_id(1) * get_global_size(0) + get_global_id(0);\n"
                      "uint v0 = 1, v1 = get_global_id(0), v2 = 0, v3 = 0, own[6] = {0};\n",
                      group_items);
    if (has_barriers)
        quoin_text_add(&out, "local uint shared[128];\n"
                             "uint lane = get_local_id(1) * get_local_size(0) + get_local_id(0);\n"
                             "shared[lane] = 0; barrier(CLK_LOCAL_MEM_FENCE);\n");
    print(&out, body);
    for (uint32_t i = 0; i < VARIABLES; i++)
        quoin_text_format(&out, "out[%u * count + item] = v%u;\n", i, i);
    quoin_text_add(&out, "}\n");
    return quoin_text_string(&out);
}

const random_kernel *random_kernel_make(uint64_t seed) {
    static const uint32_t groups[][2] = {{64, 1}, {128, 1}, {32, 2}, {16, 4}, {8, 8},
                                         {50, 1}, {7, 3},   {2, 20}, {1, 5},  {36, 2}};
    static uint32_t out[OUT_WORDS_PER_ITEM * MAX_ITEMS];
    quoin_arena_release(&arena);
    state = seed * 0x9e3779b97f4a7c15u | 1;
    has_barriers = seed % 2 == 0;
    has_sub_groups = seed % 3 == 0;
    kernel = (random_kernel){.n = any_constant(), .out = memset(out, 0, sizeof out)};
    memcpy(kernel.group, groups[below(QUOIN_COUNT(groups))], sizeof kernel.group);
    group_items = kernel.group[0] * kernel.group[1];
    for (uint32_t axis = 0; axis < 2; axis++)
        kernel.items[axis] =
            (4 - 2 * axis) * kernel.group[axis] - (has_barriers ? 0 : below(kernel.group[axis]));
    kernel.out_words = (size_t)OUT_WORDS_PER_ITEM * kernel.items[0] * kernel.items[1];
    for (uint32_t i = 0; i < IN_WORDS; i++)
        kernel.in[i] = below(2) ? below(IN_WORDS) : (uint32_t)next_random(&state);

    const node *body = make_statements(4 + below(4), 0, 0, has_barriers && below(2));
    kernel.source = source_of(body);
    for (group_id[1] = 0; group_id[1] < 2; group_id[1]++)
        for (group_id[0] = 0; group_id[0] < 4; group_id[0]++)
            run_group(body);
    return &kernel;
}
