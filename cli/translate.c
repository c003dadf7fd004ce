/* quoin check and quoin emit. Neither needs a device. */
#include <stdio.h>
#include <string.h>

#include "cli.h"

/* QUOIN_OUTPUT_NONE for an unknown name. */
static quoin_output find_output(const char *name) {
    static const char *const names[] = {[QUOIN_OUTPUT_METAL] = "metal",
                                        [QUOIN_OUTPUT_CUDA] = "cuda",
                                        [QUOIN_OUTPUT_CPU] = "cpu",
                                        [QUOIN_OUTPUT_IR] = "ir"};
    for (size_t i = QUOIN_OUTPUT_METAL; i < COUNT(names); i++)
        if (strcmp(name, names[i]) == 0)
            return (quoin_output)i;
    return QUOIN_OUTPUT_NONE;
}

static int parse_output(const call *c, quoin_translation_desc *desc) {
    desc->output = c->target ? find_output(c->target) : QUOIN_OUTPUT_NONE;
    desc->ir_target = c->ir_target ? find_output(c->ir_target) : QUOIN_OUTPUT_NONE;
    desc->ir_after = c->after;
    desc->flags =
        (c->proved ? QUOIN_TRANSLATE_PROVED : 0) | (c->explain ? QUOIN_TRANSLATE_EXPLAIN : 0);
    if (c->explain && desc->output == QUOIN_OUTPUT_IR)
        return wrong_call("with --explain, --target is metal, cuda or cpu");
    if (c->target && !desc->output)
        return wrong_call("--target is metal, cuda, cpu or ir, not '%s'", c->target);
    if (c->ir_target && (!desc->ir_target || desc->ir_target == QUOIN_OUTPUT_IR))
        return wrong_call("--ir-target is metal, cuda or cpu, not '%s'", c->ir_target);
    if ((c->after || c->ir_target) && desc->output != QUOIN_OUTPUT_IR)
        return wrong_call("%s needs --target ir", c->after ? "--after" : "--ir-target");
    return EXIT_OK;
}

static int translate(const call *c, const char *path, bool emit) {
    const quoin_program_desc program = {
        .path = path, .options = c->build_options, .bounds = c->bounds};
    quoin_translation_desc desc = {.kernel = c->kernel};
    memcpy(desc.group_size, c->group_size.size, sizeof desc.group_size);
    int status = parse_output(c, &desc);
    if (status)
        return status;

    quoin_translation *translation;
    quoin_error *error = quoin_translate(&program, &desc, &translation);
    if (error)
        return report_source(error);
    fputs(quoin_translation_log(translation), stderr);
    const char *text = quoin_translation_text(translation);
    if (emit && !*text)
        status = fail("'%s' has no kernels", path);
    else if (emit && c->output)
        status = save_file(c->output, "", 0, text, strlen(text));
    else if (emit || c->explain)
        fputs(text, stdout);
    quoin_translation_release(translation);
    return status;
}

static int check(const call *c) {
    int worst = EXIT_OK;
    for (size_t i = 0; i < c->word_count && worst != EXIT_USAGE; i++) {
        int status = translate(c, c->words[i], false);
        worst = status > worst ? status : worst;
    }
    return worst;
}

static int emit(const call *c) {
    if (!c->target)
        return wrong_call("emit needs --target metal, cuda, cpu or ir");
    return translate(c, c->words[0], true);
}

const command check_command = {
    .name = "check",
    .summary = "report the errors and warnings in kernel files",
    .usage = "check [OPTION]... FILE...",
    .help = "Checks kernel files, without a device. Prints nothing if all is well.\n\n"
            "  --target TARGET    also translate for metal, cuda or cpu, to find what it "
            "lacks\n"
            "  --explain          list the accesses that keep a bounds check, and why\n"
            "  --kernel NAME      just this kernel\n"
            "  --group-size X,Y,Z the group size to assume\n" BUILD_OPTIONS_HELP,
    .letters = "D:I:",
    .options = {OPTION_EXPLAIN, OPTION_GROUP_SIZE, OPTION_KERNEL, OPTION_OPTIONS, OPTION_TARGET},
    .least_words = 1,
    .most_words = SIZE_MAX,
    .run = check,
};

const command emit_command = {
    .name = "emit",
    .summary = "print the source that Quoin makes of a kernel",
    .usage = "emit --target metal|cuda|cpu|ir [OPTION]... FILE",
    .help = "Translates a kernel file, without a device.\n\n"
            "  --target TARGET    metal (MSL), cuda (CUDA C), cpu (SIMD C) or ir\n"
            "  --ir-target TARGET whose IR to show: metal, cuda or cpu (the default)\n"
            "  --after PASS       show the IR after each run of PASS, after PASS:N, or after all\n"
            "  --kernel NAME      just this kernel; otherwise each, one after another\n"
            "  --group-size X,Y,Z the group size to specialise on\n"
            "  --bounds MODE      report (the default), contain or off\n"
            "  --proved           the code for a launch that is proved in bounds\n"
            "  -o FILE            write here, not to standard output\n" BUILD_OPTIONS_HELP,
    .letters = "D:I:o:",
    .options = {OPTION_AFTER, OPTION_BOUNDS, OPTION_GROUP_SIZE, OPTION_IR_TARGET, OPTION_KERNEL,
                OPTION_OPTIONS, OPTION_PROVED, OPTION_TARGET},
    .least_words = 1,
    .most_words = 1,
    .run = emit,
};
