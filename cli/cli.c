/* Messages, memory and files. */
#include "cli.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

__attribute__((format(printf, 1, 0))) static void print_error(const char *format,
                                                              va_list arguments) {
    fflush(stdout);
    fputs("quoin: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
}

int fail(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    print_error(format, arguments);
    va_end(arguments);
    return EXIT_FAILED;
}

int wrong_call(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    print_error(format, arguments);
    va_end(arguments);
    return EXIT_USAGE;
}

int report(quoin_error *error) {
    if (!error)
        return EXIT_OK;
    fail("%s", quoin_error_message(error));
    quoin_error_release(error);
    return EXIT_FAILED;
}

int report_source(quoin_error *error) {
    quoin_code code = quoin_error_code(error);
    if (code != QUOIN_COMPILE_FAILED) {
        int status = report(error);
        return code == QUOIN_INVALID_ARGUMENT ? EXIT_USAGE : status;
    }
    fprintf(stderr, "%s\n", quoin_error_message(error));
    quoin_error_release(error);
    return EXIT_FAILED;
}

void *resize(void *memory, size_t size) {
    void *resized = realloc(memory, size ? size : 1);
    if (!resized)
        exit(fail("the host has no memory for %s", format_bytes(size).text));
    return resized;
}

void append(char **text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    size_t used = *text ? strlen(*text) : 0;
    size_t more = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    *text = resize(*text, used + more);
    va_start(arguments, format);
    vsnprintf(*text + used, more, format, arguments);
    va_end(arguments);
}

int save_file(const char *path, const void *head, size_t head_size, const void *body, size_t size) {
    /* A rename would replace a link, a pipe or a terminal, where it should write to it. */
    struct stat status;
    bool exists = lstat(path, &status) == 0;
    char *temporary = NULL;
    if (!exists || S_ISREG(status.st_mode))
        append(&temporary, "%s.%ld.part", path, (long)getpid());

    FILE *file = temporary ? fopen(temporary, "wbx") : fopen(path, "wb");
    bool saved = file && fwrite(head, 1, head_size, file) == head_size &&
                 fwrite(body, 1, size, file) == size;
    if (saved && exists && temporary)
        saved = fchmod(fileno(file), status.st_mode & 0777) == 0;
    if (file && fclose(file) != 0)
        saved = false;
    if (saved && temporary)
        saved = rename(temporary, path) == 0;
    if (!saved) {
        fail("cannot write '%s': %s", path, strerror(errno));
        if (file && temporary)
            unlink(temporary);
    }
    free(temporary);
    return saved ? EXIT_OK : EXIT_FAILED;
}

byte_text format_bytes(uint64_t bytes) {
    static const char *const units[] = {"bytes", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    size_t unit = 0;
    double amount = (double)bytes;
    for (; amount >= 1024; unit++)
        amount /= 1024;
    byte_text result;
    snprintf(result.text, sizeof result.text, "%.*f %s", amount != (double)(int)amount, amount,
             units[unit]);
    return result;
}
