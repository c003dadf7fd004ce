/* modes.h: keeps the application's locale and floating-point environment out of Quoin's results.
 *
 * The application may have told the C library to write a decimal comma, and the processor to round
 * another way, to flush subnormal numbers, or to trap. Code that computes with floats, or that
 * calls a vendor's compiler, runs between a reset and a restore. Those cost more than a small
 * launch, whose path therefore uses only integers.
 *
 * Threading: any thread. Only the calling thread's modes change.
 */
#ifndef QUOIN_BASE_MODES_H
#define QUOIN_BASE_MODES_H

#include <fenv.h>
#include <locale.h>
#include <stdarg.h>

#ifdef __APPLE__
#include <xlocale.h>
#endif

#include "base/base.h"

typedef struct quoin_modes {
    fenv_t floats;
    locale_t locale;
} quoin_modes;

/* Sets the "C" locale and the default floating-point environment. Returns the caller's. */
quoin_modes quoin_modes_reset(void);

/* Also restores the exception flags, so that none that was raised meanwhile is seen. */
void quoin_modes_restore(const quoin_modes *modes);

/* vsnprintf, with the same result in every mode. */
int quoin_vformat(char *out, size_t capacity, const char *format, va_list arguments)
    QUOIN_PRINTF(3, 0);

/* strerror, never translated. */
const char *quoin_errno_text(int number);

#endif
