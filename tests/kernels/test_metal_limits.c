/* Every kernel that ships with Quoin fits Apple's GPUs, with each build option and each version of
 * MSL. Shader validation doubles static threadgroup memory, which leaves 16 KiB, and a thread has
 * 128 registers of 32 bits.
 *
 * The memory is read from the emitted MSL. Only Apple's compiler knows the registers, so the test
 * counts the words that are live at once in the IR that the emitter is given. */
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>

#include "compiler/front/front.h"
#include "compiler/ir/excerpt.h"
#include "compiler/passes/passes.h"
#include "testing.h"

enum {
    MAX_LOCAL_BYTES = 16 << 10,
    MAX_FLOAT_WORDS = 64, /* sums and their operands */
    MAX_WORDS = 112       /* with indices and addresses. The rest is left for bounds checks */
};

typedef struct usage {
    uint32_t local_bytes, float_words, words;
} usage;

/* ---- Threadgroup memory ---- */

static uint32_t static_local_bytes(const char *msl) {
    static const struct {
        const char *name;
        uint32_t bytes;
    } types[] = {{"uchar", 1}, {"ushort", 2}, {"uint", 4},  {"float", 4},
                 {"ulong", 8}, {"uint2", 8},  {"uint4", 16}};
    uint32_t total = 0;
    for (const char *at = msl; (at = strstr(at + 1, "threadgroup "));) {
        char type[16], count[16];
        if (sscanf(at, "threadgroup %15s %*[a-z0-9_][%15[0-9]", type, count) != 2)
            continue;
        uint32_t bytes = 0;
        for (size_t t = 0; t < QUOIN_COUNT(types); t++)
            bytes = strcmp(types[t].name, type) == 0 ? types[t].bytes : bytes;
        if (!bytes)
            fail_msg("the size of %s is unknown", type);
        total += (uint32_t)quoin_align_up(strtoul(count, NULL, 10) * bytes, 16);
    }
    return total;
}

/* ---- Live words ---- */

typedef struct live_set {
    const quoin_ir_node **nodes; /* by id; NULL for a value or variable that is dead */
} live_set;

typedef struct liveness {
    quoin_arena *arena;
    uint32_t count;
    live_set *at_exit; /* by the id of a LOOP or BLOCK */
    usage *most;
} liveness;

static uint32_t words_of(const quoin_ir_node *node) {
    enum { TILE_WORDS = QUOIN_IR_TILE_SIDE * QUOIN_IR_TILE_SIDE / 32 };
    if (quoin_ir_is_tile(node->type))
        return node->type == QUOIN_IR_TILE_C ? TILE_WORDS : TILE_WORDS / 2;
    uint32_t lanes = node->op == QUOIN_OP_LOAD ? node->access.lanes : 1;
    return lanes * (quoin_ir_type_bits(node->type) / 32);
}

static void note_usage(liveness *l, live_set live) {
    uint32_t words = 0, float_words = 0;
    for (uint32_t id = 0; id < l->count; id++) {
        const quoin_ir_node *node = live.nodes[id];
        if (!node)
            continue;
        words += words_of(node);
        float_words += quoin_ir_is_integer(node->type) ? 0 : words_of(node);
    }
    l->most->words = QUOIN_MAX(l->most->words, words);
    l->most->float_words = QUOIN_MAX(l->most->float_words, float_words);
}

static live_set empty_set(liveness *l) {
    return (live_set){QUOIN_NEW_ARRAY(l->arena, const quoin_ir_node *, l->count)};
}

static live_set add_all(liveness *l, live_set to, live_set from) {
    for (uint32_t id = 0; id < l->count; id++)
        if (from.nodes[id])
            to.nodes[id] = from.nodes[id];
    return to;
}

static void walk_back(liveness *l, const quoin_ir_block *block, live_set live);

static void walk_body(liveness *l, const quoin_ir_node *node, live_set live) {
    live_set after = l->at_exit[node->id] = add_all(l, empty_set(l), live);
    walk_back(l, &node->body, live);
    if (node->op == QUOIN_OP_LOOP) {
        walk_back(l, &node->body, live); /* again, with what the next trip needs */
    } else if (node->op == QUOIN_OP_IF) {
        walk_back(l, &node->otherwise, after);
        add_all(l, live, after);
    }
}

/* Turns what is live after the block into what is live before it. */
static void walk_back(liveness *l, const quoin_ir_block *block, live_set live) {
    QUOIN_LIST(const quoin_ir_node *) nodes = {0};
    QUOIN_IR_EACH (node, block)
        QUOIN_PUSH(l->arena, nodes, node);
    while (nodes.count) {
        const quoin_ir_node *node = nodes.items[--nodes.count];
        assert_int_not_equal(node->op, QUOIN_OP_ALLOCATE); /* a private array is uncounted */
        if (node->op == QUOIN_OP_EXIT) {
            memcpy(live.nodes, l->at_exit[node->target->id].nodes, l->count * sizeof(void *));
        } else if (quoin_ir_has(node, QUOIN_IR_BODY)) {
            walk_body(l, node, live);
        } else if (node->op == QUOIN_OP_GET || node->op == QUOIN_OP_SET) {
            live.nodes[node->target->id] = node->op == QUOIN_OP_GET ? node->target : NULL;
        }
        live.nodes[node->id] = NULL;
        for (uint32_t i = 0; i < node->operand_count; i++)
            if (!quoin_ir_is_const(node->operands[i]))
                live.nodes[node->operands[i]->id] = node->operands[i];
        note_usage(l, live);
    }
}

/* ---- Compiling ---- */

typedef struct build {
    quoin_unit_desc desc;
    usage most; /* over the file's kernels */
} build;

static void measure_kernel(quoin_context *context, build *b, const quoin_ir_module *module,
                           const quoin_ir_kernel *kernel, quoin_manifest *manifest) {
    const uint32_t *size = kernel->required_group_size;
    *manifest = (quoin_manifest){.variant.group_size = {size[0] ? size[0] : 256, 1, 1}};
    manifest->arena.escape = context->arena.escape;
    quoin_job job = {.context = context,
                     .arena = &context->arena,
                     .module = module,
                     .kernel = kernel,
                     .target_info = quoin_target_info_of(QUOIN_TARGET_KIND_METAL),
                     .program = {.target = b->desc.target, .manifest = manifest},
                     .manifest = manifest,
                     .verifier = {.context = context}};
    quoin_passes_run_common(&job);
    quoin_passes_run_target(&job);
    quoin_text msl = {.arena = job.arena};
    job.target_info->emit(context, &job.program, &msl);
    uint32_t local_bytes = static_local_bytes(msl.data);
    assert_true(local_bytes >= manifest->local_bytes);
    b->most.local_bytes = QUOIN_MAX(b->most.local_bytes, local_bytes);

    uint32_t count = job.program.entry->node_count;
    liveness l = {job.arena, count, QUOIN_NEW_ARRAY(job.arena, live_set, count), &b->most};
    walk_back(&l, &job.program.entry->body, empty_set(&l));
}

static void measure_file(quoin_context *context, void *argument) {
    build *b = argument;
    quoin_ir_module module = {0};
    quoin_front_link(context, &b->desc, 1, &module, &(quoin_text){.arena = &context->arena});
    for (size_t k = 0; k < module.kernels.count; k++) {
        quoin_manifest manifest;
        const quoin_ir_module *excerpt = quoin_ir_excerpt(context, &module, k, NULL);
        measure_kernel(context, b, excerpt, excerpt->kernels.items, &manifest);
        quoin_arena_release(&manifest.arena);
    }
}

static usage measure(quoin_unit_desc desc, uint32_t language) {
    build b = {.desc = desc};
    b.desc.target = quoin_target_info_of(QUOIN_TARGET_KIND_METAL)->default_target;
    b.desc.target.version = language;
    quoin_context context = {0};
    quoin_error *error = quoin_context_run(&context, measure_file, &b);
    if (error)
        fail_msg("%s", quoin_error_message(error));
    quoin_arena_release(&context.arena);
    return b.most;
}

/* ---- Tests ---- */

static void the_measure_sees_arrays_staging_and_what_a_loop_carries(void **state) {
    (void)state;
    quoin_unit_desc desc = {.source =
                                "kernel __attribute__((reqd_work_group_size(64, 1, 1)))\n"
                                "void k(global float16 *x, int n) {\n"
                                "    local bfloat inputs[16 * 16];\n"
                                "    float16 kept = x[0];\n"
                                "    quoin_tile_c sum = quoin_tile_fill(0);\n"
                                "    for (int i = 0; i < n; i++)\n"
                                "        sum = quoin_tile_mad(quoin_tile_load_a(inputs, 16),\n"
                                "            quoin_tile_load_b(inputs, 16), sum);\n"
                                "    quoin_tile_store((global float *)x, 16, sum);\n"
                                "    x[n] = kept;\n"
                                "}\n"};
    assert_int_equal(measure(desc, 310).local_bytes, 512);
    usage staged = measure(desc, 300);
    assert_int_equal(staged.local_bytes, 512 + 2 * 256);
    assert_int_equal(staged.float_words, 16 + 8 + 4 + 4);
}

static void every_shipped_kernel_fits_a_validated_group_and_a_threads_registers(void **state) {
    (void)state;
    static const struct {
        const char *options;
        uint32_t language;
    } builds[] = {{"", 320},
                  {"-D WIDE -D ROOMY", 310},
                  {"-D INPUT=bfloat", 300},
                  {"-D INPUT=bfloat -D WIDE", 300}};
    glob_t files;
    assert_int_equal(glob(QUOIN_SOURCE_DIR "/kernels/*.cl", 0, NULL, &files), 0);
    assert_int_equal(glob(QUOIN_SOURCE_DIR "/examples/*/*.cl", GLOB_APPEND, NULL, &files), 0);
    size_t misfits = 0;
    for (size_t i = 0; i < files.gl_pathc * QUOIN_COUNT(builds); i++) {
        size_t b = i % QUOIN_COUNT(builds);
        quoin_unit_desc desc = {.path = files.gl_pathv[i / QUOIN_COUNT(builds)],
                                .options = builds[b].options};
        if (strstr(desc.path, "gpt2.cl"))
            desc.options = "-D WIDTH=768 -D GELU=x";
        usage most = measure(desc, builds[b].language);
        print_message("%-15s %-24s %5u bytes, %3u words of floats, %3u in all\n",
                      strrchr(desc.path, '/') + 1, desc.options, most.local_bytes, most.float_words,
                      most.words);
        misfits += most.local_bytes > MAX_LOCAL_BYTES || most.float_words > MAX_FLOAT_WORDS ||
                   most.words > MAX_WORDS;
    }
    globfree(&files);
    assert_int_equal(misfits, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_measure_sees_arrays_staging_and_what_a_loop_carries),
        cmocka_unit_test(every_shipped_kernel_fits_a_validated_group_and_a_threads_registers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
