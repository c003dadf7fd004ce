/* files.c: errors, JSON files, and the weights.
 *
 * A safetensors file holds the size of its header in 8 bytes, the header in JSON, and the data. The
 * header gives each tensor's type, shape and range of the data. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "gpt2.h"

enum { MAX_JSON_BYTES = 16 << 20 };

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

path path_in(const char *folder, const char *name) {
    path joined;
    snprintf(joined.text, sizeof joined.text, "%s/%s", folder, name);
    return joined;
}

/* The file stays mapped for as long as the program runs. */
static const char *map_file(const char *name, size_t *size) {
    struct stat status;
    int file = open(name, O_RDONLY | O_NONBLOCK);
    if (file < 0 || fstat(file, &status) != 0)
        die("cannot open %s: %s", name, strerror(errno));
    if (!S_ISREG(status.st_mode) || !status.st_size)
        die("%s is empty, or not a file", name);
    *size = (size_t)status.st_size;
    const char *bytes = mmap(NULL, *size, PROT_READ, MAP_PRIVATE, file, 0);
    if (bytes == MAP_FAILED)
        die("cannot map %s: %s", name, strerror(errno));
    close(file);
    return bytes;
}

const char *read_text(const char *name, size_t *size) {
    const char *text = map_file(name, size);
    if (*size > MAX_JSON_BYTES)
        die("%s passes the limit of %d MiB", name, MAX_JSON_BYTES >> 20);
    size_t mark = *size >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    *size -= mark;
    return text + mark;
}

static json_t *parse(const char *name, const char *text, size_t size) {
    json_error_t error;
    json_t *root = json_loadb(text, size, 0, &error);
    if (!json_is_object(root))
        die("%s has no valid JSON object: %s", name, root ? "it has an array" : error.text);
    return root;
}

json_t *read_json(const char *name) {
    size_t size;
    const char *text = read_text(name, &size);
    return parse(name, text, size);
}

safetensors safetensors_open(quoin_device *device, const char *folder) {
    safetensors file = {.name = path_in(folder, "model.safetensors")};
    const char *bytes = map_file(file.name.text, &file.size);
    uint64_t header_size = UINT64_MAX;
    if (file.size > 8 && bytes[8] == '{')
        memcpy(&header_size, bytes, 8);
    if (header_size > MAX_JSON_BYTES)
        die("%s is not a safetensors file%s", file.name.text,
            strncmp(bytes, "version", 7) ? "" : ", but a pointer to one in Git LFS");
    if (header_size > file.size - 8)
        die("%s is cut short, within its header", file.name.text);
    file.header = parse(file.name.text, bytes + 8, header_size);
    file.bytes = bytes;
    file.data_offset = 8 + header_size;
    if (quoin_device_describe(device)->features & QUOIN_FEATURE_UNIFIED_MEMORY)
        file.imported = quoin_buffer_import(
            device, &(quoin_import_desc){bytes, file.size, .read_only = true, .label = "weights"});
    return file;
}

json_t *safetensors_find(const safetensors *file, const char *name) {
    char prefixed[96];
    snprintf(prefixed, sizeof prefixed, "transformer.%s", name);
    json_t *entry = json_object_get(file->header, name);
    return entry ? entry : json_object_get(file->header, prefixed);
}

quoin_buffer *safetensors_load(const safetensors *file, quoin_stream *stream, const char *name,
                               quoin_layout layout) {
    const char *where = file->name.text, *type;
    json_t *entry = safetensors_find(file, name), *shape;
    json_int_t begin, end;
    if (!entry)
        die("%s has no tensor '%s', so it is not this GPT-2 model", where, name);
    if (json_unpack(entry, "{s:s, s:o, s:[II!]}", "dtype", &type, "shape", &shape, "data_offsets",
                    &begin, &end) != 0)
        die("%s: the header's entry for '%s' is damaged", where, name);
    layout.type = strcmp(type, "F32") == 0    ? QUOIN_TYPE_FLOAT
                  : strcmp(type, "F16") == 0  ? QUOIN_TYPE_HALF
                  : strcmp(type, "BF16") == 0 ? QUOIN_TYPE_BFLOAT
                                              : QUOIN_TYPE_OTHER;
    if (!layout.type)
        die("%s: '%s' holds %.20s, and not F32, F16 or BF16", where, name, type);
    size_t size = quoin_type_size(layout.type);
    for (size_t axis = 0; axis < layout.rank; size *= layout.shape[axis++])
        if (json_array_size(shape) != layout.rank ||
            json_integer_value(json_array_get(shape, axis)) != (json_int_t)layout.shape[axis])
            die("%s: '%s' does not have the shape that config.json gives it", where, name);
    if (begin < 0 || end < begin || (size_t)(end - begin) != size)
        die("%s: the offsets of '%s' do not fit its shape", where, name);
    if ((size_t)end > file->size - file->data_offset)
        die("%s is cut short, within '%s'", where, name);

    size_t offset = file->data_offset + (size_t)begin;
    quoin_buffer *bytes =
        file->imported
            ? quoin_buffer_view(file->imported, offset, size)
            : quoin_buffer_create(stream, &(quoin_buffer_desc){size, .data = file->bytes + offset});
    quoin_buffer *tensor = quoin_buffer_tensor(bytes, &layout);
    quoin_buffer_release(bytes);
    return tensor;
}

static int by_offsets(const void *a, const void *b) {
    const json_int_t *x = a, *y = b;
    size_t i = x[0] == y[0];
    return (x[i] > y[i]) - (x[i] < y[i]);
}

void safetensors_close(safetensors *file) {
    json_object_del(file->header, "__metadata__");
    size_t count = 0;
    json_int_t(*ranges)[2] = allocate(json_object_size(file->header), sizeof *ranges), end = 0;
    const char *name;
    json_t *entry;
    json_object_foreach(file->header, name, entry) {
        json_int_t *range = ranges[count++];
        if (json_unpack(entry, "{s:[II!]}", "data_offsets", &range[0], &range[1]) != 0)
            die("%s: the header's entry for '%.60s' is damaged", file->name.text, name);
    }
    qsort(ranges, count, sizeof *ranges, by_offsets);
    for (size_t i = 0; i < count && end >= 0; i++)
        end = ranges[i][0] == end ? ranges[i][1] : -1;
    if (end != (json_int_t)(file->size - file->data_offset))
        die("%s is damaged: its tensors do not cover its data exactly", file->name.text);
    free(ranges);
    json_decref(file->header);
    quoin_buffer_release(file->imported);
}
