/* The simulator catches each kind of mistake. Each is planted in a process of its own: this
 * program, started again with the mistake's name. */
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "metal/rig.h"

SEL sel_registerName(const char *name);

/* What a mistake starts from: a pool, a command buffer, and a buffer of 4096 bytes. */
static rig backend;
static void *pool;
static id device, queue, commands, buffer;
static const MTLSize one = {1, 1, 1};

static const char kernels[] =
    MSL "kernel void plain(device int4 *x [[buffer(0)]]) { x[0] = int4(1); }\n"
        "[[max_total_threads_per_threadgroup(64)]] kernel void narrow() {}\n"
        "kernel void table(constant int &x [[buffer(0)]]) {}\n"
        "kernel void shares(threadgroup int *x [[threadgroup(0)]]) { threadgroup int y[8]; }\n"
        "kernel void split(uint i [[thread_index_in_threadgroup]]) {\n"
        "    if (i < 7) threadgroup_barrier(mem_flags::mem_none);\n"
        "    else threadgroup_barrier(mem_flags::mem_none);\n"
        "}\n"
        "kernel void varied(uint i [[thread_index_in_threadgroup]]) { simd_shuffle_xor(i, i); }\n"
        "kernel void partial(device float *x, uint i [[thread_index_in_threadgroup]]) {\n"
        "    simdgroup_float8x8 m;\n"
        "    if (i < 16) simdgroup_load(m, x);\n"
        "}\n"
        "kernel void askew(device char *x) { *(device int *)(x + 2) = 1; }\n"
        "kernel void beyond(device int *x) { int a[4] = {}; *x = a[*x + 5]; }\n"
        "kernel void wraps(device int *x) { *x = (*x + 1) + 0x7fffffff; }\n";

static void send_by_name(id receiver, const char *selector) {
    ((void (*)(id, SEL))quoin_metal.calls[QUOIN_METAL_release].send)(receiver,
                                                                     sel_registerName(selector));
}

static id compute(void) {
    return SEND(commands, commands_compute);
}

static id blit(void) {
    return SEND(commands, commands_blit);
}

static id compute_with(const char *kernel) {
    quoin_metal_pipeline *pipeline = given_native(&backend, kernels, kernel)->native;
    id encoder = compute();
    SEND_WITH(encoder, set_pipeline, pipeline->state);
    return encoder;
}

static void dispatch_at(const char *kernel, uint64_t offset) {
    id encoder = compute_with(kernel);
    SEND_WITH(encoder, set_buffer, buffer, offset, 0);
    SEND_WITH(encoder, dispatch, one, one);
}

static void finish(void) {
    SEND(commands, commands_commit);
    quoin_sim_wait_until_quiet();
}

static void run(const char *kernel) {
    id encoder = compute_with(kernel);
    SEND_WITH(encoder, set_buffer, buffer, 0, 0);
    SEND_WITH(encoder, dispatch, one, (MTLSize){32, 1, 1});
    SEND(encoder, encoder_end);
    finish();
}

/* Text as Quoin emits it. v1 is the zero, and the other values are unknown. */
static void compile_emitted(const char *statements) {
    char text[1024];
    snprintf(text, sizeof text,
             MSL "static void f0(uint p0, uint p1) { uint v0 = p0 + p1; uint v1 = v0 / v0; }\n"
                 "kernel void " QUOIN_ABI_ENTRY "(constant uchar *q_arguments) {\n"
                 "  uint v0 = *((constant uint *)(q_arguments + (uint)%zuUL));\n"
                 "  uint v1 = v0 >> 2u;\n"
                 "  uint v2 = *((constant uint *)(q_arguments + (uint)128UL));\n"
                 "  uint v3 = v2 >> 2u;\n"
                 "  uint hidden = v2 + v1;\n"
                 "  %s\n"
                 "}\n",
             offsetof(quoin_abi_header, dimensions), statements);
    given_native(&backend, text, QUOIN_ABI_ENTRY);
}

static void *leave_a_pool_open(void *unused) {
    (void)unused;
    return quoin_metal.pool_push();
}

/* clang-format off */
/*    name, the simulator's words, the mistake */
#define MISTAKES(X) \
    X(an_unknown_selector, "unknown selector lowPower", send_by_name(device, "lowPower")) \
    X(a_selector_of_another_class, "unknown selector commit", SEND(queue, commands_commit)) \
    X(a_selector_too_new, "needs macOS 14", \
      quoin_sim_use_profile("macos13"); SEND(device, device_architecture)) \
    X(a_language_too_new, "not known to macOS 14", quoin_sim_use_profile("macos14"); \
      SEND_WITH(SEND(quoin_metal.options_class, new), set_language, MTLLanguageVersion3_2)) \
    X(a_struct_result_without_stret, "objc_msgSend_stret", \
      send_by_name(device, "maxThreadsPerThreadgroup")) \
    X(a_struct_result_from_nil, "message to nil", SEND(NULL, device_max_threads)) \
    X(an_argument_of_the_wrong_class, "given a MTLBuffer", \
      SEND_WITH(commands, commands_wait, buffer, 1)) \
    X(a_nil_argument, "given nil", SEND_WITH(compute(), set_pipeline, NULL)) \
    X(an_index_beyond_an_array, "beyond an array", \
      SEND_WITH(quoin_metal.all_devices(), array_at, 1)) \
    X(a_release_of_what_the_pool_owns, "does not own", SEND(commands, release)) \
    X(a_second_release, "deallocated MTLBuffer", SEND(buffer, release); SEND(buffer, release)) \
    X(a_use_after_the_pool, "deallocated MTLCommandBuffer", \
      quoin_metal.pool_pop(pool); quoin_metal.pool_push(); compute()) \
    X(a_message_without_a_pool, "no autorelease pool", \
      quoin_metal.pool_pop(pool); SEND(device, device_name)) \
    X(pools_out_of_order, "out of order", quoin_metal.pool_push(); quoin_metal.pool_pop(pool)) \
    X(a_pool_left_open, "pool open", pthread_t thread; \
      pthread_create(&thread, NULL, leave_a_pool_open, NULL); pthread_join(thread, NULL)) \
    X(a_leak, "leak: 1 references to MTLBuffer", quoin_metal.pool_pop(pool); \
      quoin_metal_ops.queue_destroy(backend.queues[0].native); \
      quoin_metal_ops.queue_destroy(backend.queues[1].native); quoin_metal_ops.close(backend.device)) \
    X(a_block_without_its_class, "isa", \
      SEND_WITH(commands, commands_on_completion, &(quoin_metal_block){0})) \
    X(a_block_without_a_signature, "signature", SEND_WITH(commands, commands_on_completion, \
      &(quoin_metal_block){.isa = quoin_metal.stack_block_class})) \
    \
    X(too_many_command_buffers, "would block", id small = SEND_WITH(device, new_queue, 64); \
      for (int i = 0; i < 65; i++) SEND(small, queue_commands)) \
    X(a_second_encoder, "a new encoder while an encoder is open", compute(); blit()) \
    X(an_encoder_never_ended, "without endEncoding", compute(); quoin_metal.pool_pop(pool)) \
    X(an_encoder_used_after_its_end, "after endEncoding", id encoder = compute(); \
      SEND(encoder, encoder_end); SEND_WITH(encoder, set_local, 16, 0)) \
    X(a_commit_with_an_open_encoder, "commit while an encoder", compute(); finish()) \
    X(a_second_commit, "commit after", finish(); finish()) \
    X(a_handler_after_the_commit, "addCompletedHandler: after", \
      finish(); SEND_WITH(commands, commands_on_completion, NULL)) \
    X(an_event_inside_an_encoder, "encodeSignalEvent:value: while an encoder", \
      blit(); SEND_WITH(commands, commands_signal, SEND(device, new_event), 1)) \
    X(a_wait_for_uncommitted_work, "no committed work will signal", \
      SEND_WITH(commands, commands_wait, SEND(device, new_event), 1); finish()) \
    X(times_before_completion, "before completion", \
      quoin_sim_hold_handlers(true); finish(); SEND(commands, commands_end_time)) \
    \
    X(an_empty_buffer, "must not be empty", SEND_WITH(device, new_buffer, 0, 0)) \
    X(a_misaligned_import, "page-aligned", \
      SEND_WITH(device, new_buffer_wrapping, (char *)&backend + 1, 4096, 0, NULL)) \
    X(a_shared_buffer_marked_modified, "managed", send_by_name(buffer, "didModifyRange:")) \
    X(a_shared_buffer_synchronized, "managed", send_by_name(blit(), "synchronizeResource:")) \
    X(a_misaligned_blit, "multiples of 4", SEND_WITH(blit(), blit_copy, buffer, 0, buffer, 9, 4)) \
    X(an_overlapping_blit, "overlaps", SEND_WITH(blit(), blit_copy, buffer, 0, buffer, 4, 8)) \
    X(a_blit_past_the_end, "past the end", \
      SEND_WITH(blit(), blit_fill, buffer, (NSRange){4092, 8}, 0)) \
    X(an_empty_fill, "not 0", SEND_WITH(blit(), blit_fill, buffer, (NSRange){0, 0}, 0)) \
    X(a_fill_of_4_gib, "4 GiB", SEND_WITH(blit(), blit_fill, buffer, (NSRange){0, 1UL << 32}, 0)) \
    X(a_copy_of_4_gib, "4 GiB", SEND_WITH(blit(), blit_copy, buffer, 0, buffer, 0, 1UL << 32)) \
    \
    X(too_many_inline_bytes, "not 4097", SEND_WITH(compute(), set_bytes, &backend, 4097, 0)) \
    X(a_slot_beyond_the_last, "31 slots", SEND_WITH(compute(), set_buffer, buffer, 0, 31)) \
    X(an_unbound_slot, "is not bound", SEND_WITH(compute_with("plain"), dispatch, one, one)) \
    X(bytes_short_of_their_type, "its type takes 16", id encoder = compute_with("plain"); \
      SEND_WITH(encoder, set_bytes, &backend, 12, 0); SEND_WITH(encoder, dispatch, one, one)) \
    X(a_misaligned_device_offset, "multiple of 16", dispatch_at("plain", 8)) \
    X(a_misaligned_constant_offset, "multiple of 256", dispatch_at("table", 16)) \
    X(a_misaligned_indirect_offset, "multiple of 4", \
      SEND_WITH(compute_with("narrow"), dispatch_indirect, buffer, 2, one)) \
    X(an_odd_threadgroup_length, "multiple of 16", SEND_WITH(compute(), set_local, 20, 0)) \
    X(no_threadgroup_length, "has no length", dispatch_at("shares", 0)) \
    X(too_much_threadgroup_memory, "32800 bytes", id encoder = compute_with("shares"); \
      SEND_WITH(encoder, set_local, 32768, 0); SEND_WITH(encoder, dispatch, one, one)) \
    X(an_empty_dispatch, "no threadgroups", \
      SEND_WITH(compute_with("narrow"), dispatch, (MTLSize){1, 0, 1}, one)) \
    X(too_many_threads, "maxTotalThreadsPerThreadgroup", \
      SEND_WITH(compute_with("narrow"), dispatch, one, (MTLSize){13, 5, 1})) \
    X(an_axis_of_too_many_threads, "along an axis", id encoder = compute_with("narrow"); \
      SEND_WITH(encoder, dispatch, (MTLSize){1, 1 << 26, 1}, (MTLSize){1, 64, 1}); \
      SEND(encoder, encoder_end); finish()) \
    \
    X(a_divergent_barrier, "different barriers", run("split")) \
    X(a_varying_shuffle_mask, "must be uniform", run("varied")) \
    X(a_matrix_in_half_a_group, "without all of its lanes", run("partial")) \
    X(a_misaligned_access, "misaligned access", run("askew")) \
    X(an_index_beyond_a_private_array, "beyond its array", run("beyond")) \
    X(a_signed_overflow, "signed overflow", run("wraps")) \
    \
    X(an_emitted_constant_divisor, "hidden / 3u", compile_emitted("uint q = hidden / 3u;")) \
    X(an_emitted_bare_dividend, "v2 % hidden", compile_emitted("uint q = v2 % hidden;")) \
    X(an_emitted_signed_division, "int q = hidden", compile_emitted("int q = hidden / hidden;")) \
    X(an_emitted_division_in_a_float, "float q", compile_emitted("float q = (float)(v2 / v3);")) \
    X(an_emitted_sum_without_the_zero, "hidden / d", \
      compile_emitted("uint d = v2 + v3; uint q = hidden / d;")) \
    X(an_emitted_call_without_the_zero, "v0 / v0", compile_emitted("f0(v2, v1); f0(v2, 0u);"))

#define X(name, words, ...) static void name(void) { __VA_ARGS__; }
MISTAKES(X)
#undef X
/* clang-format on */

typedef struct mistake {
    const char *name, *words;
    void (*plant)(void);
} mistake;

static mistake mistakes[] = {
#define X(name, words, ...) {#name, words, name},
    MISTAKES(X)
#undef X
};

static int plant(const char *name) {
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    expect_success(rig_open(&backend));
    pool = quoin_metal.pool_push();
    device = ((quoin_metal_device *)backend.device)->native;
    queue = quoin_metal_ops.queue_native(backend.queues[0].native);
    commands = SEND(queue, queue_commands);
    buffer = SEND_WITH(device, new_buffer, 4096, MTLResourceStorageModeShared);
    for (size_t i = 0; i < QUOIN_COUNT(mistakes); i++)
        if (strcmp(mistakes[i].name, name) == 0)
            mistakes[i].plant();
    return 0;
}

/* Gives the wait status, and what the command wrote to standard error. */
static int run_command(char *const words[], char *output, size_t capacity) {
    int ends[2], status;
    assert_int_equal(pipe(ends), 0);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
    pid_t child;
    assert_int_equal(posix_spawn(&child, words[0], &actions, NULL, words, environ), 0);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    FILE *stream = fdopen(ends[0], "r");
    output[fread(output, 1, capacity - 1, stream)] = '\0';
    fclose(stream);
    assert_int_equal(waitpid(child, &status, 0), child);
    return status;
}

static char program[4096];

static void the_mistake_is_caught(void **state) {
    const mistake *m = *state;
    char output[4096];
    int status = run_command((char *[]){program, (char *)m->name, NULL}, output, sizeof output);
    assert_contains(output, "metal-sim: violation: ");
    assert_contains(output, m->words);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT);
}

static int run_in_script(char *shell_line, char *name, char *output, size_t capacity) {
    setenv("QUOIN_METAL_SIM_BUILD", BUILD_FOLDER, 1);
    char *script = QUOIN_SOURCE_DIR "/scripts/with-metal-sim";
    return WEXITSTATUS(run_command((char *[]){script, "sh", "-c", shell_line, program, name, NULL},
                                   output, capacity));
}

static void the_script_fails_on_a_violation_that_its_command_hides(void **state) {
    (void)state;
    char output[4096];
    char *hiding = "\"$0\" \"$1\" 2>/dev/null; exit 0";
    assert_int_equal(run_in_script(hiding, "a_second_encoder", output, sizeof output), 1);
    assert_contains(output, "encoder is open");
    assert_int_equal(run_in_script("\"$0\" \"$1\" && exit 5", "none", output, sizeof output), 5);
    assert_string_equal(output, "");
}

int main(int argc, char **argv) {
    if (argc > 1)
        return plant(argv[1]);
    rig_select_simulator();
    if (!realpath("/proc/self/exe", program))
        return 1;
    struct CMUnitTest tests[QUOIN_COUNT(mistakes) + 1] = {
        cmocka_unit_test(the_script_fails_on_a_violation_that_its_command_hides)};
    for (size_t i = 0; i < QUOIN_COUNT(mistakes); i++)
        tests[i + 1] = (struct CMUnitTest){.name = mistakes[i].name,
                                           .test_func = the_mistake_is_caught,
                                           .initial_state = &mistakes[i]};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
