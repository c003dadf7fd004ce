/* quoin run */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "argument.h"

typedef struct job {
    const call *call;
    quoin_device *device;
    quoin_stream *stream;
    quoin_program *program;
    quoin_kernel *kernel;
    argument *arguments;
    size_t count;
} job;

/* The kernel's name is the second word, unless that is already an argument. */
static bool names_kernel(const call *c) {
    return c->word_count > 1 && !strchr(c->words[1], '=');
}

static int find_kernel(job *j) {
    const call *c = j->call;
    j->program = quoin_program_create(j->device, &(quoin_program_desc){.path = c->words[0],
                                                                       .options = c->build_options,
                                                                       .bounds = c->bounds});
    int status = report_source(quoin_program_check(j->program));
    if (status)
        return status;
    fputs(quoin_program_log(j->program), stderr);

    size_t count = quoin_program_kernel_count(j->program);
    char *names = NULL;
    for (size_t i = 0; i < count; i++) {
        const char *name = quoin_program_kernel_name(j->program, i);
        if (names_kernel(c) ? strcmp(name, c->words[1]) == 0 : count == 1)
            j->kernel = quoin_kernel_create(j->program, name);
        append(&names, "%s%s", i ? ", " : "", name);
    }
    if (j->kernel)
        status = report_source(quoin_kernel_check(j->kernel));
    else if (!count)
        status = fail("'%s' has no kernels", c->words[0]);
    else if (names_kernel(c))
        status = wrong_call("'%s' has no kernel '%s'; it has %s", c->words[0], c->words[1], names);
    else
        status = wrong_call("name one of the kernels in '%s': %s", c->words[0], names);
    free(names);
    return status;
}

/* The argument that a word NAME=TEXT names. If there is none, prints why and returns NULL. */
static argument *find_argument(const job *j, const char *word) {
    size_t length = strcspn(word, "=");
    if (!word[length] || !word[length + 1]) {
        wrong_call("'%s' should have the form NAME=VALUE", word);
        return NULL;
    }
    char *names = NULL;
    for (size_t i = 0; i < j->count; i++) {
        const char *name = j->arguments[i].parameter->name;
        if (strlen(name) == length && strncmp(name, word, length) == 0) {
            free(names);
            return &j->arguments[i];
        }
        append(&names, "%s%s", i ? ", " : "", name);
    }
    wrong_call("kernel '%s' has no parameter '%.*s'; it has %s",
               quoin_kernel_describe(j->kernel)->name, (int)length, word, names ? names : "none");
    free(names);
    return NULL;
}

static int prepare_arguments(job *j) {
    const call *c = j->call;
    j->count = quoin_kernel_describe(j->kernel)->parameter_count;
    j->arguments = resize(NULL, j->count * sizeof *j->arguments);
    for (size_t i = 0; i < j->count; i++)
        j->arguments[i] = (argument){.parameter = quoin_kernel_parameter(j->kernel, i)};

    for (size_t i = 1 + names_kernel(c); i < c->word_count; i++) {
        argument *a = find_argument(j, c->words[i]);
        if (!a)
            return EXIT_USAGE;
        if (a->text)
            return wrong_call("parameter '%s' is given twice", a->parameter->name);
        a->text = strchr(c->words[i], '=') + 1;
    }
    int status = EXIT_OK;
    for (argument *a = j->arguments; a < j->arguments + j->count; a++)
        if (!a->text)
            status = wrong_call("parameter '%s' (%s) needs an argument", a->parameter->name,
                                a->parameter->type_name);
    for (size_t i = 0; !status && i < j->count; i++)
        status = argument_prepare(&j->arguments[i], j->stream);
    for (size_t i = 0; !status && i < c->save_count; i++) {
        const argument *a = find_argument(j, c->saves[i]);
        if (!a)
            return EXIT_USAGE;
        if (!a->buffer)
            return wrong_call("cannot save '%s': it is not a buffer", a->parameter->name);
    }
    return status;
}

static bool is_written(const argument *a) {
    return a->buffer && a->parameter->role & QUOIN_ROLE_OUT;
}

/* Each repetition starts from the same data. */
static int launch(const job *j, uint64_t *least_ns) {
    const call *c = j->call;
    quoin_arg *args = resize(NULL, j->count * sizeof *args);
    for (size_t i = 0; i < j->count; i++)
        args[i] = j->arguments[i].arg;
    quoin_launch_desc desc = {.dimensions = c->items.dimensions + c->groups.dimensions,
                              .args = args,
                              .arg_count = j->count};
    memcpy(desc.items, c->items.size, sizeof desc.items);
    memcpy(desc.groups, c->groups.size, sizeof desc.groups);
    memcpy(desc.group_size, c->group_size.size, sizeof desc.group_size);

    quoin_code code = QUOIN_OK;
    quoin_error *error = NULL;
    for (size_t round = 0; !error && round < c->repeat; round++) {
        for (const argument *a = j->arguments; round && a < j->arguments + j->count; a++)
            if (is_written(a))
                quoin_write(j->stream, a->buffer, 0, a->array.data, a->array.size);
        quoin_timing timing;
        quoin_profile *profile = quoin_profile_begin(j->stream);
        code = quoin_launch(j->stream, j->kernel, &desc);
        error = quoin_profile_end(profile, &timing);
        if (!round || timing.device_ns < *least_ns)
            *least_ns = timing.device_ns;
    }
    free(args);
    if (!error)
        return EXIT_OK;
    /* The message's last line is about the profile, which the user did not ask for. */
    const char *message = quoin_error_message(error), *last = strrchr(message, '\n');
    fail("the launch failed: %.*s", last ? (int)(last - message) : (int)strlen(message), message);
    quoin_error_release(error);
    return code == QUOIN_INVALID_ARGUMENT ? EXIT_USAGE : EXIT_FAILED;
}

static void print_timing(const job *j, uint64_t device_ns) {
    uint64_t bytes = 0;
    for (const argument *a = j->arguments; a < j->arguments + j->count; a++)
        if (a->buffer)
            bytes += a->array.size * (is_written(a) + (a->parameter->role & QUOIN_ROLE_IN));
    printf("%s on %s: ", quoin_kernel_describe(j->kernel)->name,
           quoin_device_describe(j->device)->name);
    if (!device_ns) {
        puts("the device gave no time");
        return;
    }
    bool brief = device_ns < 1000000;
    printf("%.4g %s, %.4g GB/s over %s\n", (double)device_ns / (brief ? 1e3 : 1e6),
           brief ? "us" : "ms", (double)bytes / (double)device_ns, format_bytes(bytes).text);
}

/* Nothing is saved unless every output could be read. */
static int report_outputs(const job *j) {
    int status = EXIT_OK;
    for (argument *a = j->arguments; !status && a < j->arguments + j->count; a++) {
        if (is_written(a)) {
            status = report(quoin_read(j->stream, a->buffer, 0, a->array.data, a->array.size));
            if (!status)
                argument_print(a);
        }
    }
    for (size_t i = 0; !status && i < j->call->save_count; i++) {
        const char *word = j->call->saves[i];
        status = npy_save(strchr(word, '=') + 1, &find_argument(j, word)->array);
    }
    return status;
}

static int run(const call *c) {
    if (!c->items.dimensions == !c->groups.dimensions)
        return wrong_call("run needs a grid: either --items or --groups");
    job j = {.call = c};
    uint64_t device_ns = 0;
    int status = report(quoin_device_open(&(quoin_device_desc){.name = c->device}, &j.device));
    if (status)
        return status;
    j.stream = quoin_device_stream(j.device);
    status = find_kernel(&j);
    size_t shown = strlen(quoin_program_log(j.program));
    if (!status && !(status = prepare_arguments(&j)) && !(status = launch(&j, &device_ns))) {
        /* The device's compiler may have added warnings. */
        fputs(quoin_program_log(j.program) + shown, stderr);
        print_timing(&j, device_ns);
        status = report_outputs(&j);
    }
    for (size_t i = 0; i < j.count; i++)
        argument_release(&j.arguments[i]);
    free(j.arguments);
    QUOIN_RELEASE(j.kernel, j.program, j.device);
    return status;
}

const command run_command = {
    .name = "run",
    .summary = "run a kernel on numbers and .npy files, and time it",
    .usage = "run FILE [KERNEL] --items X,Y,Z [NAME=VALUE]... [--save NAME=FILE]... [OPTION]...",
    .help =
        "Runs a kernel, and prints its device time, its bandwidth and the start of each buffer\n"
        "that it wrote. KERNEL may be left out if the file has just one. Give each parameter\n"
        "by its name:\n\n"
        "  x=x.npy            a buffer, or a struct, from a NumPy file of the same type\n"
        "  y=zeros:480,640    a buffer of zeros with this shape\n"
        "  p=null             a null pointer\n"
        "  a=2.5  v=1,2,3,4   a scalar, a vector\n"
        "  tile=local:256     local memory for this many elements\n\n"
        "  --items X,Y,Z      the grid, in work-items, on one to three axes\n"
        "  --groups X,Y,Z     or in whole groups\n"
        "  --group-size X,Y,Z otherwise Quoin chooses\n"
        "  --save NAME=FILE   save this buffer afterwards, as .npy\n"
        "  --repeat N         run N times on the same data, and give the least time\n"
        "  --device NAME      otherwise QUOIN_DEVICE, or the best one\n"
        "  --bounds MODE      report (the default), contain or off\n" BUILD_OPTIONS_HELP
        "\nexample: quoin run saxpy.cl saxpy --items 1000 y=y.npy x=x.npy a=2 --save y=out.npy\n",
    .letters = "D:I:",
    .options = {OPTION_BOUNDS, OPTION_DEVICE, OPTION_GROUP_SIZE, OPTION_GROUPS, OPTION_ITEMS,
                OPTION_OPTIONS, OPTION_REPEAT, OPTION_SAVE},
    .least_words = 1,
    .most_words = SIZE_MAX,
    .run = run,
};
