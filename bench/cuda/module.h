/* module.h: what the two halves of the module that the Python benchmarks load have in common. */
#ifndef QUOIN_BENCH_CUDA_MODULE_H
#define QUOIN_BENCH_CUDA_MODULE_H

#include <quoin/quoin.h>
#include <stdio.h>

/* Consumes the error. False, with the reason on standard error, if there is one. */
static inline bool bench_succeeded(quoin_error *error) {
    bool succeeded = !error;
    if (error)
        fprintf(stderr, "%s\n", quoin_error_message(error));
    quoin_error_release(error);
    return succeeded;
}

/* The device time of so many calls. An untimed one goes first, to keep the GPU busy at the start.
 */
static inline quoin_error *bench_time(quoin_stream *stream, void (*call)(const void *context),
                                      const void *context, size_t calls, double *ms) {
    call(context);
    quoin_profile *profile = quoin_profile_begin(stream);
    for (size_t i = 0; i < calls; i++)
        call(context);
    quoin_timing timing;
    quoin_error *error = quoin_profile_end(profile, &timing);
    *ms = (double)timing.device_ns / 1e6;
    return error;
}

#endif
