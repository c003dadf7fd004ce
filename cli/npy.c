#include "npy.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "arrays are kept little-endian");

#define MAGIC "\x93NUMPY"
#define DAMAGED "its header is damaged"
#define TRUNCATED "it ends before its data does"

enum { MAGIC_SIZE = 6, MAX_DEPTH = 32, MAX_ITEM_SIZE = 1 << 20, HEADER_ALIGNMENT = 64 };

/* ---- The header: a Python literal of a dictionary ---- */

typedef struct parser {
    char *at;
    const char *problem;
    /* For each byte of an item so far, the size of the big-endian number that starts there, or 0.
     */
    unsigned char *swaps;
    size_t item_size;
} parser;

static bool take(parser *p, const char *text) {
    p->at += strspn(p->at, " \t\r\n");
    bool found = strncmp(p->at, text, strlen(text)) == 0;
    p->at += found ? strlen(text) : 0;
    return found;
}

/* After an element: true if a comma or the closing bracket follows. Consumes only the comma. */
static bool separated(parser *p, char closer) {
    return take(p, ",") || *p->at == closer;
}

/* Gives the text after the opening quote, or NULL. */
static char *parse_string(parser *p) {
    if (!take(p, "'") && !take(p, "\""))
        return NULL;
    char quote = p->at[-1], *text = p->at;
    for (; *p->at != quote; p->at++)
        if (!*p->at || (*p->at == '\\' && !*++p->at))
            return NULL;
    p->at++;
    return text;
}

static bool parse_number(parser *p, size_t *number) {
    if (!isdigit((unsigned char)*p->at))
        return false;
    errno = 0;
    *number = strtoull(p->at, &p->at, 10);
    take(p, "L"); /* Python 2's long integers */
    return !errno;
}

/* shape: "(" { number "," } [ number ] ")" */
static bool parse_shape(parser *p, size_t *shape, size_t *rank) {
    if (!take(p, "("))
        return false;
    for (*rank = 0; !take(p, ")"); ++*rank)
        if (*rank == NPY_MAX_RANK || !parse_number(p, &shape[*rank]) || !separated(p, ')'))
            return false;
    return true;
}

static bool grow_item(parser *p, size_t size) {
    if (size > MAX_ITEM_SIZE - p->item_size) {
        p->problem = "its records are too large";
        return false;
    }
    p->swaps = resize(p->swaps, p->item_size + size);
    memset(p->swaps + p->item_size, 0, size);
    p->item_size += size;
    return true;
}

/* scalar: a string such as '>f4', whose byte order becomes little-endian in place */
static bool parse_scalar(parser *p, char *kind) {
    char *text = parse_string(p), *end;
    if (!text)
        return false;
    bool big = *text == '>';
    if (big)
        *text = '<';
    text += strchr("<|=", *text) != NULL;
    *kind = *text;
    if (!strchr("biufcV", *kind)) {
        p->problem = "it holds objects, text or dates; kernels take numbers, and records of them";
        return false;
    }
    size_t size = strtoull(text + 1, &end, 10), start = p->item_size;
    size_t number = *kind == 'c' ? size / 2 : size;
    if (end != p->at - 1 || (*kind != 'V' && (!number || number > 16 || size % number)) ||
        !grow_item(p, size))
        return false;
    for (size_t at = 0; big && *kind != 'V' && at < size; at += number)
        p->swaps[start + at] = (unsigned char)number;
    return true;
}

/* Repeats the bytes of the item from start on, for a field that is an array. */
static bool repeat_field(parser *p, size_t start, size_t count) {
    size_t size = p->item_size - start;
    if (!count || !size) {
        p->item_size = start;
        return true;
    }
    if (!grow_item(p, count > MAX_ITEM_SIZE ? SIZE_MAX : (count - 1) * size))
        return false;
    for (size_t at = start + size; at < p->item_size; at++)
        p->swaps[at] = p->swaps[at - size];
    return true;
}

/* name: string | "(" title "," string ")" */
static bool parse_name(parser *p) {
    if (!take(p, "("))
        return parse_string(p);
    return parse_string(p) && take(p, ",") && parse_string(p) && take(p, ")");
}

/* descr: scalar | "[" { "(" name "," descr [ "," shape ] ")" "," } "]" */
static bool parse_descr(parser *p, char *kind, int depth) {
    if (!take(p, "["))
        return parse_scalar(p, kind);
    while (!take(p, "]")) {
        size_t start = p->item_size, shape[NPY_MAX_RANK], rank = 0;
        if (depth == MAX_DEPTH || !take(p, "(") || !parse_name(p) || !take(p, ",") ||
            !parse_descr(p, kind, depth + 1) || (take(p, ",") && !parse_shape(p, shape, &rank)) ||
            !take(p, ")") || !separated(p, ']'))
            return false;
        while (rank)
            if (!repeat_field(p, start, shape[--rank]))
                return false;
    }
    *kind = 'V';
    return true;
}

static bool is_key(const char *text, const char *key) {
    return strncmp(text, key, strlen(key)) == 0 && strchr("'\"", text[strlen(key)]);
}

/* Versions 1 and 2 spell field names in Latin-1, and version 3 in UTF-8, as descr does. */
static char *copy_descr(const char *text, const char *end, bool latin1) {
    char *copy = resize(NULL, 2 * (size_t)(end - text) + 1), *next = copy;
    for (; text < end; text++) {
        unsigned char byte = (unsigned char)*text;
        if (latin1 && byte >= 0x80) {
            *next++ = (char)(0xc0 | byte >> 6);
            byte &= 0xbf;
        }
        *next++ = (char)byte;
    }
    *next = 0;
    return copy;
}

static bool parse_header(parser *p, bool latin1, npy_array *array, bool *column_major) {
    bool has_order = false, has_shape = false;
    if (!take(p, "{"))
        return false;
    while (!take(p, "}")) {
        const char *key = parse_string(p);
        if (!key || !take(p, ":") || !take(p, ""))
            return false;
        const char *value = p->at;
        if (is_key(key, "descr") && !array->descr && parse_descr(p, &array->kind, 0))
            array->descr = copy_descr(value, p->at, latin1);
        else if (is_key(key, "shape") && parse_shape(p, array->shape, &array->rank))
            has_shape = true;
        else if (is_key(key, "fortran_order") &&
                 ((*column_major = take(p, "True")) || take(p, "False")))
            has_order = true;
        else
            return false;
        if (!separated(p, '}'))
            return false;
    }
    array->item_size = p->item_size;
    return array->descr && has_order && has_shape && p->item_size;
}

/* ---- The data ---- */

static bool compute_size(npy_array *array) {
    array->size = array->item_size;
    for (size_t axis = 0; axis < array->rank; axis++)
        if (__builtin_mul_overflow(array->size, array->shape[axis], &array->size))
            return false;
    return true;
}

/* NULL if the file ends first. Memory grows with what arrives, as a damaged size may be huge. */
static void *read_bytes(FILE *file, size_t size) {
    char *bytes = resize(NULL, 1);
    for (size_t done = 0, step = 1 << 20; done < size; done += step, step *= 2) {
        step = step < size - done ? step : size - done;
        bytes = resize(bytes, done + step + 1);
        if (fread(bytes + done, 1, step, file) != step) {
            free(bytes);
            return NULL;
        }
    }
    bytes[size] = 0;
    return bytes;
}

static void swap_bytes(npy_array *array, const unsigned char *swaps) {
    for (size_t offset = 0; offset < array->item_size; offset++) {
        for (size_t at = offset; swaps[offset] && at < array->size; at += array->item_size) {
            unsigned char *low = array->data + at, *high = low + swaps[offset] - 1;
            for (; low < high; low++, high--) {
                unsigned char held = *low;
                *low = *high;
                *high = held;
            }
        }
    }
}

static void make_row_major(npy_array *array) {
    unsigned char *rows = resize(NULL, array->size);
    size_t index[NPY_MAX_RANK] = {0}, strides[NPY_MAX_RANK], from = 0;
    for (size_t axis = 0; axis < array->rank; axis++)
        strides[axis] = axis ? strides[axis - 1] * array->shape[axis - 1] : array->item_size;
    for (size_t to = 0; to < array->size; to += array->item_size) {
        memcpy(rows + to, array->data + from, array->item_size);
        for (size_t axis = array->rank; axis--;) {
            from += strides[axis];
            if (++index[axis] < array->shape[axis])
                break;
            from -= index[axis] * strides[axis];
            index[axis] = 0;
        }
    }
    free(array->data);
    array->data = rows;
}

static const char *load(FILE *file, npy_array *array) {
    unsigned char start[MAGIC_SIZE + 2] = {0};
    size_t got = fread(start, 1, sizeof start, file);
    if (memcmp(start, "PK\3\4", 4) == 0)
        return "it is a .npz archive; save the array alone, with numpy.save";
    if (got < sizeof start || memcmp(start, MAGIC, MAGIC_SIZE) != 0)
        return "it is not a .npy file";
    int version = start[MAGIC_SIZE];
    if (version < 1 || version > 3)
        return "its format version is not 1, 2 or 3";

    uint32_t length = 0;
    char *header = fread(&length, version == 1 ? 2 : 4, 1, file) ? read_bytes(file, length) : NULL;
    parser p = {.at = header, .problem = DAMAGED};
    bool column_major = false;
    if (header && parse_header(&p, version < 3, array, &column_major) && compute_size(array)) {
        array->data = read_bytes(file, array->size);
        p.problem = array->data ? NULL : TRUNCATED;
    }
    if (array->data) {
        swap_bytes(array, p.swaps);
        if (column_major)
            make_row_major(array);
    }
    free(header);
    free(p.swaps);
    return p.problem;
}

const char *npy_load(const char *path, npy_array *array) {
    *array = (npy_array){0};
    FILE *file = fopen(path, "rb");
    if (!file)
        return strerror(errno);
    const char *problem = load(file, array);
    if (ferror(file))
        problem = strerror(errno);
    fclose(file);
    return problem;
}

bool npy_zeros(npy_array *array) {
    if (!compute_size(array))
        return false;
    bool ordered = array->item_size > 1 && array->kind != 'V';
    append(&array->descr, "'%c%c%zu'", ordered ? '<' : '|', array->kind, array->item_size);
    array->data = memset(resize(NULL, array->size), 0, array->size);
    return true;
}

void npy_append_shape(char **text, const npy_array *array) {
    append(text, "(");
    for (size_t axis = 0; axis < array->rank; axis++)
        append(text, "%s%zu", axis ? ", " : "", array->shape[axis]);
    append(text, "%s)", array->rank == 1 ? "," : "");
}

int npy_save(const char *path, const npy_array *array) {
    char *text = NULL;
    append(&text, "{'descr': %s, 'fortran_order': False, 'shape': ", array->descr);
    npy_append_shape(&text, array);
    append(&text, ", }");

    /* The earliest version that can hold the header. */
    size_t length = strlen(text);
    int version = length + HEADER_ALIGNMENT > UINT16_MAX ? 2 : 1;
    for (size_t i = 0; i < length; i++)
        version = text[i] & 0x80 ? 3 : version;
    size_t prefix = MAGIC_SIZE + 2 + (version == 1 ? 2 : 4);
    size_t size = (prefix + length + HEADER_ALIGNMENT) / HEADER_ALIGNMENT * HEADER_ALIGNMENT;

    char *head = memset(resize(NULL, size), ' ', size);
    memcpy(head, MAGIC, MAGIC_SIZE);
    head[MAGIC_SIZE] = (char)version;
    head[MAGIC_SIZE + 1] = 0;
    memcpy(head + MAGIC_SIZE + 2, &(uint32_t){(uint32_t)(size - prefix)}, prefix - MAGIC_SIZE - 2);
    memcpy(head + prefix, text, length);
    head[size - 1] = '\n';
    int status = save_file(path, head, size, array->data, array->size);
    free(head);
    free(text);
    return status;
}

void npy_release(npy_array *array) {
    free(array->descr);
    free(array->data);
}

npy_name npy_type_name(char kind, size_t item_size) {
    npy_name name = {"bool"};
    const char *family = kind == 'i'   ? "int"
                         : kind == 'u' ? "uint"
                         : kind == 'f' ? "float"
                                       : "complex";
    if (kind == 'V')
        snprintf(name.text, sizeof name.text, "%zu-byte records", item_size);
    else if (kind != 'b')
        snprintf(name.text, sizeof name.text, "%s%zu", family, 8 * item_size);
    return name;
}
