/* On every device, random kernels give the same bytes and the same errors with proofs as without.
 *
 * Each runs with arrays that just fit, with one that is an element short, and with arguments that
 * make its indices wrap. QUOIN_RANDOM_FIRST and QUOIN_RANDOM_COUNT choose the seeds.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "conformance/fixture.h"
#include "interpret.h"
#include "runtime/program/prover.h"

enum { DEFAULT_COUNT = 8, TRIES = 8, MAX_SHIFT = 8, COUNTS = LOCAL_ARRAY - 1 };

typedef struct outcome {
    uint32_t out[MAX_ITEMS], counts[MAX_ARRAY_BYTES / sizeof(uint32_t)];
    quoin_code code;
    char message[256];
} outcome;

typedef struct trial {
    fixture *fixture;
    random_kernel kernel;
    compiled *model;
    quoin_kernel *proved, *checked;
} trial;

static quoin_kernel *kernel_without_proofs(const trial *t, quoin_program *program) {
    quoin_kernel *kernel = quoin_kernel_create(program, "k");
    quoin_prover *prover;
    expect_success(quoin_kernel_check(kernel));
    expect_success(quoin_kernel_add_prover(kernel, &t->model->manifest.variant, &prover));
    prover->proof = NULL;
    return kernel;
}

static quoin_buffer *create(const trial *t, const void *data, size_t size) {
    return quoin_buffer_create(t->fixture->stream,
                               &(quoin_buffer_desc){.size = size, .data = data, .zeroed = !data});
}

static quoin_buffer *create_array(const trial *t, uint32_t shift) {
    uint32_t words[(MAX_SHIFT + MAX_ARRAY_BYTES) / sizeof(uint32_t)] = {0};
    for (size_t i = shift / 4; i < QUOIN_COUNT(words); i++)
        words[i] = array_word(i - shift / 4);
    return create(t, words, sizeof words);
}

static void run(const trial *t, quoin_kernel *kernel, const random_launch *launch,
                outcome *result) {
    quoin_stream *stream = t->fixture->stream;
    quoin_buffer *buffers[FIRST_ARRAY + LOCAL_ARRAY] = {
        create(t, NULL, sizeof result->out), create(t, launch->data, sizeof launch->data)};
    const int64_t *s = launch->scalars;
    quoin_arg args[FIRST_SCALAR + SCALARS] = {quoin_arg_buffer(buffers[0]),
                                              quoin_arg_buffer(buffers[1]),
                                              [FIRST_ARRAY + LOCAL_ARRAY] =
                                                  quoin_local(launch->sizes[LOCAL_ARRAY]),
                                              quoin_arg_int((int32_t)s[0]),
                                              quoin_arg_int((int32_t)s[1]),
                                              quoin_arg_uint((uint32_t)s[2]),
                                              quoin_arg_long(s[3])};
    for (size_t i = 0; i < LOCAL_ARRAY; i++) {
        buffers[FIRST_ARRAY + i] = create_array(t, launch->shifts[i]);
        args[FIRST_ARRAY + i] =
            quoin_range(buffers[FIRST_ARRAY + i], launch->shifts[i], launch->sizes[i]);
    }
    quoin_launch(
        stream, kernel,
        &(quoin_launch_desc){QUOIN_ITEMS(launch->items[0], launch->items[1]),
                             .group_size = {t->kernel.group_size[0], t->kernel.group_size[1], 1},
                             .origin = {launch->origin[0], launch->origin[1]}, .args = args,
                             .arg_count = QUOIN_COUNT(args)});
    *result = (outcome){0};
    quoin_error *error = quoin_stream_sync(stream);
    result->code = quoin_error_code(error);
    const char *message = quoin_error_message(error);
    snprintf(result->message, sizeof result->message, "%.*s", (int)strcspn(message, "\n"), message);
    quoin_error_release(error);
    if (!result->code) {
        expect_success(quoin_read(stream, buffers[0], 0, result->out, sizeof result->out));
        expect_success(quoin_read(stream, buffers[FIRST_ARRAY + COUNTS], 0, result->counts,
                                  sizeof result->counts));
    }
    for (size_t i = 0; i < QUOIN_COUNT(buffers); i++)
        quoin_buffer_release(buffers[i]);
}

/* Work-items race to report, so a message is right if it tells the first fault of any. */
static bool tells_a_first_fault(const char *message, const random_launch *launch,
                                const run_result *model) {
    for (uint32_t i = 0; i < launch->items[0] * launch->items[1]; i++) {
        const item_result *item = &model->items[i];
        if (!item->line)
            continue;
        char place[32], who[64], what[64];
        snprintf(place, sizeof place, "<source>:%u:", item->line);
        snprintf(who, sizeof who, " work-item (%u, %u) ", launch->origin[0] + i % launch->items[0],
                 launch->origin[1] + i / launch->items[0]);
        if (item->index == INT64_MAX)
            snprintf(what, sizeof what, " %s at an index whose byte offset overflows", item->array);
        else
            snprintf(what, sizeof what, " %s[%lld],", item->array, (long long)item->index);
        if (strstr(message, place) && strstr(message, who) && strstr(message, what))
            return true;
    }
    return false;
}

static void compare(const trial *t, const random_launch *launch, const outcome *with_proofs) {
    static outcome checked;
    const outcome proved = *with_proofs;
    run_result model = interpret(t->model, launch);
    run(t, t->checked, launch, &checked);
    bool fails = model.fault_count && !t->kernel.contains;
    bool agree = proved.code == checked.code &&
                 proved.code == (fails ? QUOIN_OUT_OF_BOUNDS : QUOIN_OK) &&
                 !memcmp(proved.out, checked.out, sizeof proved.out) &&
                 !memcmp(proved.counts, checked.counts, sizeof proved.counts);
    if (fails)
        agree = agree && tells_a_first_fault(proved.message, launch, &model) &&
                tells_a_first_fault(checked.message, launch, &model) &&
                (model.fault_count > 1 || !strcmp(proved.message, checked.message));
    if (!agree)
        fail_msg("%s\nwith proofs: %s\nwithout: %s", t->kernel.source.data, proved.message,
                 checked.message);
}

/* Prefers a launch that ends soon, and without `wraps`, one that is in bounds. */
static random_launch find_launch(const trial *t, uint64_t seed, bool wraps) {
    random_launch launch;
    for (uint64_t i = 0; i < TRIES; i++) {
        launch = generate_launch(&t->kernel, seed * TRIES + i, wraps);
        if (fit_arrays(t->model, &launch) && (wraps || !interpret(t->model, &launch).fault_count))
            break;
    }
    return launch;
}

static random_launch with_a_short_array(random_launch launch, size_t array) {
    for (size_t i = 0; i < ARRAYS && launch.sizes[array] < sizeof(uint32_t); i++)
        array = (array + 1) % ARRAYS;
    launch.sizes[array] -= QUOIN_MIN(launch.sizes[array], (uint32_t)sizeof(uint32_t));
    return launch;
}

static void try_kernel(fixture *f, uint64_t seed) {
    trial t = {.fixture = f, .kernel = generate_kernel(seed)};
    t.model = compile_kernel(&t.kernel, QUOIN_TARGET_KIND_CPU, 0, 0);
    quoin_program *program = quoin_program_create(
        f->device, &(quoin_program_desc){.source = t.kernel.source.data,
                                         .bounds = t.kernel.contains ? QUOIN_BOUNDS_CONTAIN
                                                                     : QUOIN_BOUNDS_REPORT});
    t.proved = quoin_kernel_create(program, "k");
    t.checked = kernel_without_proofs(&t, program);

    random_launch launches[3] = {find_launch(&t, seed, false), [2] = find_launch(&t, seed, true)};
    launches[1] = with_a_short_array(launches[0], seed % ARRAYS);
    /* These come first, since checked code that exists would serve any launch that fails a claim.
     */
    static outcome outcomes[QUOIN_COUNT(launches)];
    bool ends_soon[QUOIN_COUNT(launches)];
    for (size_t i = 0; i < QUOIN_COUNT(launches); i++)
        if ((ends_soon[i] = !interpret(t.model, &launches[i]).is_too_long))
            run(&t, t.proved, &launches[i], &outcomes[i]);
    for (size_t i = 0; i < QUOIN_COUNT(launches); i++)
        if (ends_soon[i])
            compare(&t, &launches[i], &outcomes[i]);

    assert_null(((quoin_prover *)t.checked->provers)->next);
    QUOIN_RELEASE(t.proved, t.checked, program);
    compiled_free(t.model);
    quoin_text_release(&t.kernel.source);
}

static void proofs_change_no_byte_and_no_error(void **state) {
    uint64_t first = number_from_environment("QUOIN_RANDOM_FIRST", 1);
    uint64_t count = number_from_environment("QUOIN_RANDOM_COUNT", DEFAULT_COUNT);
    for (uint64_t seed = first; seed < first + count; seed++)
        try_kernel(*state, seed);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {device_test(proofs_change_no_byte_and_no_error)};
    fixture_use_one_isa();
    return RUN_ON_EVERY_DEVICE(argc, argv, tests);
}
