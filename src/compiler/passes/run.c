/* run.c: runs one pass, and then prints and verifies its result. */
#include <stdlib.h>
#include <string.h>

#include "compiler/passes/passes.h"

static const struct {
    const char *name;
    void (*run)(quoin_job *job, quoin_ir_function *function);
    quoin_ir_stage stage;
} passes[QUOIN_PASS_COUNT] = {
#define X(id, name, run, stage) [QUOIN_PASS_##id] = {name, run, QUOIN_STAGE_##stage},
    QUOIN_PASSES(X)
#undef X
};

static const quoin_pass common_passes[] = {
#define X(id, ...) QUOIN_PASS_##id,
    QUOIN_COMMON_PASSES(X)
#undef X
};

void quoin_passes_verify(quoin_job *job) {
    const quoin_ir_program *program = &job->program;
    for (size_t i = 0; i < program->functions.count; i++)
        quoin_ir_verify(&job->verifier, program->functions.items[i]);
    quoin_ir_verify(&job->verifier, program->entry);
    if (program->prologue)
        quoin_ir_verify(&job->verifier, program->prologue);
    if (program->coarsened)
        quoin_ir_verify(&job->verifier, program->coarsened);
}

/* Until the entry is inlined, its calls do not lead to the outlined functions, so list them. */
static void print_functions(quoin_job *job, quoin_ir_function *function) {
    QUOIN_LIST(quoin_ir_function *) shown = {0};
    QUOIN_PUSH(job->arena, shown, function);
    bool awaits_inlining = job->calls && function->stage == QUOIN_STAGE_SOURCE;
    for (size_t i = 0; awaits_inlining && i < job->module->functions.count; i++) {
        quoin_ir_function *outlined = quoin_outlined(job, job->module->functions.items[i]);
        if (outlined)
            QUOIN_PUSH(job->arena, shown, outlined);
    }
    quoin_ir_print_functions(job->arena, shown.items, shown.count, job->printer.text);
}

static void print_if_selected(quoin_job *job, quoin_pass pass, quoin_ir_function *function) {
    quoin_pass_printer *printer = &job->printer;
    uint32_t run = ++printer->run_counts[pass];
    if ((printer->pass && printer->pass != pass) || (printer->run && printer->run != run))
        return;
    quoin_text_format(printer->text, "%s; after %s:%u\n", printer->text->size ? "\n" : "",
                      passes[pass].name, run);
    if (job->program.entry)
        quoin_ir_print_program(&job->program, printer->text);
    else
        print_functions(job, function);
}

bool quoin_pass_run(quoin_job *job, quoin_pass pass, quoin_ir_function *function) {
    job->made_progress = false;
    passes[pass].run(job, function);

    quoin_ir_stage stage = passes[pass].stage;
    if (stage != QUOIN_STAGE_SOURCE) {
        QUOIN_ASSERT(function->stage < stage);
        function->stage = stage;
        for (size_t i = 0; job->program.entry && i < job->program.functions.count; i++)
            job->program.functions.items[i]->stage = stage;
    }
    if (job->printer.text)
        print_if_selected(job, pass, function);
    if (QUOIN_ASSERTIONS) {
        job->verifier.after = passes[pass].name;
        if (job->program.entry)
            quoin_passes_verify(job);
        else
            quoin_ir_verify(&job->verifier, function);
    }
    return job->made_progress;
}

/* The common passes and then the target's own; NONE after the last. */
static quoin_pass pass_at(const quoin_target_info *target, size_t index) {
    if (index < QUOIN_COUNT(common_passes))
        return common_passes[index];
    index -= QUOIN_COUNT(common_passes);
    return index < QUOIN_MAX_TARGET_PASSES ? target->passes[index] : QUOIN_PASS_NONE;
}

static quoin_pass find_pass(quoin_job *job, const char *name) {
    quoin_text names = {.arena = job->arena};
    quoin_pass pass;
    for (size_t i = 0; (pass = pass_at(job->target_info, i)); i++) {
        if (strcmp(name, passes[pass].name) == 0)
            return pass;
        quoin_text_format(&names, "%s%s", i ? ", " : "", passes[pass].name);
    }
    quoin_raise_error(job->context,
                      quoin_error_create(QUOIN_INVALID_ARGUMENT,
                                         "there is no pass '%s' for %s; its passes are %s", name,
                                         job->target_info->name, names.data));
}

void quoin_passes_print_after(quoin_job *job, const char *selector, quoin_text *text) {
    job->printer.text = text;
    if (strcmp(selector, "all") == 0)
        return;
    size_t length = strcspn(selector, ":");
    job->printer.pass = find_pass(job, quoin_arena_copy(job->arena, selector, length));
    if (!selector[length])
        return;

    enum { MAX_DIGITS = 9 };
    const char *number = selector + length + 1;
    size_t digits = strspn(number, "0123456789");
    if (!number[digits] && digits <= MAX_DIGITS)
        job->printer.run = (uint32_t)strtoul(number, NULL, 10);
    if (!job->printer.run)
        quoin_raise_error(job->context,
                          quoin_error_create(QUOIN_INVALID_ARGUMENT,
                                             "'%s' needs a run number of 1 or more after the colon",
                                             selector));
}

void quoin_passes_check_printed(quoin_job *job) {
    const quoin_pass_printer *printer = &job->printer;
    uint32_t count = printer->run_counts[printer->pass];
    if (printer->run > count)
        quoin_raise_error(job->context,
                          quoin_error_create(QUOIN_INVALID_ARGUMENT,
                                             "pass '%s' has no run %u for kernel '%s', only %u",
                                             passes[printer->pass].name, printer->run,
                                             job->manifest->name, count));
    if (printer->pass && !count)
        quoin_text_format(printer->text, "; %s does not run for kernel '%s'\n",
                          passes[printer->pass].name, job->manifest->name);
}
