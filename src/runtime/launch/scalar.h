/* scalar.h: converts a scalar argument to its parameter's type, when it fits. */
#ifndef QUOIN_RUNTIME_LAUNCH_SCALAR_H
#define QUOIN_RUNTIME_LAUNCH_SCALAR_H

#include <quoin/quoin.h>

/* The argument as the bits of the type. False if it does not fit. */
bool quoin_scalar_convert(const quoin_arg *arg, quoin_type type, uint64_t *bits);

/* A cast, but one that keeps a subnormal number and raises nothing in any floating-point mode. */
double quoin_scalar_widen(float value);

bool quoin_scalar_is_real(quoin_type type);
bool quoin_scalar_is_negative(const quoin_arg *integer);

#endif
