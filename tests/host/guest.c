#include "guest.h"

#include <glob.h>
#include <limits.h>
#include <locale.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#ifdef __APPLE__
extern char **environ;
#endif

static struct {
    char folder[PATH_MAX], **variables;
    struct rlimit descriptors;
    mode_t mask;
} before;

int guest_begin(void **state) {
    if (folder_begin(state))
        return 1;
    size_t count = 0;
    while (environ[count])
        count++;
    before.variables = given_memory(*state, (count + 1) * sizeof *environ);
    memcpy(before.variables, environ, count * sizeof *environ);
    before.mask = umask(022);
    getrlimit(RLIMIT_NOFILE, &before.descriptors);
    const char *folder = path_to(*state, "");
    return !getcwd(before.folder, sizeof before.folder) || chdir(folder) ||
           setenv("TMPDIR", folder, 1);
}

int guest_end(void **state) {
    static char *none[] = {NULL};
    environ = none;
    for (char **variable = before.variables; *variable; variable++)
        putenv(*variable);
    setlocale(LC_ALL, "C");
    signal(SIGCHLD, SIG_DFL);
    umask(before.mask);
    setrlimit(RLIMIT_NOFILE, &before.descriptors);
    return chdir(before.folder) | folder_end(state);
}

quoin_device *open_cpu(quoin_device_desc desc) {
    desc.name = "cpu";
    desc.cache_dir = desc.cache_dir ? desc.cache_dir : "";
    quoin_device *device;
    expect_success(quoin_device_open(&desc, &device));
    return device;
}

quoin_kernel *kernel_that_writes(quoin_device *device, int value) {
    char source[80];
    snprintf(source, sizeof source, "kernel void put(global int *out) { *out = %d; }", value);
    quoin_program *program = quoin_program_create(device, &(quoin_program_desc){.source = source});
    quoin_kernel *kernel = quoin_kernel_create(program, "put");
    quoin_program_release(program);
    return kernel;
}

quoin_error *run_kernel(quoin_device *device, quoin_kernel *kernel, int value) {
    quoin_stream *stream = quoin_device_stream(device);
    int got = 0;
    quoin_buffer *out = quoin_buffer_create(stream, &(quoin_buffer_desc){.size = sizeof got});
    quoin_launch(stream, kernel, &(quoin_launch_desc){QUOIN_ITEMS(1), QUOIN_ARGS(out)});
    quoin_error *error = quoin_read(stream, out, 0, &got, sizeof got);
    quoin_buffer_release(out);
    quoin_error_release(quoin_stream_sync(stream));
    if (!error)
        assert_int_equal(got, value);
    return error;
}

quoin_error *run_new_kernel(quoin_device *device, int value) {
    quoin_kernel *kernel = kernel_that_writes(device, value);
    quoin_error *error = run_kernel(device, kernel, value);
    quoin_kernel_release(kernel);
    return error;
}

void write_script(const char *path, const char *body) {
    char text[1024];
    snprintf(text, sizeof text, "#!/bin/sh\n%s\n", body);
    write_file(path, text);
    assert_int_equal(chmod(path, 0700), 0);
}

size_t count_files(const char *pattern) {
    glob_t found = {0};
    size_t count = glob(pattern, 0, NULL, &found) ? 0 : found.gl_pathc;
    globfree(&found);
    return count;
}

void skip_because(const char *reason) {
    print_message("skipped: %s\n", reason);
    skip();
}
