/* columns.h: evaluates many expressions over the same operands in one kernel, and gives the host
 * exact views of the kernel language's numbers.
 *
 * Values are long doubles, which must hold any 64-bit integer. Threading: as in fixture.h.
 */
#ifndef QUOIN_TESTS_BUILTINS_COLUMNS_H
#define QUOIN_TESTS_BUILTINS_COLUMNS_H

#include "base/text.h"
#include "conformance/fixture.h"

typedef long double real;

typedef struct format {
    const char *name;
    int size;
    bool is_signed;
    int precision, max_exponent; /* 0 for an integer */
} format;

enum { CHAR, UCHAR, SHORT, USHORT, INT, UINT, LONG, ULONG, HALF, BFLOAT, FLOAT, DOUBLE, FORMATS };
extern const format formats[FORMATS];

typedef enum rounding { TO_NEAREST, TO_ZERO, UPWARD, DOWNWARD } rounding;

/* Of an integer format. */
real least_of(const format *f);
real greatest_of(const format *f);

real round_to_whole(real value, rounding mode);

/* Of a floating-point format. */
real unit_in_last_place(const format *f, real value);
real round_to_format(const format *f, real value, rounding mode);

/* Whether the device may treat the value as zero. */
bool may_flush(fixture *t, const format *f, real value);

/* Set by QUOIN_TEST_THOROUGH: all cases instead of a sample, and many more rows. */
bool is_thorough(void);

/* Expressions see the operands a, b and c, and their type as T. */
typedef struct table {
    const format *type;
    size_t rows, columns;
    real *operands[3];
    const char *options;
    quoin_text statements;
    const unsigned char *results;
} table;

/* The first rows pair every special value with every other; the rest are seeded. Skips the test if
 * the host cannot judge the type. */
table given_table(fixture *t, const format *type);
void add_column(table *cases, const format *result, const char *expression);
void when_evaluated(fixture *t, table *cases);
real result_at(const table *cases, const format *result, size_t column, size_t row);

/* Prints a wrong result with its operands. */
void report_row(const table *cases, const char *expression, size_t row, real got, real wanted);

#endif
