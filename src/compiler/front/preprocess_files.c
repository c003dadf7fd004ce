/* preprocess_files.c: finding and reading the program's files.
 *
 * Each path is read from the disk once, and then kept in a table. The descriptor may put files into
 * that table beforehand. So with the files that one run has used, another makes the same searches
 * with the same results, and needs no disk.
 */
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/modes.h"
#include "compiler/front/hint.h"
#include "compiler/front/preprocess_state.h"

enum { MAX_PATH_BYTES = 4096 };

/* The files that any program can include as <quoin/NAME>. */
extern const quoin_embedded_file quoin_header_files[];

/* A header, or the file at one path. */
typedef struct known_file {
    const char *name, *text;
    size_t size;
    quoin_file_identity *identity;
    bool is_on_disk;    /* or stands for a file that is */
    bool is_borrowed;   /* the text is the caller's */
    bool needs_listing; /* it belongs among the used headers, and is not there yet */
} known_file;

/* No file is on these devices. They hold Quoin's own headers, and those that stand for files. */
#define OWN_DEVICE UINT64_MAX
#define NUMBERED_DEVICE (UINT64_MAX - 1)

static quoin_file_identity *identify(quoin_preprocessor *pp, uint64_t device, uint64_t inode) {
    const uint64_t key[] = {device, inode};
    quoin_name *name =
        quoin_name_intern(pp->context, &pp->identities, (const char *)key, sizeof key);
    if (!name->entry)
        name->entry = QUOIN_NEW(&pp->context->arena, quoin_file_identity);
    return name->entry;
}

static void charge(quoin_preprocessor *pp, size_t *total, quoin_location place, const char *path,
                   uint64_t size) {
    if (size > QUOIN_MAX_SOURCE_BYTES - *total)
        quoin_raise(pp->context, place, "with '%s', the source passes the limit of %d MiB", path,
                    QUOIN_MAX_SOURCE_BYTES >> 20);
    *total += size;
}

/* A place with no source means that the file is the program itself, and not an #include. */
static _Noreturn void fail_to_read(quoin_preprocessor *pp, quoin_location place, const char *path,
                                   const char *reason) {
    if (place.source)
        quoin_raise(pp->context, place, "cannot read '%s': %s", path, reason);
    quoin_raise_error(pp->context,
                      quoin_error_create(QUOIN_IO_FAILED, "cannot read '%s': %s", path, reason));
}

static void record(quoin_text *inputs, const char *bytes, uint64_t size) {
    quoin_text_append(inputs, &size, sizeof size);
    quoin_text_append(inputs, bytes, size);
}

static void push(quoin_preprocessor *pp, const char *path, const char *text, size_t size,
                 quoin_file_identity *identity) {
    record(pp->inputs, path, strlen(path));
    record(pp->inputs, text, size);
    size_t mark = size >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    quoin_source *source = QUOIN_NEW(&pp->context->arena, quoin_source);
    *source = (quoin_source){.name = path, .text = text + mark, .size = size - mark};
    quoin_location start = {source, 0, 1};
    pp->files[pp->file_count++] =
        (quoin_open_file){.lexer = quoin_lexer_start(pp->context, pp->names, start, source->size),
                          .path = path,
                          .identity = identity,
                          .outer_conditionals = pp->conditionals.count};
}

/* Returns an errno, or 0. Reads less if the file has shrunk. */
static int read_bytes(const char *path, char *bytes, size_t *size) {
    int file = quoin_file_open(path, O_RDONLY | O_NONBLOCK, 0), error = 0;
    if (file < 0)
        return errno;
    size_t done = 0;
    while (done < *size && !error) {
        ssize_t count = read(file, bytes + done, *size - done);
        if (count == 0)
            break;
        if (count > 0)
            done += (size_t)count;
        else if (errno != EINTR)
            error = errno;
    }
    close(file);
    *size = done;
    return error;
}

/* False for a file that has `#pragma once`, and has been included. */
static bool may_push(quoin_preprocessor *pp, quoin_location place, const known_file *file) {
    if (file->identity->is_once)
        return false;
    if (pp->file_count > QUOIN_MAX_INCLUDE_DEPTH)
        quoin_raise(pp->context, place, "includes pass the depth limit of %d",
                    QUOIN_MAX_INCLUDE_DEPTH);
    return true;
}

static known_file *in_memory(quoin_preprocessor *pp, const char *name, const char *text) {
    known_file *file = QUOIN_NEW(&pp->context->arena, known_file);
    *file =
        (known_file){name, text, .identity = QUOIN_NEW(&pp->context->arena, quoin_file_identity),
                     .is_borrowed = true};
    return file;
}

/* Converts a file that starts with a byte order mark of UTF-16. An unpaired surrogate stays as it
 * is, for the lexer to refuse if it is outside a comment. */
static void convert_utf16(quoin_preprocessor *pp, known_file *file) {
    const uint8_t *bytes = (const uint8_t *)file->text;
    if (file->size < 2 || bytes[0] < 0xfe || (bytes[0] ^ bytes[1]) != 1)
        return;
    size_t high = bytes[0] == 0xff;
    quoin_text text = {.arena = &pp->context->arena};
    for (size_t i = 2; i + 1 < file->size; i += 2) {
        uint32_t code = (uint32_t)bytes[i + high] << 8 | bytes[i + !high];
        if (code >> 10 == 0x36 && i + 3 < file->size && bytes[i + 2 + high] >> 2 == 0x37) {
            i += 2;
            code =
                0x10000 + ((code & 0x3ff) << 10 | (bytes[i + high] & 3u) << 8 | bytes[i + !high]);
        }
        quoin_append_utf8(&text, code);
    }
    file->text = quoin_text_string(&text);
    file->size = text.size;
}

static known_file *read_file(quoin_preprocessor *pp, quoin_location place, const char *path,
                             const struct stat *status) {
    quoin_arena *arena = &pp->context->arena;
    if (!S_ISREG(status->st_mode))
        fail_to_read(pp, place, path, "it is not a regular file");
    charge(pp, &pp->read_bytes, place, path, (uint64_t)status->st_size);
    size_t size = (size_t)status->st_size;
    char *text = quoin_arena_alloc(arena, size + 1, 1);
    int error = read_bytes(path, text, &size);
    if (quoin_errno_is_shortage(error)) /* no fault of the source */
        quoin_raise_error(pp->context, quoin_file_error("read", path, error));
    if (error)
        fail_to_read(pp, place, path, quoin_errno_text(error));
    known_file *file = QUOIN_NEW(arena, known_file);
    *file = (known_file){path, text, size,
                         identify(pp, (uint64_t)status->st_dev, (uint64_t)status->st_ino),
                         .is_on_disk = true};
    convert_utf16(pp, file);
    return file;
}

/* A listed file is a string. A NUL may stand in comments and quotes, where \000 is the same. */
static const char *as_string(quoin_preprocessor *pp, const known_file *file) {
    if (strlen(file->text) == file->size)
        return file->text;
    quoin_text text = {.arena = &pp->context->arena};
    for (const char *at = file->text; at < file->text + file->size; at++)
        quoin_text_append(&text, *at ? at : "\\000", *at ? 1 : 4);
    return text.data;
}

static void use(quoin_preprocessor *pp, quoin_location place, known_file *file) {
    if (file->is_borrowed) {
        file->size = strlen(file->text);
        charge(pp, &pp->read_bytes, place, file->name, file->size);
        file->text = quoin_arena_copy(&pp->context->arena, file->text, file->size);
    }
    if (file->needs_listing && file->is_on_disk && !file->identity->number)
        file->identity->number = ++pp->numbered_files;
    if (file->needs_listing)
        QUOIN_PUSH(
            &pp->context->arena, pp->used,
            (quoin_unit_header){file->name, as_string(pp, file), .file = file->identity->number});
    file->is_borrowed = file->needs_listing = false;
}

static void open_file(quoin_preprocessor *pp, quoin_location place, known_file *file) {
    bool is_wanted = may_push(pp, place, file);
    if (is_wanted || file->needs_listing)
        use(pp, place, file);
    if (!is_wanted)
        return;
    charge(pp, &pp->source_bytes, place, file->name, file->size);
    push(pp, file->name, file->text, file->size, file->identity);
    const char *text = file->text;
    if (file->size >= 2 && (!memcmp(text, "\xff\xfe", 2) || !memcmp(text, "\xfe\xff", 2)))
        quoin_raise(pp->context, (quoin_location){0}, "'%s' is in UTF-16; give it as UTF-8",
                    file->name);
}

/* Of several with one name, the first counts. */
static void add_given(quoin_preprocessor *pp, const quoin_unit_header *header) {
    quoin_name *name = quoin_name_intern(pp->context, header->file ? &pp->paths : &pp->headers,
                                         header->name, strlen(header->name));
    if (name->entry)
        return;
    known_file *file = name->entry = in_memory(pp, name->text, header->source);
    file->needs_listing = true;
    file->is_on_disk = header->file;
    if (header->file)
        file->identity = identify(pp, NUMBERED_DEVICE, header->file);
}

void quoin_preprocess_open(quoin_preprocessor *pp, const quoin_unit_desc *desc) {
    quoin_arena *arena = &pp->context->arena;
    const char *path = quoin_arena_string(arena, desc->path ? desc->path : "<source>");
    quoin_location nowhere = {0};
    pp->desc = desc;
    for (size_t i = 0; i < desc->header_count; i++)
        add_given(pp, &desc->headers[i]);
    struct stat status;
    if (!desc->source && stat(path, &status) != 0)
        fail_to_read(pp, nowhere, path, quoin_errno_text(errno));
    open_file(pp, nowhere,
              desc->source ? in_memory(pp, path, desc->source)
                           : read_file(pp, nowhere, path, &status));
}

/* ---- Searching ---- */

static known_file *find_in(const quoin_names *table, const char *name) {
    const quoin_name *found = quoin_name_find(table, name, strlen(name));
    return found ? found->entry : NULL;
}

static known_file *find_file(quoin_preprocessor *pp, quoin_location place, const char *path) {
    known_file *file = find_in(&pp->paths, path);
    struct stat status;
    if (file || pp->desc->is_sealed || stat(path, &status) != 0 || S_ISDIR(status.st_mode))
        return file;
    quoin_name *name = quoin_name_intern(pp->context, &pp->paths, path, strlen(path));
    file = name->entry = read_file(pp, place, name->text, &status);
    file->needs_listing = true;
    return file;
}

/* The folder's path has length bytes, and 0 means the working folder. False if it is too long. */
static bool join(char path[MAX_PATH_BYTES], const char *folder, size_t length, const char *name) {
    if (length + 1 + strlen(name) >= MAX_PATH_BYTES)
        return false;
    memcpy(path, folder, length);
    if (length > 0 && path[length - 1] != '/')
        path[length++] = '/';
    memcpy(path + length, name, strlen(name) + 1);
    return true;
}

static known_file *find_own_header(quoin_preprocessor *pp, const char *name) {
    static const char folder[] = "quoin/";
    if (strncmp(name, folder, strlen(folder)) != 0)
        return NULL;
    for (size_t i = 0; quoin_header_files[i].name; i++) {
        if (strcmp(quoin_header_files[i].name, name + strlen(folder)) == 0) {
            known_file *file = in_memory(pp, name, quoin_header_files[i].text);
            file->identity = identify(pp, OWN_DEVICE, i);
            return file;
        }
    }
    return NULL;
}

static const char *name_of(quoin_preprocessor *pp, const quoin_token *header) {
    return quoin_arena_copy(&pp->context->arena, header->text + 1, header->length - 2);
}

/* A given header is in no real folder, so "." and ".." are resolved in the text of the path. */
static known_file *find_given(quoin_preprocessor *pp, const char *path) {
    known_file *exact = find_in(&pp->headers, path);
    char plain[MAX_PATH_BYTES];
    size_t size = 0;
    if (exact || strlen(path) >= sizeof plain)
        return exact;
    for (size_t length; *path; path += length) {
        length = strcspn(path, "/");
        length += path[length] == '/';
        if (!strncmp(path, "../", 3)) {
            if (!size)
                return NULL;
            for (size--; size && plain[size - 1] != '/';)
                size--;
        } else if (strncmp(path, "./", 2) != 0) {
            memcpy(plain + size, path, length);
            size += length;
        }
    }
    plain[size] = 0;
    return find_in(&pp->headers, plain);
}

/* Searches the -I folders from *folder on, and leaves that after the one that has the file. */
static known_file *find_in_folders(quoin_preprocessor *pp, quoin_location place, const char *name,
                                   size_t *folder) {
    char path[MAX_PATH_BYTES];
    known_file *file = NULL;
    while (!file && *name != '/' && *folder < pp->options->include_paths.count) {
        const char *start = pp->options->include_paths.items[(*folder)++];
        if (join(path, start, strlen(start), name))
            file = find_file(pp, place, path);
    }
    return file;
}

/* Looks among the given headers and then on the disk, in both cases first beside the including
 * file, and last among Quoin's own. #include_next skips to the -I folders. */
static known_file *find_header(quoin_preprocessor *pp, const quoin_token *header, bool is_next,
                               size_t *next_folder) {
    quoin_location place = header->location;
    if (++pp->include_count > QUOIN_MAX_INCLUDES)
        quoin_raise(pp->context, place, "the program passes the limit of %d includes",
                    QUOIN_MAX_INCLUDES);
    const quoin_open_file *includer = &pp->files[pp->file_count - 1];
    const char *name = name_of(pp, header), *slash = strrchr(includer->path, '/');
    bool is_absolute = *name == '/';
    char beside[MAX_PATH_BYTES];
    bool looks_beside =
        (is_absolute || (*header->text == '"' && !is_next)) &&
        join(beside, includer->path,
             slash && !is_absolute ? (size_t)(slash + 1 - includer->path) : 0, name);
    *next_folder = is_next ? includer->next_folder : 0;
    known_file *file = looks_beside ? find_given(pp, beside) : NULL;
    if (!file && !is_next)
        file = find_given(pp, name);
    if (!file && looks_beside)
        file = find_file(pp, place, beside);
    if (!file)
        file = find_in_folders(pp, place, name, next_folder);
    return file ? file : find_own_header(pp, name);
}

void quoin_preprocess_include(quoin_preprocessor *pp, const quoin_token *header, bool is_next) {
    size_t next_folder, depth = pp->file_count;
    known_file *file = find_header(pp, header, is_next, &next_folder);
    if (!file) {
        const char *name = name_of(pp, header);
        quoin_raise(pp->context, header->location, "cannot find '%.200s' to include%s", name,
                    quoin_hint_for_header(&pp->context->arena, name));
    }
    open_file(pp, header->location, file);
    if (pp->file_count > depth)
        pp->files[depth].next_folder = next_folder;
}

bool quoin_preprocess_has_include(quoin_preprocessor *pp, const quoin_token *header) {
    known_file *file = find_header(pp, header, false, &(size_t){0});
    if (file) {
        use(pp, header->location, file);
        record(pp->inputs, file->name, strlen(file->name));
    }
    return file;
}

quoin_unit_headers quoin_preprocess_headers(const quoin_preprocessor *preprocessor) {
    return preprocessor->used;
}
