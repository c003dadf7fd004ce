/* words.h: small buffers of equal words, and the kernels of kernels.cl on them. */
#ifndef QUOIN_TESTS_RUNTIME_WORDS_H
#define QUOIN_TESTS_RUNTIME_WORDS_H

#include "rig.h"

enum { WORDS = 64, BYTES = WORDS * sizeof(uint32_t) };
enum { NO_TROUBLE, OUT_OF_BOUNDS_WRITE, FAILED_ASSERTION };

typedef struct kernels {
    quoin_kernel *set, *bump, *combine;
} kernels;

kernels given_kernels(fixture *t);

/* Its upload has retired. */
quoin_buffer *given_words(fixture *t, const char *label, uint32_t value);

/* A kernel of a program that does not compile. The caller releases it. */
quoin_kernel *broken_kernel(quoin_device *device);

quoin_code when_set(quoin_stream *stream, kernels k, quoin_buffer *out, uint32_t value);
quoin_code when_bumped(quoin_stream *stream, kernels k, quoin_buffer *data, uint32_t step);

/* out = 4 * in + 1 */
quoin_code when_derived(quoin_stream *stream, kernels k, quoin_buffer *out, quoin_buffer *in,
                        uint32_t trouble);

/* A pixel is a word. A pitch of 0 is packed. */
quoin_image_layout image_of_words(size_t width, size_t height, size_t pitch_words);

/* Launches the kernel of images.cl. A row's last pixel stays. */
quoin_code when_shifted(quoin_stream *stream, quoin_kernel *shift, quoin_arg out, quoin_buffer *in);

void expect_words(quoin_stream *stream, quoin_buffer *buffer, uint32_t value);

/* Also checks that the destination is left alone. Returns the message. */
const char *expect_read_fails(fixture *t, quoin_buffer *buffer, quoin_code code);

#endif
