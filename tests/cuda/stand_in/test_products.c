/* The host's side of matrix products: the tensors that it takes, and what the driver is given. */
#include <stdio.h>
#include <stdlib.h>

#include "backend/backend.h"
#include "backend/cuda/driver.h"
#include "base/abi/cuda.h"
#include "conformance/fixture.h"
#include "loaded.h"
#include "runtime/open.h"

enum { MIB = 1 << 20, HOPPER_SHARED_BYTES = 227 << 10, MAX_LAUNCHES = 1024, A = 1 };

static const quoin_manifest *loaded; /* the latest, which is the one that the tests launch */
static char log_text[4096];

/* What a kernel was given for its parameter a. */
typedef struct sighting {
    stand_in_launch launch;
    quoin_abi_header header;
    quoin_abi_matrices stack;
    stand_in_map map; /* zeros if it has none */
    char first_byte;  /* where the map points */
} sighting;

static sighting seen[MAX_LAUNCHES];
static size_t seen_count, stale_maps;

static void note_launch(const stand_in_launch *launch) {
    const char *block = launch->parameter;
    sighting *s = &seen[seen_count++ % MAX_LAUNCHES];
    *s = (sighting){.launch = *launch};
    memcpy(&s->header, block, sizeof s->header);
    memcpy(&s->stack, block + loaded->parameters[A].matrices_offset, sizeof s->stack);
    for (const quoin_abi_map *m = loaded->maps; m && m < loaded->maps + loaded->map_count; m++) {
        stand_in_map map;
        quoin_abi_span span;
        memcpy(&map, block + m->offset, sizeof map);
        memcpy(&span, block + loaded->parameters[m->parameter].offset, sizeof span);
        if (map.address != span.address || map.box[1] != m->box_rows) {
            stale_maps++;
        } else if (m->parameter == A) {
            s->map = map;
            s->first_byte = *(const char *)(uintptr_t)map.address;
        }
    }
}

static quoin_error *note_load(void *device, const quoin_pipeline_desc *desc, const void *binary,
                              size_t size, quoin_pipeline *pipeline) {
    pthread_mutex_lock(&gpu->lock);
    loaded = desc->manifest;
    gpu->settings.parameter_bytes = loaded->argument_bytes;
    pthread_mutex_unlock(&gpu->lock);
    return quoin_cuda_ops.load(device, desc, binary, size, pipeline);
}

/* If `copies` is set, a lone launch stands for so many, numbered by their first group. The runtime
 * could not promise one batch of them, since it submits an open batch after a while. */
static _Atomic size_t copies;

static void submit_copies(void *queue, quoin_batch *batch) {
    static quoin_command commands[MAX_LAUNCHES];
    static _Alignas(QUOIN_ABI_BLOCK_ALIGNMENT) char blocks[MAX_LAUNCHES][2048];
    quoin_batch longer = *batch;
    if (copies && batch->command_count == 1) {
        longer.commands = commands;
        longer.command_count = copies;
        for (uint32_t i = 0; i < longer.command_count; i++) {
            commands[i] = batch->commands[0];
            quoin_dispatch *dispatch = &commands[i].dispatch;
            QUOIN_ASSERT(dispatch->argument_bytes <= sizeof blocks[i]);
            dispatch->arguments = memcpy(blocks[i], dispatch->arguments, dispatch->argument_bytes);
            ((quoin_abi_header *)blocks[i])->first_group[0] = i;
        }
    }
    quoin_cuda_ops.submit(queue, &longer);
    batch->native = longer.native;
}

static void note_message(void *user, quoin_log_level level, const char *message) {
    (void)user, (void)level;
    pthread_mutex_lock(&gpu->lock);
    size_t length = strlen(log_text);
    snprintf(log_text + length, sizeof log_text - length, "%s\n", message);
    pthread_mutex_unlock(&gpu->lock);
}

/* ---- The scene ---- */

static struct {
    quoin_device *device;
    quoin_stream *stream;
    quoin_program *program;
    quoin_kernel *kernel;
    quoin_buffer *b, *c;
} scene;

static const quoin_layout square = {.element_size = 2, .rank = 2, .shape = {256, 256}};

/* Every byte of its memory is `tag`. */
static quoin_buffer *given_tensor(quoin_layout layout, size_t offset, char tag) {
    enum { BYTES = 512 << 10 };
    quoin_buffer *bytes = quoin_buffer_create(scene.stream, &(quoin_buffer_desc){.size = BYTES});
    quoin_fill(scene.stream, bytes, 0, BYTES, &tag, 1);
    quoin_buffer *view = quoin_buffer_view(bytes, offset, BYTES - offset);
    layout.element_size = layout.element_size ? layout.element_size : sizeof(uint16_t);
    quoin_buffer *tensor = quoin_buffer_tensor(view, &layout);
    expect_success(quoin_buffer_check(tensor));
    QUOIN_RELEASE(view, bytes);
    return tensor;
}

static void close_scene(void) {
    QUOIN_RELEASE(scene.b, scene.c, scene.kernel, scene.program, scene.device);
    memset(&scene, 0, sizeof scene);
}

/* Replaces the scene. With no folder, there is no disk cache. */
static void given_scene(const char *kernel, const char *options, const char *cache) {
    static quoin_backend_ops ops;
    close_scene();
    ops = quoin_cuda_ops;
    ops.load = note_load;
    ops.submit = submit_copies;
    seen_count = 0;
    quoin_device_desc desc = {.cache_dir = cache ? given_folder(cache) : "",
                              .memory_budget = (size_t)64 * MIB,
                              .log = note_message,
                              .log_level = QUOIN_LOG_INFO};
    expect_success(quoin_device_open_backend(&ops, 0, &desc, &scene.device));
    log_text[0] = '\0';
    scene.stream = quoin_device_stream(scene.device);
    scene.program =
        quoin_program_create(scene.device, &(quoin_program_desc){.path = QUOIN_SOURCE_DIR
                                                                 "/tests/cuda/stand_in/products.cl",
                                                                 .options = options});
    scene.kernel = quoin_kernel_create(scene.program, kernel);
    expect_success(quoin_kernel_check(scene.kernel));
    scene.b = given_tensor(square, 0, 'b');
    scene.c = given_tensor(square, 0, 'c');
}

static quoin_error *when_launched(quoin_arg a, quoin_launch_desc desc) {
    quoin_error *error;
    const quoin_arg args[] = {QUOIN_ARG(scene.c), a, QUOIN_ARG(scene.b)};
    desc.args = args;
    desc.arg_count = QUOIN_COUNT(args);
    desc.flags = QUOIN_LAUNCH_REFUSE;
    desc.error = &error;
    quoin_launch(scene.stream, scene.kernel, &desc);
    return error;
}

static const quoin_launch_desc one_group = {QUOIN_GROUPS(1)};

static const sighting *when_run(quoin_buffer *a, quoin_launch_desc desc) {
    expect_success(when_launched(QUOIN_ARG(a), desc));
    expect_success(quoin_stream_sync(scene.stream));
    assert_true(seen_count > 0);
    return &seen[seen_count - 1];
}

static const sighting *when_run_on(quoin_layout layout, size_t offset) {
    quoin_buffer *a = given_tensor(layout, offset, 'a');
    const sighting *s = when_run(a, one_group);
    quoin_buffer_release(a);
    return s;
}

static int begin(void **state) {
    (void)state;
    gpu->settings = (stand_in_settings){.capabilities = {90, 90},
                                        .total_bytes = (size_t)1024 * MIB,
                                        .shared_bytes = HOPPER_SHARED_BYTES,
                                        .on_launch = note_launch};
    gpu->objects = gpu->updated_nodes = 0;
    stale_maps = 0;
    unsetenv("STAND_IN_LOG");
    given_scene("product", NULL, NULL);
    return 0;
}

static int end(void **state) {
    (void)state;
    close_scene();
    assert_int_equal(stale_maps, 0);
    assert_int_equal(gpu->objects, 0);
    return 0;
}

/* ---- Tensors ---- */

static void an_argument_that_is_no_stack_of_matrices_is_refused(void **state) {
    (void)state;
    enum { MOST = QUOIN_ABI_MAX_EXTENT };
    static const char no_matrix[] = "a whole tensor of two or more axes",
                      large[] = "a limit of 1073741824 each";
    const struct {
        quoin_layout layout;
        quoin_code code;
        const char *message;
    } cases[] = {
        {{.rank = 0}, QUOIN_INVALID_ARGUMENT, no_matrix},
        {{.rank = 1, .shape = {64}}, QUOIN_INVALID_ARGUMENT, no_matrix},
        {{.element_size = 4, .rank = 2, .shape = {8, 8}}, QUOIN_INVALID_ARGUMENT, "have 2 bytes"},
        {{.rank = 5, .shape = {2, 2, 2, 8, 8}, .strides = {1024, 256, 64, 8, 1}},
         QUOIN_INVALID_ARGUMENT,
         "at most two"},
        {{.rank = 2, .shape = {MOST + 1, 8}, .strides = {0, 1}}, QUOIN_RESOURCE_LIMIT, large},
        {{.rank = 2, .shape = {8, MOST + 1}, .strides = {1, 0}}, QUOIN_RESOURCE_LIMIT, large},
        {{.rank = 4, .shape = {2, MOST / 2 + 1, 1, 8}, .strides = {0, 0, 0, 1}},
         QUOIN_RESOURCE_LIMIT,
         large},
    };
    for (size_t i = 0; i < QUOIN_COUNT(cases); i++) {
        quoin_buffer *a = given_tensor(cases[i].layout, 0, 0);
        quoin_error *error = when_launched(QUOIN_ARG(a), one_group);
        assert_contains(quoin_error_message(error), "parameter 'a'");
        expect_error(error, cases[i].code, cases[i].message);
        quoin_buffer_release(a);
    }
    quoin_buffer *plain = quoin_buffer_view(scene.b, 0, 256);
    const quoin_arg others[] = {QUOIN_ARG(plain), quoin_range(scene.b, 0, 256), quoin_null()};
    for (size_t i = 0; i < QUOIN_COUNT(others); i++)
        expect_error(when_launched(others[i], one_group), QUOIN_INVALID_ARGUMENT, no_matrix);
    quoin_buffer_release(plain);
}

static void a_map_has_the_tensors_axes_merged(void **state) {
    (void)state;
    const struct {
        quoin_layout layout;
        uint64_t extents[4], stride_bytes[3]; /* of the axes that are longer than 1 */
    } cases[] = {
        {{.rank = 2, .shape = {5, 7}, .strides = {8, 1}}, {7, 5, 1, 1}, {16}},
        {{.rank = 2, .shape = {1, 7}}, {7, 1, 1, 1}, {0}},
        {{.rank = 2, .shape = {5, 1}, .strides = {8, 3}}, {1, 5, 1, 1}, {16}},
        {{.rank = 5, .shape = {2, 3, 4, 5, 8}}, {8, 5, 24, 1}, {16, 80}},
        {{.rank = 4, .shape = {2, 3, 5, 8}, .strides = {120, 8, 24, 1}},
         {8, 5, 3, 2},
         {48, 16, 240}},
        {{.rank = 6, .shape = {2, 3, 1, 4, 5, 8}, .strides = {600, 200, 7, 40, 8, 1}},
         {8, 5, 4, 6},
         {16, 80, 400}},
    };
    for (size_t i = 0; i < QUOIN_COUNT(cases); i++) {
        const stand_in_map *map = &when_run_on(cases[i].layout, 16)->map;
        assert_memory_equal(map->extents, cases[i].extents, sizeof map->extents);
        assert_int_equal(map->element_bytes * map->box[0], QUOIN_ABI_CUDA_BOX_BYTES);
        for (size_t axis = 0; axis < 3; axis++)
            if (map->extents[axis + 1] > 1)
                assert_int_equal(map->stride_bytes[axis], cases[i].stride_bytes[axis]);
    }
    assert_int_equal(quoin_device_stats(scene.device).compilations, 1);
}

static void a_tensor_that_no_map_describes_gets_the_unmapped_variant(void **state) {
    (void)state;
    const struct {
        quoin_layout layout;
        size_t offset;
    } cases[] = {
        {{.rank = 2, .shape = {8, 8}}, 8},
        {{.rank = 2, .shape = {8, 12}}, 0},
        {{.rank = 2, .shape = {8, 8}, .strides = {1, 8}}, 0},
        {{.rank = 2, .shape = {8, 8}, .strides = {0, 1}}, 0},
        {{.rank = 3, .shape = {2, 8, 8}, .strides = {68, 8, 1}}, 0},
        {{.rank = 4, .shape = {2, 2, 8, 8}, .strides = {132, 64, 8, 1}}, 0},
        {{.rank = 2, .shape = {0, 8}}, 0},
    };
    for (size_t i = 0; i < QUOIN_COUNT(cases); i++) {
        given_scene("product", NULL, NULL);
        assert_int_equal(when_run_on(square, 0)->first_byte, 'a');
        when_run_on(cases[i].layout, cases[i].offset);
        assert_int_equal(loaded->variant.flags, QUOIN_VARIANT_UNMAPPED);
        assert_int_equal(loaded->map_count, 0);
        assert_contains(log_text, "since a tensor's address or strides do not suit a tensor map");
    }
}

static void a_tensor_that_is_only_written_needs_no_map(void **state) {
    (void)state;
    quoin_buffer_release(scene.c);
    scene.c = given_tensor((quoin_layout){.rank = 2, .shape = {7, 7}}, 2, 'c');
    assert_int_equal(when_run_on(square, 0)->first_byte, 'a');
}

static void a_tensor_that_only_dead_code_writes_is_not_mapped_blindly(void **state) {
    (void)state;
    given_scene("may_write", NULL, NULL);
    quoin_layout by_columns = {.rank = 2, .shape = {8, 8}, .strides = {16, 2}};
    assert_int_equal(when_run_on(by_columns, 0)->map.address, 0);
}

static void a_buffer_that_the_launch_does_not_hold_is_not_prefetched(void **state) {
    (void)state;
    assert_false(when_run_on(square, 0)->header.flags & QUOIN_ABI_NO_PREFETCH);
    given_scene("may_read", NULL, NULL);
    quoin_launch_desc desc = {QUOIN_GROUPS(1), .group_size = {64}};
    const sighting *s = when_run(scene.b, desc);
    assert_int_equal(loaded->parameters[A].role, QUOIN_ABI_READ);
    assert_true(s->header.flags & QUOIN_ABI_NO_PREFETCH);
}

static void an_older_gpu_has_one_variant_for_all_strides(void **state) {
    (void)state;
    close_scene();
    gpu->settings.capabilities[0] = 80;
    given_scene("product", NULL, NULL);
    assert_int_equal(when_run_on((quoin_layout){.rank = 2, .shape = {7, 7}}, 2)->stack.rows, 7);
    assert_int_equal(loaded->variant.flags | loaded->map_count, 0);
}

static void hoppers_instructions_are_no_public_feature(void **state) {
    (void)state;
    uint32_t features = quoin_device_describe(scene.device)->features;
    assert_true((features & ~QUOIN_FEATURE_ECC) < QUOIN_FEATURE_UNIFIED_MEMORY);
}

/* ---- Maps on their way to the GPU ---- */

/* There are more launches in a round than the back end has room for copies of their arguments. */
static void each_launch_of_a_graph_has_its_own_maps(void **state) {
    (void)state;
    enum { TENSORS = 7, ROUNDS = 4, LAUNCHES = 203 };
    quoin_buffer *tensors[TENSORS];
    for (int i = 0; i < TENSORS; i++)
        tensors[i] = given_tensor(square, 0, (char)i);
    for (int round = 0; round < ROUNDS; round++) {
        seen_count = 0;
        for (int i = 0; i < LAUNCHES; i++)
            expect_success(when_launched(QUOIN_ARG(tensors[(i + round) % TENSORS]), one_group));
        expect_success(quoin_stream_sync(scene.stream));
        assert_int_equal(seen_count, LAUNCHES);
        for (int i = 0; i < LAUNCHES; i++)
            assert_true(seen[i].map.address && seen[i].first_byte == (i + round) % TENSORS);
    }
    size_t early_nodes = 0;
    for (int i = 0; i < LAUNCHES; i++)
        early_nodes += seen[i].launch.is_in_graph && seen[i].launch.starts_early;
    assert_true(early_nodes && gpu->updated_nodes);
    for (int i = 0; i < TENSORS; i++)
        quoin_buffer_release(tensors[i]);
}

static size_t launches_in_graphs(quoin_buffer *tensor, size_t launches) {
    seen_count = 0;
    expect_success(quoin_stream_sync(scene.stream));
    copies = launches;
    when_run(tensor, one_group);
    copies = 0;
    assert_int_equal(seen_count, launches);
    size_t count = 0;
    for (size_t i = 0; i < launches; i++)
        count += seen[i].launch.is_in_graph;
    return count;
}

static void only_a_length_that_keeps_recurring_is_one_graph(void **state) {
    (void)state;
    enum { ROUNDS = 12, POWER = 64 };
    quoin_buffer *tensor = given_tensor(square, 0, 'a');
    for (size_t round = 0; round < 2 * (size_t)ROUNDS; round++)
        assert_true(launches_in_graphs(tensor, POWER + 1 + round % 7) <= POWER);
    for (size_t round = 0; round < 2 * (size_t)ROUNDS; round++)
        launches_in_graphs(tensor, round % 4 ? POWER + 5 : POWER + 1);
    assert_int_equal(launches_in_graphs(tensor, POWER + 3), POWER);
    assert_int_equal(launches_in_graphs(tensor, POWER + 5), POWER + 5);
    quoin_buffer_release(tensor);
}

static void a_batch_may_have_more_arguments_than_the_scratch_holds(void **state) {
    (void)state;
    launches_in_graphs(scene.b, MAX_LAUNCHES);
    for (size_t i = 0; i < MAX_LAUNCHES; i++) {
        assert_int_equal(seen[i].header.first_group[0], i);
        assert_int_equal(seen[i].first_byte, 'b');
    }
}

static void a_map_follows_a_tensor_that_moves(void **state) {
    (void)state;
    enum { TENSORS = 64, KEPT_EVERY = 8 };
    quoin_buffer *tensors[TENSORS];
    uint64_t addresses[TENSORS];
    for (int i = 0; i < TENSORS; i++) {
        tensors[i] = given_tensor(square, 0, (char)i);
        addresses[i] = when_run(tensors[i], one_group)->map.address;
    }
    for (int i = 0; i < TENSORS; i++)
        if (i % KEPT_EVERY)
            quoin_buffer_release(tensors[i]);
    expect_success(quoin_memory_cleanup(scene.device));
    int moved = 0;
    for (int i = 0; i < TENSORS; i += KEPT_EVERY) {
        const sighting *s = when_run(tensors[i], one_group);
        assert_int_equal(s->first_byte, i);
        moved += s->map.address != addresses[i];
        quoin_buffer_release(tensors[i]);
    }
    assert_true(moved > 0);
}

static void a_failed_tensor_gets_no_map_until_it_has_healed(void **state) {
    (void)state;
    quoin_buffer *a = given_tensor(square, 0, 'a');
    quoin_buffer *refused = quoin_tensor_create(
        scene.stream,
        &(quoin_tensor_desc){QUOIN_TYPE_HALF, QUOIN_SHAPE(256, MIB), .label = "huge"});
    uint64_t address = when_run(a, one_group)->map.address;
    quoin_stream_fail(scene.stream, &(quoin_failure_desc){.code = QUOIN_IO_FAILED,
                                                          .message = "no weights",
                                                          .outputs = &a,
                                                          .output_count = 1});
    expect_success(quoin_memory_cleanup(scene.device));
    expect_error(when_launched(QUOIN_ARG(refused), one_group), QUOIN_OUT_OF_MEMORY, "'huge'");
    expect_error(when_launched(QUOIN_ARG(a), one_group), QUOIN_IO_FAILED, "no weights");
    expect_error(quoin_buffer_wait(scene.c), QUOIN_IO_FAILED, "'product' was skipped");
    expect_error(quoin_stream_sync(scene.stream), QUOIN_IO_FAILED, "no weights");
    assert_int_equal(seen_count, 1);

    quoin_fill(scene.stream, a, 0, quoin_buffer_size(a), "h", 1);
    const sighting *s = when_run(a, one_group);
    assert_true(s->map.address != address && s->first_byte == 'h');
    QUOIN_RELEASE(a, refused);
}

static void every_slice_has_the_maps(void **state) {
    (void)state;
    quoin_buffer *a = given_tensor(square, 0, 'a');
    assert_true(when_run(a, (quoin_launch_desc){QUOIN_GROUPS(3000)})->header.first_group[0] > 0);
    for (size_t i = 0; i < seen_count; i++)
        assert_int_equal(seen[i].first_byte, 'a');
    quoin_buffer_release(a);
}

/* Counts that lie in one of the kernel's buffers are copied first. */
static void an_indirect_launch_has_the_maps(void **state) {
    (void)state;
    quoin_buffer *a = given_tensor(square, 0, 1), *apart = given_tensor(square, 0, 1);
    const sighting *s = when_run(a, (quoin_launch_desc){.indirect = apart});
    assert_true(s->header.indirect && s->first_byte == 1);
    s = when_run(a, (quoin_launch_desc){.indirect = a});
    assert_true(s->header.indirect != s->map.address && s->first_byte == 1);
    QUOIN_RELEASE(a, apart);
}

static void a_kernel_from_the_disk_has_the_maps(void **state) {
    (void)state;
    for (int is_warm = 0; is_warm < 2; is_warm++) {
        given_scene("product", NULL, "maps");
        assert_int_equal(when_run_on(square, 0)->first_byte, 'a');
        assert_int_equal(quoin_device_stats(scene.device).compilations, !is_warm);
        when_run_on(square, 2);
        assert_int_equal(loaded->variant.flags, QUOIN_VARIANT_UNMAPPED);
    }
}

static void a_map_that_the_driver_refuses_fails_the_launch(void **state) {
    (void)state;
    pthread_mutex_lock(&gpu->lock);
    gpu->settings.failing_calls = "cuTensorMap";
    gpu->settings.failure = QUOIN_CU_INVALID_VALUE;
    gpu->settings.failures_left = 1;
    pthread_mutex_unlock(&gpu->lock);
    expect_success(when_launched(QUOIN_ARG(scene.b), one_group));
    expect_error(quoin_stream_sync(scene.stream), QUOIN_INVALID_ARGUMENT, "of kernel 'product'");
    assert_int_equal(seen_count, 0);
}

/* ---- Compiling ---- */

static void a_product_gets_its_shared_memory_or_an_error(void **state) {
    (void)state;
    given_scene("product", "-D COLUMNS=256", NULL);
    uint32_t bytes = when_run_on(square, 0)->launch.shared_bytes;
    assert_int_equal(bytes, loaded->scratch_bytes);
    assert_in_range(bytes, 48 << 10, gpu->dynamic_bytes);

    close_scene();
    gpu->settings.shared_bytes = 48 << 10;
    given_scene("product", "-D COLUMNS=256", NULL);
    expect_error(when_launched(QUOIN_ARG(scene.b), one_group), QUOIN_RESOURCE_LIMIT,
                 "counting what its matrix products use; the device has 49152");
    assert_int_equal(quoin_device_stats(scene.device).compilations, 0);
}

static void serial_products_are_a_warning_even_from_the_disk(void **state) {
    (void)state;
    static const char warning[] =
        "warning: kernel 'product': its matrix products will be slow, since NVIDIA's assembler "
        "makes each step wait for the last (\"wgmma.mma_async instructions are serialized due to "
        "a shortage\"); use smaller shares or fewer work-items\n";
    when_run_on(square, 0);
    assert_string_equal(quoin_program_log(scene.program), "");
    setenv("STAND_IN_LOG",
           "ptxas info    : (C7512) Potential Performance Loss: wgmma.mma_async instructions are "
           "serialized due to a shortage in the function 'quoin_main'\n",
           1);
    given_scene("product", "-w", "warning");
    when_run_on(square, 0);
    assert_string_equal(quoin_program_log(scene.program), "");
    assert_null(strstr(log_text, "slow"));

    given_scene("product", NULL, "warning");
    const char *earlier = quoin_program_log(scene.program);
    when_run_on(square, 0);
    assert_int_equal(quoin_device_stats(scene.device).compilations, 0);
    assert_string_equal(quoin_program_log(scene.program), warning);
    assert_contains(log_text, warning + strlen("warning: "));
    when_run_on(square, 2); /* a second variant does not repeat it */
    assert_string_equal(quoin_program_log(scene.program), warning);
    assert_string_equal(earlier, "");
}

#define product_test(function) cmocka_unit_test_setup_teardown(function, begin, end)

int main(void) {
    const struct CMUnitTest tests[] = {
        product_test(an_argument_that_is_no_stack_of_matrices_is_refused),
        product_test(a_map_has_the_tensors_axes_merged),
        product_test(a_tensor_that_no_map_describes_gets_the_unmapped_variant),
        product_test(a_tensor_that_is_only_written_needs_no_map),
        product_test(a_tensor_that_only_dead_code_writes_is_not_mapped_blindly),
        product_test(a_buffer_that_the_launch_does_not_hold_is_not_prefetched),
        product_test(an_older_gpu_has_one_variant_for_all_strides),
        product_test(hoppers_instructions_are_no_public_feature),
        product_test(each_launch_of_a_graph_has_its_own_maps),
        product_test(only_a_length_that_keeps_recurring_is_one_graph),
        product_test(a_batch_may_have_more_arguments_than_the_scratch_holds),
        product_test(a_map_follows_a_tensor_that_moves),
        product_test(a_failed_tensor_gets_no_map_until_it_has_healed),
        product_test(every_slice_has_the_maps),
        product_test(an_indirect_launch_has_the_maps),
        product_test(a_kernel_from_the_disk_has_the_maps),
        product_test(a_map_that_the_driver_refuses_fails_the_launch),
        product_test(a_product_gets_its_shared_memory_or_an_error),
        product_test(serial_products_are_a_warning_even_from_the_disk),
    };
    return cmocka_run_group_tests(tests, load_the_stand_ins, install_end);
}
