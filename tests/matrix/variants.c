#include "variants.h"

#include <fnmatch.h>
#include <stdio.h>

enum { MAX_CASES = 512, MAX_DEVICES = 32, TEXT_SIZE = 1024 };

typedef struct listed_case {
    variant v;
    char name[TEXT_SIZE];
} listed_case;

/* cmocka passes nothing to a group's tests. */
static struct {
    const char *pattern;
    unsigned backend;
    size_t shard, shards, seen, count;
    listed_case cases[MAX_CASES];
    const variant *running;
} plan;

bool is_thorough(void) {
    const char *setting = getenv("QUOIN_TEST_THOROUGH");
    return setting && *setting;
}

/* ---- Building ---- */

__attribute__((format(printf, 2, 3))) static void append(char *text, const char *format, ...) {
    size_t length = strlen(text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + length, TEXT_SIZE - length, format, arguments);
    va_end(arguments);
}

static void append_options(char *text, const variant *v) {
    static const char *const paths[] = {"best", "no-maps", "sub-group", "no-layout", "fma"};
    static const char *const flags[] = {"TRANSPOSE_A", "TRANSPOSE_B", "TRANSPOSE_C", "LEFT_SHARE"};
    static const char *const names[] = {"ITEMS", "ROWS", "COLUMNS", "DEPTH"};
    const size_t sizes[] = {v->items, v->rows, v->columns, v->depth};
    append(text, "-DT=%s", element_name(v->type));
    for (size_t i = 0; i < QUOIN_COUNT(sizes); i++)
        if (sizes[i])
            append(text, " -D%s=%zu", names[i], sizes[i]);
    for (size_t i = 0; i < QUOIN_COUNT(flags); i++)
        if (v->flags >> i & 1)
            append(text, " -D%s", flags[i]);
    if (v->options)
        append(text, " %s", v->options);
    if (v->stages)
        append(text, " -quoin-stages=%u", v->stages);
    append(text, "%s -quoin-products=%s", v->allows_tf32 ? " -quoin-tf32" : "", paths[v->path]);
}

const char *options_of(fixture *t, const variant *v) {
    char *text = given_memory(t, TEXT_SIZE);
    append_options(text, v);
    return text;
}

static const char *path_of(fixture *t, const char *file) {
    return text_of(t, "%s/tests/matrix/%s", QUOIN_SOURCE_DIR, file);
}

quoin_kernel *given_variant(fixture *t, const variant *v, const char *file, const char *name) {
    const quoin_program_desc desc = {.path = path_of(t, file),
                                     .options = options_of(t, v),
                                     .bounds =
                                         v->is_unchecked ? QUOIN_BOUNDS_OFF : QUOIN_BOUNDS_REPORT};
    quoin_kernel *kernel = given_kernel_from(t, &desc, name);
    size_t bytes = quoin_kernel_describe(kernel)->local_bytes;
    if (bytes > usable_local_bytes(t)) {
        print_message("skipped: the device lacks %zu bytes of local memory\n", bytes);
        skip();
    }
    return kernel;
}

size_t many_groups(fixture *t) {
    return 2 * (size_t)quoin_device_describe(t->device)->compute_units + 1;
}

/* A kernel's description shows the value, so nothing is compiled for the device. */
size_t given_macro(fixture *t, const variant *v, const char *file, const char *macro) {
    const quoin_program_desc desc = {
        .source = text_of(t,
                          "#include \"%s\"\n"
                          "kernel __attribute__((reqd_work_group_size(%s, 1, 1))) void show() {}\n",
                          path_of(t, file), macro),
        .options = options_of(t, v)};
    return quoin_kernel_describe(given_kernel_from(t, &desc, "show"))->required_group_size[0];
}

/* ---- Choosing and running ---- */

void add_variant(variant v) {
    static const unsigned differs_on[LOWERINGS] = {ON_ALL, ON_CUDA, ON_CUDA, ON_METAL, ON_GPUS};
    bool is_sampled = plan.backend == ON_CUDA ? v.sample : v.sample & plan.backend;
    if (!(differs_on[v.path] & (v.only ? v.only : ON_ALL) & plan.backend) ||
        !(is_sampled || is_thorough() || plan.pattern))
        return;
    assert_true(plan.count < MAX_CASES);
    listed_case *next = &plan.cases[plan.count];
    *next = (listed_case){.v = v};
    append(next->name, "%s%s ", v.title, v.is_unchecked ? " unchecked" : "");
    append_options(next->name, &v);
    if (!plan.pattern || fnmatch(plan.pattern, next->name, 0) == 0)
        plan.count += plan.seen++ % plan.shards == plan.shard - 1;
}

static int begin_case(void **state) {
    plan.running = *state;
    take_mistakes();
    return fixture_begin(state);
}

static void run_case(void **state) {
    plan.running->run(*state, plan.running);
    size_t count = take_mistakes();
    if (count)
        fail_msg("%zu of its results were wrong", count);
}

/* Returns main's status. */
static int run_on(const char *device, void (*list)(void)) {
    static struct CMUnitTest tests[MAX_CASES];
    plan.backend = strncmp(device, "cuda", 4) == 0    ? ON_CUDA
                   : strncmp(device, "metal", 5) == 0 ? ON_METAL
                                                      : ON_CPU;
    plan.count = plan.seen = 0;
    list();
    if (!plan.count) {
        print_message("On %s: skipped: no case was chosen\n", device);
        return EXIT_SKIPPED;
    }
    for (size_t i = 0; i < plan.count; i++)
        tests[i] = (struct CMUnitTest){plan.cases[i].name, run_case, begin_case, fixture_end,
                                       &plan.cases[i].v};
    return fixture_run(0, NULL, tests, plan.count);
}

static bool read_shard(void) {
    const char *text = getenv("QUOIN_TEST_SHARD");
    char *end = NULL;
    plan.shard = strtoul(text && *text ? text : "1/1", &end, 10);
    plan.shards = *end == '/' ? strtoul(end + 1, NULL, 10) : 0;
    return plan.shard && plan.shard <= plan.shards;
}

int run_variants(int argc, char **argv, void (*list)(void)) {
    plan.pattern = argc > 1 ? argv[1] : NULL;
    if (!read_shard()) {
        print_error("QUOIN_TEST_SHARD must be I/N, with I from 1 to N\n");
        return EXIT_FAILURE;
    }
    /* So that a kernel that hangs is named. */
    setenv("QUOIN_WAIT_LIMIT", "120", 0);
    if (!is_thorough())
        fixture_use_one_isa();
    const char *chosen = getenv("QUOIN_DEVICE");
    if (chosen && *chosen)
        return run_on(chosen, list);

    quoin_device_entry entries[MAX_DEVICES];
    size_t listed = quoin_device_list(entries, MAX_DEVICES);
    int status = EXIT_SKIPPED;
    for (size_t i = 0; i < listed && i < MAX_DEVICES; i++) {
        if (!entries[i].present) {
            print_message("On %s: skipped: %s\n", entries[i].name, entries[i].reason);
            continue;
        }
        setenv("QUOIN_DEVICE", entries[i].name, 1);
        int own = run_on(entries[i].name, list);
        if (own != EXIT_SKIPPED && status != EXIT_FAILURE)
            status = own;
    }
    return status;
}
