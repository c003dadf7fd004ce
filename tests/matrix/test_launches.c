/* Products under the runtime. On CUDA a launch carries tensor maps, which hold addresses and
 * shapes, and a group may follow another in the same local memory. */
#include "variants.h"

enum { SIDE = 64, CHAIN = 12 /* launches, enough for a CUDA graph */ };

static quoin_kernel *given_product(fixture *t, const variant *v) {
    if (usable_local_bytes(t) < 24 << 10) {
        print_message("skipped: with its stage, the kernel needs 24 KiB of local memory\n");
        skip();
    }
    return given_variant(t, v, "launches.cl", "product");
}

static tensor *given_stack(fixture *t, const variant *v, placement where, size_t layers) {
    return given_input(t, v->type, where, (extents){v->rows, SIDE, layers, 0}, 7);
}

/* Moves and negates columns, so that any number of products stays exact. */
static tensor *given_shuffle(fixture *t, const variant *v, size_t shift) {
    tensor *b = given_input(t, v->type, ALIGNED, (extents){SIDE, .columns = SIDE}, 0);
    for (size_t k = 0; k < SIDE; k++)
        *element_at(b, 0, k, (k * 5 + shift) % SIDE) = (k + shift) % 3 ? 1 : -1;
    upload(t, b);
    return b;
}

static void model_product(fixture *t, tensor *c, tensor *a, tensor *b) {
    for (size_t layer = 0; layer < a->layers; layer++) {
        matrix sum = model_zeros(t, c->rows, SIDE);
        model_matmul(t, sum, (window){a, .layer = (int64_t)layer}, (window){.of = b}, SIDE);
        for (size_t to = layer; to < c->layers; to += a->layers)
            model_store((window){c, .layer = (int64_t)to}, sum);
    }
}

static void launch(fixture *t, quoin_kernel *kernel, quoin_buffer *c, quoin_buffer *a,
                   quoin_buffer *b) {
    quoin_launch(t->stream, kernel,
                 &(quoin_launch_desc){QUOIN_GROUPS(quoin_buffer_layout(c).shape[0]),
                                      QUOIN_ARGS(c, a, b, 0)});
}

static void check_one_product(fixture *t, const variant *v, const char *description) {
    tensor *a = given_stack(t, v, ALIGNED, 2), *b = given_shuffle(t, v, 1);
    tensor *c = given_output(t, v->type, ALIGNED, (extents){v->rows, SIDE, 2, 0});
    launch(t, given_product(t, v), upload(t, c), upload(t, a), b->view);
    model_product(t, c, a, b);
    check_tensor(t, c, description);
}

/* ---- Chains ---- */

/* Each launch reads what the last one wrote, and overwrites what that one read. */
typedef struct chain {
    tensor *stacks[2], *shuffles[CHAIN];
} chain;

static chain given_chain(fixture *t, const variant *v, placement where, size_t layers,
                         size_t shift) {
    chain made;
    for (size_t i = 0; i < 2; i++)
        upload(t, made.stacks[i] = given_stack(t, v, where, layers));
    for (size_t i = 0; i < CHAIN; i++)
        made.shuffles[i] = given_shuffle(t, v, shift + i);
    return made;
}

static void when_chain_runs(fixture *t, quoin_kernel *kernel, const chain *c) {
    for (size_t i = 0; i < CHAIN; i++)
        launch(t, kernel, c->stacks[1 - i % 2]->view, c->stacks[i % 2]->view, c->shuffles[i]->view);
    quoin_stream_flush(t->stream);
}

static void check_chain(fixture *t, const chain *c, const char *description) {
    for (size_t i = 0; i < CHAIN; i++)
        model_product(t, c->stacks[1 - i % 2], c->stacks[i % 2], c->shuffles[i]);
    check_tensor(t, c->stacks[0], text_of(t, "%s, the last result", description));
    check_tensor(t, c->stacks[1], text_of(t, "%s, the one before", description));
}

static void chains_are_replayed_on_other_buffers(fixture *t, const variant *v) {
    static const placement places[] = {ALIGNED, DENSE, INTERLEAVED, ALIGNED, UNALIGNED, DENSE};
    size_t count = is_thorough() ? QUOIN_COUNT(places) : 3;
    quoin_kernel *kernel = given_product(t, v);
    chain chains[QUOIN_COUNT(places)];
    for (size_t i = 0; i < count; i++)
        chains[i] = given_chain(t, v, places[i], i < 3 ? 2 : 9, 7 * i);
    /* None waits for the one before it. */
    for (size_t i = 0; i < count; i++)
        when_chain_runs(t, kernel, &chains[i]);
    for (size_t i = 0; i < count; i++)
        check_chain(t, &chains[i], text_of(t, "chain %zu, %s", i, placement_name(places[i])));
}

static void operands_are_relocated_between_launches(fixture *t, const variant *v) {
    quoin_kernel *kernel = given_product(t, v);
    quoin_buffer *gaps[4];
    for (size_t i = 0; i < QUOIN_COUNT(gaps); i++)
        gaps[i] = quoin_buffer_create(t->stream, &(quoin_buffer_desc){.size = 48 << 10});
    chain c = given_chain(t, v, ALIGNED, 2, 0);
    when_chain_runs(t, kernel, &c);
    check_chain(t, &c, "before");

    size_t before = quoin_memory_report(t->device).relocated_bytes;
    for (size_t i = 0; i < QUOIN_COUNT(gaps); i++)
        quoin_buffer_release(gaps[i]);
    expect_success(quoin_memory_cleanup(t->device));
    size_t moved = quoin_memory_report(t->device).relocated_bytes - before;
    assert_true(moved >= 2 * quoin_buffer_size(c.stacks[0]->buffer));

    when_chain_runs(t, kernel, &c);
    check_chain(t, &c, "after");
}

/* ---- Grids ---- */

static void an_indirect_launch_has_more_groups_than_run_at_once(fixture *t, const variant *v) {
    bool is_cuda = strcmp(quoin_device_describe(t->device)->backend, "cuda") == 0;
    const uint32_t counts[] = {(uint32_t)many_groups(t), is_cuda ? 20 : 3, 1};
    tensor *a = given_stack(t, v, ALIGNED, 7), *b = given_shuffle(t, v, 2);
    tensor *c = given_output(t, v->type, DENSE, (extents){v->rows, 8, counts[0] * counts[1], 0});
    quoin_launch(t->stream, given_product(t, v),
                 &(quoin_launch_desc){.indirect = given_buffer(t, counts, sizeof counts),
                                      QUOIN_ARGS(upload(t, c), upload(t, a), b->view, 0)});
    model_product(t, c, a, b);
    check_tensor(t, c, "a layer for each group");
}

/* CUDA slices a grid of over 65,535 groups along y, and Metal the first launch of its kind. */
static void a_launch_is_sliced(fixture *t, const variant *v) {
    bool is_cuda = strcmp(quoin_device_describe(t->device)->backend, "cuda") == 0;
    size_t groups = many_groups(t) + 20, first = is_cuda ? 65535 - groups / 2 : 0;
    tensor *a = given_stack(t, v, ALIGNED, 7), *b = given_shuffle(t, v, 3);
    tensor *c = given_output(t, v->type, ALIGNED, (extents){v->rows, 8, groups, 0});
    const quoin_launch_desc desc = {QUOIN_GROUPS(1, first + groups),
                                    QUOIN_ARGS(upload(t, c), upload(t, a), b->view, first)};
    expect_success(quoin_stream_sync(t->stream));
    uint64_t before = quoin_device_stats(t->device).batches;

    quoin_launch(t->stream, given_product(t, v), &desc);

    expect_success(quoin_stream_sync(t->stream));
    assert_true(quoin_device_stats(t->device).batches - before > 1);
    model_product(t, c, a, b);
    check_tensor(t, c, "a layer for each group");
}

/* ---- Arguments ---- */

static quoin_buffer *given_tensor(fixture *t, quoin_buffer *buffer, quoin_layout layout) {
    quoin_buffer *made = keep_buffer(t, quoin_buffer_tensor(buffer, &layout));
    expect_success(quoin_buffer_check(made));
    return made;
}

static quoin_buffer *given_layer(fixture *t, const tensor *of, size_t layer) {
    quoin_layout layout = of->layout;
    size_t offset = (of->start + layer * layout.strides[0]) * layout.element_size;
    layout.shape[0] = 1;
    quoin_buffer *rest =
        quoin_buffer_view(of->buffer, offset, quoin_buffer_size(of->buffer) - offset);
    return given_tensor(t, keep_buffer(t, rest), layout);
}

static void an_output_lies_between_the_rows_of_an_input(fixture *t, const variant *v) {
    tensor *both = given_stack(t, v, INTERLEAVED, 2), *b = given_shuffle(t, v, 4);
    upload(t, both);
    launch(t, given_product(t, v), given_layer(t, both, 1), given_layer(t, both, 0), b->view);
    matrix sum = model_zeros(t, v->rows, SIDE);
    model_matmul(t, sum, (window){.of = both}, (window){.of = b}, SIDE);
    model_store((window){both, .layer = 1}, sum);
    check_tensor(t, both, "the input is layer 0, and the output layer 1");
}

/* Only the tensor's own elements are ever touched. */
static void elements_lie_further_apart_than_32_bits_can_count(fixture *t, const variant *v) {
    const size_t far = (size_t)1 << 32, size = element_bytes(v->type);
    const size_t bytes = (far + far / 64) * size, packed = 2 * v->rows * SIDE * size;
    if (bytes > quoin_device_describe(t->device)->max_buffer_bytes) {
        print_message("skipped: the device has no buffers of %zu bytes\n", bytes);
        skip();
    }
    quoin_buffer *memory =
        keep_buffer(t, quoin_buffer_create(t->stream, &(quoin_buffer_desc){.size = bytes}));
    const quoin_layout layouts[] = {
        {size, 3, {2, v->rows, SIDE}, .strides = {far + 8, SIDE, 1}},
        {size, 3, {2, v->rows, SIDE}, .strides = {SIDE, (far / (v->rows - 1) / 8 + 1) * 8, 1}}};
    quoin_kernel *kernel = given_product(t, v);
    for (size_t i = 0; i < QUOIN_COUNT(layouts); i++) {
        quoin_buffer *spread = given_tensor(t, memory, layouts[i]);
        tensor *a = given_stack(t, v, ALIGNED, 2), *c = given_stack(t, v, ALIGNED, 2);
        tensor *b = given_shuffle(t, v, i);
        quoin_copy(t->stream, spread, 0, upload(t, a), 0, packed);
        launch(t, kernel, upload(t, c), spread, b->view);
        model_product(t, c, a, b);
        check_tensor(t, c, i ? "from distant rows" : "from distant layers");

        launch(t, kernel, spread, c->view, b->view);
        quoin_copy(t->stream, a->view, 0, spread, 0, packed);
        model_product(t, a, c, b);
        check_tensor(t, a, i ? "to distant rows" : "to distant layers");
    }
}

static void an_empty_tensor_reads_as_zeros(fixture *t, const variant *v) {
    quoin_kernel *kernel = given_product(t, v);
    tensor *b = given_shuffle(t, v, 5);
    for (size_t axis = 0; axis < 3; axis++) {
        quoin_layout layout = {element_bytes(v->type), 3, .shape = {1, SIDE, SIDE}};
        layout.shape[axis] = 0;
        tensor *c = given_output(t, v->type, ALIGNED, (extents){v->rows, SIDE, 1, 0});
        launch(t, kernel, upload(t, c), given_tensor(t, given_buffer(t, NULL, 0), layout), b->view);
        model_store((window){.of = c}, model_zeros(t, v->rows, SIDE));
        check_tensor(t, c, text_of(t, "axis %zu is empty", axis));
    }
}

static void what_is_no_stack_of_matrices_is_refused(fixture *t, const variant *v) {
    size_t size = element_bytes(v->type);
    quoin_buffer *memory = given_buffer(t, NULL, 4096);
    const struct {
        quoin_layout layout;
        quoin_code code;
        const char *words;
    } cases[] = {
        {{size, 1, .shape = {64}}, QUOIN_INVALID_ARGUMENT, "the tensor has 1 axis"},
        {{size, 2, {(size_t)1 << 31, 8}, .strides = {0, 1}}, QUOIN_RESOURCE_LIMIT, "have a limit"},
        {{size, 4, {1 << 16, 1 << 16, 2, 8}, .strides = {0, 0, 8, 1}},
         QUOIN_RESOURCE_LIMIT,
         "have a limit"},
        {{size, 5, {2, 2, 2, 2, 8}, .strides = {200, 64, 24, 8, 1}},
         QUOIN_INVALID_ARGUMENT,
         "must merge"},
    };
    quoin_kernel *kernel = given_product(t, v);
    for (size_t i = 0; i < QUOIN_COUNT(cases); i++) {
        tensor *a = given_stack(t, v, ALIGNED, 1), *c = given_stack(t, v, ALIGNED, 1);
        launch(t, kernel, upload(t, c), upload(t, a), given_tensor(t, memory, cases[i].layout));
        const char *message = expect_failure(t, quoin_buffer_wait(c->view), cases[i].code);
        assert_contains(message, cases[i].words);
        assert_contains(message, "'b'");
    }
}

static void the_error_names_what_came_in_place_of_a_tensor(fixture *t, const variant *v) {
    quoin_buffer *memory = given_buffer(t, NULL, 4096);
    const struct {
        quoin_arg arg;
        const char *words;
    } cases[] = {{quoin_null(), "was given a null pointer"},
                 {quoin_arg_buffer(memory), "was given a plain buffer"},
                 {quoin_range(memory, 0, 1024), "was given a range of a buffer"}};
    quoin_kernel *kernel = given_product(t, v);
    for (size_t i = 0; i < QUOIN_COUNT(cases); i++) {
        quoin_buffer *a = upload(t, given_stack(t, v, ALIGNED, 1));
        quoin_buffer *c = upload(t, given_stack(t, v, ALIGNED, 1));
        quoin_launch(t->stream, kernel,
                     &(quoin_launch_desc){QUOIN_GROUPS(1), QUOIN_ARGS(c, a, cases[i].arg, 0)});
        assert_contains(expect_failure(t, quoin_buffer_wait(c), QUOIN_INVALID_ARGUMENT),
                        cases[i].words);
    }
}

/* ---- The cache, and cancelling ---- */

static void a_second_device_takes_the_kernel_from_disk(fixture *t, const variant *v) {
    const char *folder = getenv("QUOIN_CACHE_DIR");
    if (folder && !*folder) {
        print_message("skipped: QUOIN_CACHE_DIR turns the cache off\n");
        skip();
    }
    check_one_product(t, v, "on the first device");

    /* The new stream keeps its device open, until the fixture releases it. */
    const quoin_device_desc desc = {.name = quoin_device_describe(t->device)->name};
    quoin_stream *first = t->stream;
    expect_success(quoin_device_open(&desc, &t->device));
    expect_success(quoin_stream_create(t->device, NULL, &t->stream));
    QUOIN_RELEASE(first, t->device);

    check_one_product(t, v, "on the second device");
    assert_int_equal(quoin_device_stats(t->device).compilations, 0);
    assert_true(quoin_device_stats(t->device).cache_hits > 0);
}

static void cancelled_products_end(fixture *t, const variant *v) {
    static const struct {
        const char *name;
        uint64_t trips[3];
        size_t depth;
    } cases[] = {{"a loop of panels", {0, UINT64_MAX, 1}, SIDE},
                 {"a loop of quoin_matmul", {0, 1, UINT64_MAX}, 5 * SIDE},
                 {"one work-item's loop before the products", {UINT64_MAX, 3, 1}, SIDE},
                 {"very deep products", {0, 0, UINT64_MAX}, 1 << 29}};
    quoin_kernel *kernel = given_variant(t, v, "launches.cl", "endless");
    size_t size = element_bytes(v->type);
    quoin_buffer *zeros = given_buffer(t, NULL, v->rows * 5 * SIDE * size);
    for (size_t i = 0; i < QUOIN_COUNT(cases); i++) {
        /* Unchecked, a work-item may neither go on from a broken loop nor leave the others waiting.
         */
        if (v->is_unchecked && cases[i].trips[0])
            continue;
        size_t depth = cases[i].depth, step = depth <= 5 * SIDE;
        quoin_buffer *a = given_tensor(
            t, zeros, (quoin_layout){size, 2, {v->rows, depth}, .strides = {5 * SIDE, step}});
        quoin_buffer *b = given_tensor(
            t, zeros, (quoin_layout){size, 2, {depth, SIDE}, .strides = {step * SIDE, 1}});
        tensor *c = given_output(t, FLOAT, ALIGNED, (extents){v->rows, SIDE, 3, 0});
        const uint64_t *trips = cases[i].trips;
        quoin_launch(
            t->stream, kernel,
            &(quoin_launch_desc){QUOIN_GROUPS(c->layers),
                                 QUOIN_ARGS(upload(t, c), a, b, trips[0], trips[1], trips[2])});
        /* It gives the kernel time to start. The outcome is the same if it has not. */
        expect_failure(t, quoin_stream_sync_for(t->stream, 50000000), QUOIN_TIMED_OUT);

        quoin_stream_cancel(t->stream);

        quoin_error *error = quoin_stream_sync(t->stream);
        if (quoin_error_code(error) == QUOIN_CANCELLED)
            quoin_error_release(error);
        else
            report_error(cases[i].name, error);
        check_one_product(t, v, text_of(t, "after cancelling %s", cases[i].name));
    }
}

static void list(void) {
    const variant cases[] = {
        {VARIANT(chains_are_replayed_on_other_buffers), .sample = ON_ALL},
        {VARIANT(operands_are_relocated_between_launches), .sample = ON_ALL},
        {VARIANT(an_indirect_launch_has_more_groups_than_run_at_once), .sample = ON_ALL},
        {VARIANT(a_launch_is_sliced), .sample = ON_ALL, .only = ON_GPUS},
        {VARIANT(an_output_lies_between_the_rows_of_an_input), .sample = ON_CPU},
        {VARIANT(elements_lie_further_apart_than_32_bits_can_count), .sample = 0},
        {VARIANT(an_empty_tensor_reads_as_zeros), .sample = ON_ALL},
        {VARIANT(what_is_no_stack_of_matrices_is_refused), .sample = ON_ALL},
        {VARIANT(the_error_names_what_came_in_place_of_a_tensor), .sample = ON_ALL},
        {VARIANT(a_second_device_takes_the_kernel_from_disk), .sample = ON_ALL},
        {VARIANT(cancelled_products_end), .sample = ON_ALL},
    };
    for (size_t i = 0; i < QUOIN_COUNT(cases); i++) {
        variant v = cases[i];
        v.items = 128;
        v.rows = v.columns = SIDE;
        add_variant(v);
        if (v.run != cancelled_products_end &&
            v.run != an_indirect_launch_has_more_groups_than_run_at_once)
            continue;
        /* Each lowering keeps its own state between groups, and looks for a cancellation itself. */
        v.sample = 0;
        for (v.path = NO_MAPS; v.path < LOWERINGS; v.path++)
            add_variant(v);
        add_variant((variant){v.title, v.run, HALF, 128, SIDE, SIDE, .is_unchecked = true});
        add_variant((variant){v.title, v.run, BFLOAT, 256, 128, SIDE, .only = ON_CPU | ON_CUDA});
    }
}

int main(int argc, char **argv) {
    return run_variants(argc, argv, list);
}
