#include "columns.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

enum { RANDOM_ROWS = 4096, THOROUGH_ROWS = 1 << 17, CELL_BYTES = 8, MAX_SPECIALS = 64 };

const format formats[FORMATS] = {
    {"char", 1, true, 0, 0},     {"uchar", 1, false, 0, 0},   {"short", 2, true, 0, 0},
    {"ushort", 2, false, 0, 0},  {"int", 4, true, 0, 0},      {"uint", 4, false, 0, 0},
    {"long", 8, true, 0, 0},     {"ulong", 8, false, 0, 0},   {"half", 2, true, 11, 15},
    {"bfloat", 2, true, 8, 127}, {"float", 4, true, 24, 127}, {"double", 8, true, 53, 1023},
};

real least_of(const format *f) {
    return f->is_signed ? -ldexpl(1, 8 * f->size - 1) : 0;
}

real greatest_of(const format *f) {
    return ldexpl(1, 8 * f->size - f->is_signed) - 1;
}

real round_to_whole(real value, rounding mode) {
    switch (mode) {
    case TO_ZERO: return truncl(value);
    case UPWARD: return ceill(value);
    case DOWNWARD: return floorl(value);
    default: return rintl(value);
    }
}

static real least_normal(const format *f) {
    return ldexpl(1, 1 - f->max_exponent);
}

real unit_in_last_place(const format *f, real value) {
    int exponent = ilogbl(fmaxl(fabsl(value), least_normal(f)));
    return ldexpl(1, QUOIN_MIN(exponent, f->max_exponent) + 1 - f->precision);
}

real round_to_format(const format *f, real value, rounding mode) {
    if (!isfinite(value))
        return value;
    real unit = unit_in_last_place(f, value), end = ldexpl(1, f->max_exponent + 1);
    real rounded = round_to_whole(value / unit, mode) * unit;
    if (fabsl(rounded) < end)
        return rounded;
    bool goes_outward = mode == TO_NEAREST || mode == (value > 0 ? UPWARD : DOWNWARD);
    return copysignl(goes_outward ? INFINITY : end - unit, value);
}

bool may_flush(fixture *t, const format *f, real value) {
    return f->max_exponent == 127 && value != 0 && fabsl(value) < least_normal(f) &&
           !(quoin_device_describe(t->device)->features & QUOIN_FEATURE_DENORMALS);
}

bool is_thorough(void) {
    const char *setting = getenv("QUOIN_TEST_THOROUGH");
    return setting && *setting;
}

static real decode(const format *f, uint64_t bits) {
    int width = 8 * f->size;
    bool top = bits >> (width - 1) & 1;
    bits &= UINT64_MAX >> (65 - width);
    if (!f->precision)
        return (real)bits + (top ? ldexpl(f->is_signed ? -1 : 1, width - 1) : 0);
    uint64_t one = UINT64_C(1) << (f->precision - 1), fraction = bits % one;
    int biased = (int)(bits / one);
    real size = biased > 2 * f->max_exponent
                    ? (fraction ? NAN : INFINITY)
                    : ldexpl((real)(fraction + (biased ? one : 0)),
                             QUOIN_MAX(biased, 1) - f->max_exponent - f->precision + 1);
    return top ? -size : size;
}

/* The value is one of the format's. */
static uint64_t encode(const format *f, real value) {
    if (!f->precision)
        return value < 0 ? (uint64_t)(int64_t)value : (uint64_t)value;
    uint64_t one = UINT64_C(1) << (f->precision - 1);
    uint64_t sign = (uint64_t)(signbit(value) != 0) << (8 * f->size - 1);
    if (!isfinite(value))
        return sign + one * (uint64_t)(2 * f->max_exponent + 1) + (isnan(value) ? one / 2 : 0);
    int steps = ilogbl(fmaxl(fabsl(value), least_normal(f))) + f->max_exponent - 1;
    return sign + one * (uint64_t)steps + (uint64_t)(fabsl(value) / unit_in_last_place(f, value));
}

static size_t special_values(const format *f, real *values) {
    size_t count = 0;
    if (!f->precision) {
        uint64_t top = UINT64_C(1) << (8 * f->size - 1);
        /* The long ones lie at, or just past, a tie between two values of a narrower format. */
        const uint64_t patterns[] = {0,
                                     1,
                                     2,
                                     127,
                                     128,
                                     255,
                                     32768,
                                     65504,
                                     65520,
                                     0x1000001,
                                     0x1010001,
                                     0x80000000,
                                     top - 1,
                                     top / 2 + 1,
                                     0x20000000000001,
                                     0x101000000000001};
        for (size_t i = 0; i < QUOIN_COUNT(patterns); i++) {
            values[count++] = decode(f, patterns[i]);
            values[count++] = decode(f, 0 - patterns[i]);
        }
        return count;
    }
    real least = unit_in_last_place(f, 0), ulp = unit_in_last_place(f, 1);
    real greatest = round_to_format(f, ldexpl(1, f->max_exponent + 1), TO_ZERO);
    /* The last two are the float and the double that lie nearest to a multiple of pi/2. */
    const real sizes[] = {0,
                          least,
                          least_normal(f),
                          0.25L,
                          0.5L - ulp / 4,
                          0.5L,
                          1 - ulp / 2,
                          1,
                          1 + ulp,
                          1.5L,
                          2,
                          2.5L,
                          3,
                          255.5L,
                          65520,
                          0x1p31L,
                          0x1p63L,
                          0x1p64L,
                          1 + 0x1p-11L + ulp,
                          1 + 0x1p-8L + ulp,
                          1 / ulp + 1,
                          greatest,
                          INFINITY,
                          logl(greatest),
                          logl(least),
                          252.8982086L,
                          ldexpl(16367173, 72),
                          ldexpl(6381956970095103, 797)};
    for (size_t i = 0; i < QUOIN_COUNT(sizes); i++) {
        values[count++] = round_to_format(f, sizes[i], TO_NEAREST);
        values[count++] = round_to_format(f, -sizes[i], TO_NEAREST);
    }
    values[count++] = NAN;
    return count;
}

static real random_value(const format *f, uint64_t *seed) {
    uint64_t bits = next_random(seed), choice = next_random(seed);
    int number = (int)(choice >> 8 & 0xffff);
    if (!f->precision)
        return decode(f, choice % 2 ? bits : (bits >> number % 64) ^ (choice & 2 ? UINT64_MAX : 0));
    real unit = ldexpl((real)(int64_t)bits, -63), value; /* from -1 to 1 */
    switch (choice % 8) {
    case 0: return decode(f, bits);
    case 1: value = unit; break;
    case 2: value = 1 + ldexpl(unit, -(number % f->precision)); break;
    case 3: value = ldexpl(unit, number % 96 - 30); break;
    case 4: value = rintl(ldexpl(unit, number % 26)) * acosl(0); break;
    case 5: value = rintl(ldexpl(unit, number % 10)) / 2; break;
    default: value = ldexpl(unit, number % 11); break;
    }
    return round_to_format(f, value, TO_NEAREST);
}

table given_table(fixture *t, const format *type) {
    if (type == &formats[DOUBLE])
        given_features(t, QUOIN_FEATURE_DOUBLE, "double");
    if (type->size == 8 && LDBL_MANT_DIG < 64) {
        print_message("skipped, as the host's long double is too short to judge %s\n", type->name);
        skip();
    }
    real specials[MAX_SPECIALS];
    size_t count = special_values(type, specials);
    size_t rows = count * count + (is_thorough() ? THOROUGH_ROWS : RANDOM_ROWS);
    table cases = {.type = type, .rows = quoin_align_up(rows, 64)};
    uint64_t seed = 7;
    for (size_t k = 0; k < 3; k++) {
        cases.operands[k] = given_memory(t, cases.rows * sizeof(real));
        for (size_t i = 0; i < cases.rows; i++) {
            size_t special = k == 0 ? i : k == 1 ? i / count : i / count + 3 * i;
            cases.operands[k][i] =
                i < count * count ? specials[special % count] : random_value(type, &seed);
        }
    }
    return cases;
}

void add_column(table *cases, const format *result, const char *expression) {
    quoin_text_format(&cases->statements, "    ((global %s *)(out + %zu))[i] = %s;\n", result->name,
                      cases->columns++ * cases->rows, expression);
}

void when_evaluated(fixture *t, table *cases) {
    size_t size = (size_t)cases->type->size, rows = cases->rows;
    unsigned char *packed = given_memory(t, 3 * rows * size);
    for (size_t i = 0; i < 3 * rows; i++) {
        uint64_t bits = encode(cases->type, cases->operands[i / rows][i % rows]);
        memcpy(packed + i * size, &bits, size);
    }
    quoin_text source = {0};
    quoin_text_format(&source,
                      "typedef %s T;\n"
                      "kernel void evaluate(const global T *in, global ulong *out) {\n"
                      "    size_t i = get_global_id(0);\n"
                      "    T a = in[i], b = in[i + %zu], c = in[i + %zu], second;\n"
                      "    int whole;\n%s}\n",
                      cases->type->name, rows, 2 * rows, quoin_text_string(&cases->statements));
    char *text = memcpy(given_memory(t, source.size + 1), source.data, source.size);
    quoin_text_release(&source);
    quoin_text_release(&cases->statements);

    const quoin_program_desc desc = {
        .source = text, .options = cases->options, .bounds = QUOIN_BOUNDS_OFF};
    size_t bytes = cases->columns * rows * CELL_BYTES;
    quoin_buffer *in = given_buffer(t, packed, 3 * rows * size),
                 *out = given_buffer(t, NULL, bytes);
    quoin_launch(t->stream, given_kernel_from(t, &desc, "evaluate"),
                 &(quoin_launch_desc){QUOIN_ITEMS(rows), .group_size = {64}, QUOIN_ARGS(in, out)});
    cases->results = when_read(t, out, bytes);
}

real result_at(const table *cases, const format *result, size_t column, size_t row) {
    uint64_t bits = 0;
    size_t size = (size_t)result->size;
    memcpy(&bits, cases->results + column * cases->rows * CELL_BYTES + row * size, size);
    return decode(result, bits);
}

void report_row(const table *cases, const char *expression, size_t row, real got, real wanted) {
    print_error("%s: %s is %.21Lg, not %.21Lg, for a = %.21Lg, b = %.21Lg, c = %.21Lg\n",
                cases->type->name, expression, got, wanted, cases->operands[0][row],
                cases->operands[1][row], cases->operands[2][row]);
}
