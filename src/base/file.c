#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/assert.h"
#include "base/modes.h"
#include "base/os.h"

quoin_error *quoin_file_error(const char *verb, const char *path, int number) {
    quoin_error *error =
        quoin_error_create(number == ENOMEM ? QUOIN_OUT_OF_MEMORY : QUOIN_IO_FAILED,
                           "cannot %s '%s': %s", verb, path, quoin_errno_text(number));
    errno = number;
    return error;
}

bool quoin_errno_is_shortage(int number) {
    return number == EMFILE || number == ENFILE || number == ENOMEM || number == EAGAIN;
}

int quoin_path_absolute(const char *path, char absolute[PATH_MAX]) {
    size_t used = 0;
    if (*path != '/') {
        if (!getcwd(absolute, PATH_MAX))
            return errno == ERANGE ? ENAMETOOLONG : errno;
        used = strlen(absolute);
        if (absolute[used - 1] != '/')
            absolute[used++] = '/';
    }
    size_t size = strlen(path) + 1;
    if (size > PATH_MAX - used)
        return ENAMETOOLONG;
    memcpy(absolute + used, path, size);
    return 0;
}

int quoin_file_adopt(int file) {
    if (file < 0)
        return file;
    if (file > STDERR_FILENO) {
        fcntl(file, F_SETFD, FD_CLOEXEC);
        return file;
    }
    int moved = fcntl(file, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(file);
    if (moved < 0)
        errno = EMFILE;
    return moved;
}

int quoin_file_open(const char *path, int flags, mode_t mode) {
    int file;
    while ((file = open(path, flags | O_CLOEXEC | O_NOCTTY, mode)) < 0 && errno == EINTR) {
    }
    return quoin_file_adopt(file);
}

bool quoin_file_may_reach(uint64_t size) {
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) || size <= limit.rlim_cur;
}

int quoin_file_write(int file, const void *bytes, size_t size, off_t offset) {
    for (size_t done = 0; done < size;) {
        const char *rest = (const char *)bytes + done;
        ssize_t step = offset < 0 ? write(file, rest, size - done)
                                  : pwrite(file, rest, size - done, offset + (off_t)done);
        if (step >= 0)
            done += (size_t)step;
        else if (errno != EINTR)
            return errno;
    }
    return 0;
}

static bool is_trusted(const struct stat *status) {
    return (!status->st_uid || status->st_uid == geteuid()) &&
           !(status->st_mode & (S_IWGRP | S_IWOTH));
}

static quoin_error *read_file(const char *path, bool must_trust, quoin_text *text) {
    int file = quoin_file_open(path, O_RDONLY | O_NONBLOCK, 0);
    if (file < 0)
        return quoin_file_error("read", path, errno);
    struct stat status;
    int number = fstat(file, &status) ? errno : 0;
    if (!number && !S_ISREG(status.st_mode))
        number = S_ISDIR(status.st_mode) ? EISDIR : EINVAL;
    if (!number && must_trust && !is_trusted(&status))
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
        return quoin_file_error("read", path, number);
    return text->failed ? quoin_error_no_memory() : NULL;
}

quoin_error *quoin_file_read(const char *path, quoin_text *text) {
    return read_file(path, false, text);
}

quoin_error *quoin_file_read_trusted(const char *path, quoin_text *text) {
    return read_file(path, true, text);
}

bool quoin_file_holds(const char *path, const void *bytes, size_t size) {
    int file = quoin_file_open(path, O_RDONLY | O_NONBLOCK | O_NOFOLLOW, 0);
    if (file < 0)
        return false;
    struct stat status;
    bool same = !fstat(file, &status) && S_ISREG(status.st_mode) && is_trusted(&status) &&
                (uint64_t)status.st_size == size;
    char block[8192];
    for (size_t done = 0; same && done < size;) {
        ssize_t step = read(file, block, QUOIN_MIN(sizeof block, size - done));
        if (step < 0 && errno == EINTR)
            continue;
        same = step > 0 && !memcmp(block, (const char *)bytes + done, (size_t)step);
        done += (size_t)step;
    }
    close(file);
    return same;
}

static quoin_error *create(const char *path, const void *bytes, size_t size,
                           quoin_file_access access) {
    if (!quoin_file_may_reach(size))
        return quoin_file_error("write", path, EFBIG);
    static const mode_t modes[] = {
        [QUOIN_FILE_PRIVATE] = 0600, [QUOIN_FILE_READ_ONLY] = 0400, [QUOIN_FILE_UMASK] = 0666};
    int file = quoin_file_open(path, O_WRONLY | O_CREAT | O_EXCL, modes[access]);
    if (file < 0)
        return quoin_file_error("write", path, errno);
    if (access != QUOIN_FILE_UMASK)
        fchmod(file, modes[access]);
    int number = quoin_file_write(file, bytes, size, -1);
    if (close(file) && !number && errno != EINTR)
        number = errno;
    if (!number)
        return NULL;
    unlink(path);
    return quoin_file_error("write", path, number);
}

quoin_error *quoin_file_create(const char *path, const void *bytes, size_t size) {
    return create(path, bytes, size, QUOIN_FILE_PRIVATE);
}

void quoin_file_make_folders(char *path, quoin_file_access access) {
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        if (access == QUOIN_FILE_UMASK)
            mkdir(path, 0777);
        else if (!mkdir(path, 0700))
            chmod(path, 0700);
    }
}

quoin_error *quoin_file_publish(const char *path, const void *bytes, size_t size,
                                quoin_file_access access) {
    QUOIN_DEFER_CANCELLATION;
    static atomic_uint count;
    QUOIN_ASSERT(*path == '/');
    const char *extension = strchr(strrchr(path, '/'), '.');
    QUOIN_ASSERT(extension);
    char partial[PATH_MAX];
    if (snprintf(partial, sizeof partial, "%.*s" QUOIN_FILE_PARTIAL "%x-%x-%" PRIx64,
                 (int)(extension - path), path, (unsigned)getpid(), count++,
                 quoin_now_ns()) >= (int)sizeof partial)
        return quoin_file_error("write", path, ENAMETOOLONG);
    quoin_file_make_folders(partial, access);
    quoin_error *error = create(partial, bytes, size, access);
    if (!error && rename(partial, path)) {
        error = quoin_file_error("write", path, errno);
        unlink(partial);
    }
    return error;
}
