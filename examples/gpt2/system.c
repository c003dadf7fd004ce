/* system.c: errors, memory and mapped files. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "gpt2.h"

void die(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fputs("gpt2: ", stderr);
    vfprintf(stderr, format, arguments);
    fputs("\n", stderr);
    va_end(arguments);
    fflush(stdout);
    _Exit(EXIT_FAILURE);
}

void check(quoin_error *error) {
    if (error)
        die("%s", quoin_error_message(error));
}

void *allocate(size_t count, size_t size) {
    void *memory = calloc(count + 1, size);
    if (!memory)
        die("out of memory");
    return memory;
}

void deallocate(void *memory) {
    free(memory);
}

bool file_exists(const char *name) {
    return access(name, F_OK) == 0;
}

const char *map_file(const char *name, size_t limit, size_t *size) {
    struct stat status;
    int file = open(name, O_RDONLY | O_NONBLOCK);
    if (file < 0 || fstat(file, &status) != 0)
        die("cannot open %s: %s", name, strerror(errno));
    if (!S_ISREG(status.st_mode) || !status.st_size)
        die("%s is empty, or not a file", name);
    *size = (size_t)status.st_size;
    if (*size > limit)
        die("%s passes the limit of %zu MiB", name, limit >> 20);
    const char *bytes = mmap(NULL, *size, PROT_READ, MAP_PRIVATE, file, 0);
    if (bytes == MAP_FAILED)
        die("cannot map %s: %s", name, strerror(errno));
    close(file);
    return bytes;
}
