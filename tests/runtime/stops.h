/* stops.h: the kernels of stops.cl, which hang or crash on failed bytes, or never end. */
#ifndef QUOIN_TESTS_RUNTIME_STOPS_H
#define QUOIN_TESTS_RUNTIME_STOPS_H

#include "words.h"

enum { STOP_GROUP_ITEMS = 4 };

typedef struct stop_kernels {
    quoin_kernel *poison, *relay, *walk, *unchecked_walk, *gather, *endless;
} stop_kernels;

/* With a wait limit, so that a kernel that hangs fails its test. */
extern const quoin_device_desc patient_device;

/* Each is loaded for the launches below, since CUDA loads none while a kernel runs. */
stop_kernels given_stop_kernels(fixture *t);

/* Fills the buffer with bytes that hang `walk`, and then goes out of bounds. */
void when_poisoned(quoin_stream *stream, stop_kernels k, quoin_buffer *out);

/* Launches a kernel that takes an output and an input, with a work-item for each word. */
quoin_code when_copied_by(quoin_stream *stream, quoin_kernel *kernel, quoin_buffer *out,
                          quoin_buffer *in);

void when_endless(quoin_stream *stream, stop_kernels k, quoin_buffer *data);

#endif
