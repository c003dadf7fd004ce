#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static quoin_error *file_error(const char *verb, const char *path, int number) {
    return quoin_error_create(QUOIN_IO_FAILED, "cannot %s '%s': %s", verb, path, strerror(number));
}

static quoin_error *read_file(const char *path, bool must_trust, quoin_text *text) {
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return file_error("read", path, errno);
    struct stat status;
    int number = fstat(file, &status) ? errno : 0;
    if (!number && !S_ISREG(status.st_mode))
        number = S_ISDIR(status.st_mode) ? EISDIR : EINVAL;
    if (!number && must_trust &&
        ((status.st_uid && status.st_uid != geteuid()) || status.st_mode & (S_IWGRP | S_IWOTH)))
        number = EPERM;
    char block[8192];
    for (ssize_t size; !number && !text->failed && (size = read(file, block, sizeof block));) {
        if (size > 0)
            quoin_text_append(text, block, (size_t)size);
        else if (errno != EINTR)
            number = errno;
    }
    close(file);
    if (number)
        return file_error("read", path, number);
    return text->failed ? quoin_error_no_memory() : NULL;
}

quoin_error *quoin_file_read(const char *path, quoin_text *text) {
    return read_file(path, false, text);
}

quoin_error *quoin_file_read_trusted(const char *path, quoin_text *text) {
    return read_file(path, true, text);
}

quoin_error *quoin_file_create(const char *path, const void *bytes, size_t size) {
    /* Writing past this limit would end the process with a signal. */
    struct rlimit limit;
    if (!getrlimit(RLIMIT_FSIZE, &limit) && size > limit.rlim_cur)
        return file_error("write", path, EFBIG);
    int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0)
        return file_error("write", path, errno);
    int number = 0;
    for (size_t done = 0; done < size && !number;) {
        ssize_t step = write(file, (const char *)bytes + done, size - done);
        if (step >= 0)
            done += (size_t)step;
        else if (errno != EINTR)
            number = errno;
    }
    if (close(file) && !number)
        number = errno;
    if (!number)
        return NULL;
    unlink(path);
    return file_error("write", path, number);
}
