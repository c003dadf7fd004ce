#include "argument.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* NumPy has no bfloat of its own: arrays of it are saved as two raw bytes. */
static const struct scalar {
    char kind;
    size_t size;
} scalars[] = {
    [QUOIN_TYPE_CHAR] = {'i', 1},   [QUOIN_TYPE_UCHAR] = {'u', 1}, [QUOIN_TYPE_SHORT] = {'i', 2},
    [QUOIN_TYPE_USHORT] = {'u', 2}, [QUOIN_TYPE_INT] = {'i', 4},   [QUOIN_TYPE_UINT] = {'u', 4},
    [QUOIN_TYPE_LONG] = {'i', 8},   [QUOIN_TYPE_ULONG] = {'u', 8}, [QUOIN_TYPE_HALF] = {'f', 2},
    [QUOIN_TYPE_BFLOAT] = {'V', 2}, [QUOIN_TYPE_FLOAT] = {'f', 4}, [QUOIN_TYPE_DOUBLE] = {'f', 8},
};

/* The NumPy type of one lane. */
static struct scalar scalar_of(const quoin_parameter_info *p) {
    return p->type == QUOIN_TYPE_OTHER ? (struct scalar){'V', p->size} : scalars[p->type];
}

static const char *after(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

static bool type_matches(const quoin_parameter_info *p, const npy_array *array) {
    struct scalar wanted = scalar_of(p);
    if (p->type == QUOIN_TYPE_OTHER && p->size == 1)
        return true; /* void */
    if (array->kind == 'b')
        return wanted.size == 1;
    if (array->kind == 'c')
        return wanted.kind == 'f' && p->lanes == 2 && array->item_size == p->size;
    return array->kind == wanted.kind && array->item_size == wanted.size;
}

static int load_array(argument *a) {
    const quoin_parameter_info *p = a->parameter;
    const npy_array *array = &a->array;
    const char *problem = npy_load(a->text, &a->array);
    if (problem)
        return fail("cannot read '%s' for parameter '%s': %s", a->text, p->name, problem);
    struct scalar wanted = scalar_of(p);
    if (!type_matches(p, array))
        return fail("parameter '%s' is %s, which takes %s, but '%s' holds %s", p->name,
                    p->type_name, npy_type_name(wanted.kind, wanted.size).text, a->text,
                    npy_type_name(array->kind, array->item_size).text);
    if (p->kind == QUOIN_PARAMETER_VALUE && array->size != p->size)
        return fail("parameter '%s' is one %s, of %" PRIu32 " bytes, but '%s' holds %zu", p->name,
                    p->type_name, p->size, a->text, array->size);
    size_t row = array->rank ? array->shape[array->rank - 1] : 1;
    if (array->size && row * array->item_size % p->size)
        return fail("parameter '%s' is %s, whose vectors each take the room of %zu elements, but "
                    "the last axis of '%s' has %zu",
                    p->name, p->type_name, p->size / wanted.size, a->text, row);
    return EXIT_OK;
}

static int make_zeros(argument *a, const char *shape) {
    const quoin_parameter_info *p = a->parameter;
    struct scalar lane = scalar_of(p);
    npy_array *array = &a->array;
    *array = (npy_array){.kind = lane.kind, .item_size = lane.size};
    if (!parse_sizes(shape, array->shape, QUOIN_MAX_RANK, &array->rank))
        return wrong_call("parameter '%s': zeros: takes a shape, as in zeros:480,640, not '%s'",
                          p->name, shape);
    if (p->size > lane.size)
        array->shape[array->rank++] = p->size / lane.size;
    return npy_zeros(array)
               ? EXIT_OK
               : wrong_call("parameter '%s': the shape %s is too large", p->name, shape);
}

/* The array's shape, in elements of the parameter's type; one axis if it has too many. */
static quoin_layout layout_of(const argument *a) {
    const npy_array *array = &a->array;
    quoin_layout layout = {.element_size = a->parameter->size, .rank = array->rank};
    size_t last = array->rank ? array->shape[array->rank - 1] : 1;
    size_t row = last * array->item_size / layout.element_size;
    if (row == 1 && last > 1)
        layout.rank--;
    if (!layout.rank || layout.rank > QUOIN_MAX_RANK) {
        layout.rank = 1;
        layout.shape[0] = array->size / layout.element_size;
        return layout;
    }
    for (size_t axis = 0; axis < layout.rank; axis++)
        layout.shape[axis] = axis + 1 == array->rank ? row : array->shape[axis];
    return layout;
}

static int prepare_buffer(argument *a, quoin_stream *stream) {
    if (strcmp(a->text, "null") == 0) {
        a->arg = quoin_null();
        return EXIT_OK;
    }
    const char *shape = after(a->text, "zeros:");
    int status = shape ? make_zeros(a, shape) : load_array(a);
    if (status)
        return status;
    quoin_layout layout = layout_of(a);
    quoin_buffer *bytes = quoin_buffer_create(
        stream, &(quoin_buffer_desc){
                    .size = a->array.size, .data = a->array.data, .label = a->parameter->name});
    a->buffer = quoin_buffer_tensor(bytes, &layout);
    a->arg = quoin_arg_buffer(a->buffer);
    quoin_buffer_release(bytes);
    return report(quoin_buffer_check(a->buffer));
}

static int prepare_local(argument *a) {
    const char *text = after(a->text, "local:");
    size_t elements, count, bytes;
    if (!text || !parse_sizes(text, &elements, 1, &count) ||
        __builtin_mul_overflow(elements, a->parameter->size, &bytes))
        return wrong_call("parameter '%s' is local memory, which takes local:ELEMENTS, not '%s'",
                          a->parameter->name, a->text);
    a->arg = quoin_local(bytes);
    return EXIT_OK;
}

/* These give the end of the number, or NULL if there is none that fits. */

static const char *parse_real(const char *text, size_t size, double *value) {
    char *end;
    errno = 0;
    *value = size == sizeof(float) ? strtof(text, &end) : strtod(text, &end);
    if (end == text || (errno && isinf(*value)))
        return NULL;
    return end + (*end == 'f');
}

static const char *parse_integer(const char *text, struct scalar type, uint64_t *value) {
    bool negative = *text == '-';
    text += negative || *text == '+';
    if (*text < '0' || *text > '9')
        return NULL;
    char *end;
    errno = 0;
    uint64_t magnitude = strtoull(text, &end, after(text, "0x") || after(text, "0X") ? 16 : 10);
    uint64_t most = UINT64_MAX >> (64 - 8 * type.size + (type.kind == 'i'));
    if (errno || magnitude > (!negative ? most : type.kind == 'i' ? most + 1 : 0))
        return NULL;
    *value = negative ? -magnitude : magnitude;
    return end;
}

static const char *parse_lane(const char *text, struct scalar type, unsigned char *bytes) {
    uint64_t integer = 0;
    double real = 0;
    text =
        type.kind == 'f' ? parse_real(text, type.size, &real) : parse_integer(text, type, &integer);
    float single = type.size == sizeof single ? (float)real : 0;
    if (type.kind != 'f')
        memcpy(bytes, &integer, type.size);
    else
        memcpy(bytes, type.size == sizeof single ? (void *)&single : (void *)&real, type.size);
    return text;
}

static int prepare_value(argument *a) {
    const quoin_parameter_info *p = a->parameter;
    size_t length = strlen(a->text);
    bool short_real = p->type == QUOIN_TYPE_HALF || p->type == QUOIN_TYPE_BFLOAT;
    if (length > 4 && strcmp(a->text + length - 4, ".npy") == 0) {
        int status = load_array(a);
        a->arg = quoin_bytes(a->array.data, a->array.size);
        return status;
    }
    if (p->type == QUOIN_TYPE_OTHER || (short_real && p->lanes > 1))
        return wrong_call("parameter '%s' is %s, which takes a .npy file, not '%s'", p->name,
                          p->type_name, a->text);

    const char *at = a->text;
    if (short_real) {
        double real;
        at = parse_real(at, sizeof real, &real);
        a->arg = quoin_arg_double(real);
    } else {
        struct scalar type = scalar_of(p);
        a->array.data = memset(resize(NULL, p->size), 0, p->size);
        for (size_t lane = 0; at && lane < p->lanes; lane++)
            at = lane && *at++ != ',' ? NULL
                                      : parse_lane(at, type, a->array.data + lane * type.size);
        a->arg = quoin_bytes(a->array.data, p->size);
    }
    if (at && !*at)
        return EXIT_OK;
    if (p->lanes > 1)
        return wrong_call("parameter '%s' is %s, and '%s' is not %" PRIu32
                          " such numbers with commas between them",
                          p->name, p->type_name, a->text, p->lanes);
    return wrong_call("parameter '%s' is %s, and '%s' is not a number that fits it", p->name,
                      p->type_name, a->text);
}

int argument_prepare(argument *a, quoin_stream *stream) {
    switch (a->parameter->kind) {
    case QUOIN_PARAMETER_VALUE: return prepare_value(a);
    case QUOIN_PARAMETER_LOCAL: return prepare_local(a);
    case QUOIN_PARAMETER_IMAGE:
    case QUOIN_PARAMETER_SAMPLER:
        return wrong_call("parameter '%s' is %s, and the command line has no images or samplers",
                          a->parameter->name, a->parameter->type_name);
    default: return prepare_buffer(a, stream);
    }
}

void argument_release(argument *a) {
    quoin_buffer_release(a->buffer);
    npy_release(&a->array);
}

static double half_value(uint64_t bits) {
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    double magnitude = exponent == 31 ? (fraction ? NAN : INFINITY)
                       : exponent     ? ldexp(1024 + fraction, exponent - 25)
                                      : ldexp(fraction, -24);
    return bits >> 15 ? -magnitude : magnitude;
}

static void print_lane(quoin_type type, const unsigned char *bytes) {
    size_t size = scalars[type].size;
    uint64_t bits = 0, sign = UINT64_C(1) << (8 * size - 1);
    memcpy(&bits, bytes, size);
    float single;
    double real;
    memcpy(&single, &(uint32_t){(uint32_t)(type == QUOIN_TYPE_BFLOAT ? bits << 16 : bits)}, 4);
    memcpy(&real, &bits, sizeof real);
    if (scalars[type].kind == 'i')
        printf(" %" PRId64, (int64_t)((bits ^ sign) - sign));
    else if (scalars[type].kind == 'u')
        printf(" %" PRIu64, bits);
    else
        printf(" %g", type == QUOIN_TYPE_HALF ? half_value(bits) : size == 8 ? real : single);
}

void argument_print(const argument *a) {
    enum { SHOWN = 8 };
    quoin_type type = a->parameter->type;
    char *shape = NULL;
    npy_append_shape(&shape, &a->array);
    printf("%s: %s %s", a->parameter->name, npy_type_name(a->array.kind, a->array.item_size).text,
           shape);
    free(shape);
    size_t count = type == QUOIN_TYPE_OTHER ? 0 : a->array.size / scalars[type].size;
    for (size_t i = 0; i < count && i < SHOWN; i++)
        print_lane(type, a->array.data + i * scalars[type].size);
    puts(count > SHOWN ? " ..." : "");
}
