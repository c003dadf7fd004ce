#include "base/code_folder.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#ifdef __APPLE__
#include <sys/mount.h>
#else
#include <sys/statvfs.h>
#include <sys/vfs.h>
#endif

#include "base/file.h"

#ifdef __APPLE__
enum { NO_EXECUTION = MNT_NOEXEC };

static bool is_local(const struct statfs *disk) {
    return disk->f_flags & MNT_LOCAL;
}
#else
enum { NO_EXECUTION = ST_NOEXEC };

/* Linux has no flag for this, so a file system that is not listed counts as a network's. */
static bool is_local(const struct statfs *disk) {
    static const uint32_t types[] = {
        0x0000ef53, /* ext2, ext3 and ext4 */
        0x58465342, /* XFS */
        0x9123683e, /* Btrfs */
        0x2fc12fc1, /* ZFS */
        0xf2f52010, /* F2FS */
        0x01021994, /* tmpfs */
        0x794c7630, /* overlayfs */
        0x73717368, /* SquashFS */
    };
    for (size_t i = 0; i < QUOIN_COUNT(types); i++)
        if ((uint32_t)disk->f_type == types[i])
            return true;
    return false;
}
#endif

/* Others may add files to a sticky folder, such as /tmp, but cannot replace the user's. */
static quoin_error *check_writers(const char *path, uid_t user, bool may_be_sticky) {
    struct stat status;
    if (lstat(path, &status))
        return quoin_file_error("find", path, errno);
    bool is_open =
        status.st_mode & (S_IWGRP | S_IWOTH) && !(may_be_sticky && status.st_mode & S_ISVTX);
    if (is_open || !S_ISDIR(status.st_mode) || (status.st_uid && status.st_uid != user))
        return quoin_error_create(QUOIN_IO_FAILED, "other users can change '%s'", path);
    return NULL;
}

quoin_error *quoin_code_folder_resolve(const char *folder, char resolved[PATH_MAX]) {
    struct statfs disk;
    if (!realpath(folder, resolved) || statfs(resolved, &disk))
        return quoin_file_error("find", folder, errno);
    if (disk.f_flags & NO_EXECUTION)
        return quoin_error_create(QUOIN_IO_FAILED, "'%s' is mounted noexec", folder);
    if (!is_local(&disk))
        return quoin_error_create(QUOIN_IO_FAILED, "'%s' may not be on a local disk", folder);

    /* From the top, so that each folder is checked when its name can no longer be taken over. */
    uid_t user = geteuid();
    quoin_error *error = NULL;
    for (char *slash = resolved; !error && (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        error = check_writers(resolved, user, true);
    }
    return error ? error : check_writers(resolved, user, false);
}
