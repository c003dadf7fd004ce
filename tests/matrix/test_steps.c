/* A panel holds what was last fetched into it, whatever the order of fetches and products.
 *
 * An emitter may reason about straight code in ways that it cannot about a loop, so scripts run
 * both ways: from a table, a different one in each group, and written out in the source. */
#include "variants.h"

enum { FETCH_LEFT, FETCH_RIGHT, MULTIPLY, MATMUL, BARRIER, RETURN };
enum { LENGTH = 24, K = 400 };

/* A fetch has a panel and a row, MULTIPLY two panels, and MATMUL a first row and a depth. */
typedef struct step {
    int32_t action, x, y;
} step;

typedef struct script {
    step steps[LENGTH];
} script;

static const script fetched_twice = {{{FETCH_LEFT, 0, 0},
                                      {FETCH_RIGHT, 0, 16},
                                      {FETCH_RIGHT, 0, 32},
                                      {MULTIPLY, 0, 0},
                                      {FETCH_LEFT, 0, 48},
                                      {FETCH_LEFT, 0, K},
                                      {FETCH_LEFT, 0, 64},
                                      {MULTIPLY, 0, 0},
                                      {MULTIPLY, 0, 0},
                                      {FETCH_RIGHT, 0, 1},
                                      {FETCH_RIGHT, 0, 80},
                                      {MULTIPLY, 0, 0},
                                      {RETURN, 0, 0}}};

/* The next group may get the same local memory while these copies are still on their way. */
static const script never_used = {{{FETCH_LEFT, 0, 0},
                                   {FETCH_LEFT, 1, 16},
                                   {FETCH_RIGHT, 1, 32},
                                   {MULTIPLY, 0, 1},
                                   {FETCH_RIGHT, 0, 48},
                                   {FETCH_RIGHT, 1, 64},
                                   {FETCH_LEFT, 0, 80},
                                   {RETURN, 0, 0}}};

static const script only_fetched = {{{FETCH_LEFT, 1, 0}, {FETCH_RIGHT, 0, 0}, {RETURN, 0, 0}}};

/* It multiplies only panels that it has fetched, and may end early. */
static script random_script(uint64_t seed) {
    static const int32_t actions[] = {FETCH_LEFT,  FETCH_LEFT, FETCH_RIGHT, FETCH_RIGHT,
                                      FETCH_RIGHT, MULTIPLY,   MULTIPLY,    MULTIPLY,
                                      MULTIPLY,    MULTIPLY,   MATMUL,      BARRIER};
    script made = {0};
    bool is_fetched[2][2] = {{false}};
    size_t length = LENGTH - 1 - next_random(&seed) % 8;
    for (size_t i = 0; i < length;) {
        int32_t action = actions[next_random(&seed) % QUOIN_COUNT(actions)];
        int32_t x = (int32_t)(next_random(&seed) % 2), y = (int32_t)(next_random(&seed) % 2);
        /* Some rows are outside, and some make the kernel fetch from an odd column. */
        int32_t row = (int32_t)(next_random(&seed) % (K / 16 + 4)) * 16 - 32 + y;
        if (action == FETCH_LEFT || action == FETCH_RIGHT) {
            is_fetched[action][x] = true;
            made.steps[i++] = (step){action, x, row};
        } else if (action == MATMUL) {
            made.steps[i++] = (step){action, row, (int32_t)(next_random(&seed) % 150)};
        } else if (action == BARRIER || (is_fetched[FETCH_LEFT][x] && is_fetched[FETCH_RIGHT][y])) {
            made.steps[i++] = (step){action, x, y};
        }
    }
    made.steps[length].action = RETURN;
    return made;
}

static const char *text_of_script(fixture *t, const script *s) {
    static const char *const names[] = {"FETCH_LEFT", "FETCH_RIGHT", "MULTIPLY",
                                        "MATMUL",     "BARRIER",     "RETURN"};
    const char *text = "";
    for (const step *at = s->steps;; at++) {
        text = text_of(t, "%sSTEP(%s,%d,%d)", text, names[at->action], at->x, at->y);
        if (at->action == RETURN)
            return text;
    }
}

static matrix model_script(fixture *t, const variant *v, const script *s, tensor *a, tensor *b) {
    matrix sum = model_zeros(t, v->rows, v->columns), lefts[2] = {{0}}, rights[2] = {{0}};
    for (const step *at = s->steps; at->action != RETURN; at++) {
        int32_t x = at->x, y = at->y;
        if (at->action == FETCH_LEFT)
            lefts[x] =
                model_fetch(t, (window){a, .row = y, .is_transposed = true}, v->rows, v->depth);
        else if (at->action == FETCH_RIGHT)
            rights[x] =
                model_fetch(t, (window){b, .row = y, .column = y % 16 == 1}, v->depth, v->columns);
        else if (at->action == MULTIPLY)
            model_multiply_add(sum, lefts[x], rights[y]);
        else if (at->action == MATMUL)
            model_matmul(t, sum, (window){a, .row = x, .is_transposed = true},
                         (window){b, .row = x}, (size_t)y);
    }
    return sum;
}

/* The groups take the scripts in turn. */
static void check_scripts(fixture *t, const variant *v, const script *scripts, size_t count,
                          placement where) {
    size_t groups = QUOIN_MAX(count, many_groups(t));
    tensor *a = given_input(t, v->type, where, (extents){K, .columns = v->rows}, 4);
    tensor *b = given_input(t, v->type, where, (extents){K, .columns = v->columns}, 3);
    tensor *c = given_output(t, FLOAT, ALIGNED, (extents){v->rows, v->columns, groups, 0});
    script *table = given_memory(t, groups * sizeof *table);
    const char **names = given_memory(t, groups * sizeof *names);
    c->layer_names = names;
    upload(t, c);
    for (size_t i = 0; i < count; i++) {
        matrix sum = model_script(t, v, &scripts[i], a, b);
        const char *name = text_of_script(t, &scripts[i]);
        for (size_t group = i; group < groups; group += count) {
            table[group] = scripts[i];
            names[group] = name;
            model_store((window){c, .layer = (int64_t)group}, sum);
        }
    }
    quoin_launch(
        t->stream, given_variant(t, v, "steps.cl", "steps"),
        &(quoin_launch_desc){QUOIN_GROUPS(groups),
                             QUOIN_ARGS(c->view, upload(t, a), upload(t, b),
                                        given_buffer(t, table, groups * sizeof *table), LENGTH)});
    check_tensor(t, c, placement_name(where));
}

static void from_a_table(fixture *t, const variant *v) {
    script scripts[40] = {fetched_twice, never_used, only_fetched};
    size_t count = is_thorough() ? QUOIN_COUNT(scripts) : 8;
    for (size_t i = 3; i < count; i++)
        scripts[i] = random_script(i);
    check_scripts(t, v, scripts, count, ALIGNED);
    if (is_thorough())
        check_scripts(t, v, scripts, count, UNALIGNED);
}

static void written_out(fixture *t, const variant *v) {
    script own = v->data ? *(const script *)v->data : random_script(100 + v->items + v->path);
    variant built = *v;
    built.options = text_of(t, "-DSCRIPT=%s", text_of_script(t, &own));
    check_scripts(t, &built, &own, 1, ALIGNED);
}

static void list(void) {
    for (lowering path = BEST; path < LOWERINGS; path++) {
        add_variant((variant){VARIANT(from_a_table), HALF, 128, 64, 64, 16, .path = path,
                              .sample = ON_ALL});
        add_variant((variant){VARIANT(written_out), BFLOAT, 128, 64, 64, 16, .path = path});
    }
    add_variant(
        (variant){VARIANT(from_a_table), BFLOAT, 256, 128, 128, 64, .only = ON_CPU | ON_CUDA});
    add_variant((variant){VARIANT(from_a_table), FLOAT, 64, 64, 64, 16, .path = BEST});
    add_variant((variant){VARIANT(written_out), HALF, 256, 128, 64, 16, .path = BEST});
    add_variant(
        (variant){"fetched_twice", written_out, HALF, 256, 128, 64, 32, .data = &fetched_twice});
    add_variant((variant){"never_used", written_out, HALF, 256, 128, 64, 32, .data = &never_used});
    add_variant(
        (variant){"only_fetched", written_out, HALF, 128, 64, 64, 32, .data = &only_fetched});
}

int main(int argc, char **argv) {
    return run_variants(argc, argv, list);
}
