/* files.c: reads text and JSON, the configuration, and the header of the weights.
 *
 * A safetensors file holds the size of its header in 8 bytes, the header in JSON, and the data. The
 * header gives each tensor's type, shape and range of the data. */
#include <stdlib.h>
#include <string.h>

#include "gpt2.h"

enum { MAX_TEXT_BYTES = 16 << 20 };

path path_in(const char *folder, const char *name) {
    path joined;
    snprintf(joined.text, sizeof joined.text, "%s/%s", folder, name);
    return joined;
}

const char *read_text(const char *name, size_t *size) {
    const char *text = map_file(name, MAX_TEXT_BYTES, size);
    if (*size >= 2 && (!memcmp(text, "\xff\xfe", 2) || !memcmp(text, "\xfe\xff", 2)))
        die("%s is in UTF-16; save it as UTF-8", name);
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

/* ---- The configuration ---- */

static size_t size_in(const json_t *config, const char *key) {
    json_int_t size = json_integer_value(json_object_get(config, key));
    if (size < 1 || size > 1 << 20)
        die("config.json needs '%s', an integer from 1 to %d", key, 1 << 20);
    return (size_t)size;
}

static bool says(const json_t *config, const char *key, const char *value) {
    const char *given = json_string_value(json_object_get(config, key));
    return given && strcmp(given, value) == 0;
}

model read_config(const char *folder) {
    json_t *config = read_json(path_in(folder, "config.json").text);
    if (!says(config, "model_type", "gpt2"))
        die("the model_type in config.json is not \"gpt2\"");
    if ((json_object_get(config, "activation_function") &&
         !says(config, "activation_function", "gelu_new")) ||
        json_is_false(json_object_get(config, "scale_attn_weights")) ||
        json_is_true(json_object_get(config, "scale_attn_by_inverse_layer_idx")))
        die("config.json changes GPT-2's activation_function, or how attention is scaled");
    model m = {.vocabulary = size_in(config, "vocab_size"),
               .context = size_in(config, "n_positions"),
               .width = size_in(config, "n_embd"),
               .heads = size_in(config, "n_head"),
               .depth = size_in(config, "n_layer")};
    m.inner = json_is_integer(json_object_get(config, "n_inner")) ? size_in(config, "n_inner")
                                                                  : 4 * m.width;
    m.has_own_head = json_is_false(json_object_get(config, "tie_word_embeddings"));
    json_t *last = json_object_get(config, "eos_token_id");
    if (last && !json_is_null(last) && !json_is_integer(last))
        die("the eos_token_id in config.json is not one integer");
    bool has_last = json_is_integer(last) && (size_t)json_integer_value(last) < m.vocabulary;
    m.last_token = has_last ? (int32_t)json_integer_value(last) : -1;
    json_t *epsilon = json_object_get(config, "layer_norm_epsilon");
    m.epsilon = epsilon ? json_number_value(epsilon) : 1e-5;
    if (m.width % m.heads || !(m.epsilon > 0))
        die("in config.json, n_head must divide n_embd, and layer_norm_epsilon be above 0");
    json_decref(config);
    return m;
}

/* ---- The weights ---- */

static int by_offsets(const void *a, const void *b) {
    const json_int_t *x = a, *y = b;
    size_t i = x[0] == y[0];
    return (x[i] > y[i]) - (x[i] < y[i]);
}

/* The tensors must cover the data, with no gap or overlap. So they take no more than the file. */
static void check_ranges(const safetensors *file) {
    size_t count = 0;
    json_int_t size = (json_int_t)(file->size - file->data_offset), end = 0;
    json_int_t(*ranges)[2] = allocate(json_object_size(file->header), sizeof *ranges);
    const char *name;
    json_t *entry;
    json_object_foreach(file->header, name, entry) {
        json_int_t *range = ranges[count++];
        if (json_unpack(entry, "{s:[II!]}", "data_offsets", &range[0], &range[1]) != 0 ||
            range[0] < 0 || range[1] < range[0])
            die("%s: the header's entry for '%.60s' is damaged", file->name.text, name);
        if (range[1] > size)
            die("%s is cut short, within '%.60s'", file->name.text, name);
    }
    qsort(ranges, count, sizeof *ranges, by_offsets);
    for (size_t i = 0; i < count && end >= 0; i++)
        end = ranges[i][0] == end ? ranges[i][1] : -1;
    if (end != size)
        die("%s is damaged: its tensors do not cover its data exactly", file->name.text);
    deallocate(ranges);
}

safetensors safetensors_open(const char *folder) {
    safetensors file = {.name = path_in(folder, "model.safetensors")};
    const char *where = file.name.text, *bytes = map_file(where, SIZE_MAX, &file.size);
    uint64_t header_size = UINT64_MAX;
    if (file.size > 8 && bytes[8] == '{')
        memcpy(&header_size, bytes, 8);
    if (header_size > UINT32_MAX)
        die("%s is not a safetensors file%s", where,
            file.size > 8 && !memcmp(bytes, "version ", 8) ? ", but a pointer to one in Git LFS"
                                                           : "");
    if (header_size > MAX_TEXT_BYTES)
        die("the header of %s passes the limit of %d MiB", where, MAX_TEXT_BYTES >> 20);
    if (header_size > file.size - 8)
        die("%s is cut short, within its header", where);
    file.header = parse(where, bytes + 8, header_size);
    json_object_del(file.header, "__metadata__");
    file.bytes = bytes;
    file.data_offset = 8 + header_size;
    check_ranges(&file);
    return file;
}

json_t *safetensors_find(const safetensors *file, const char *name) {
    char prefixed[96];
    snprintf(prefixed, sizeof prefixed, "transformer.%s", name);
    json_t *entry = json_object_get(file->header, name);
    return entry ? entry : json_object_get(file->header, prefixed);
}

stored_tensor safetensors_locate(const safetensors *file, const char *name, quoin_layout layout) {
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
    if ((size_t)(end - begin) != size)
        die("%s: the offsets of '%s' do not fit its shape", where, name);
    return (stored_tensor){layout, file->data_offset + (size_t)begin, size};
}
