/* model.h: random work over eight streams, against a model that runs one call at a time.
 *
 * The device is verified after every step.
 *
 * The model knows each word's value, or the root causes that a read of it may report: where several
 * failures meet in one launch, any of them is a true answer. What comes from a stream that is ever
 * cancelled may also report that, in place of its value.
 */
#ifndef QUOIN_TESTS_RUNTIME_MODEL_H
#define QUOIN_TESTS_RUNTIME_MODEL_H

#include "words.h"

/* A kind of wait to take away, by hiding from a call the uses that would cause it. */
typedef enum model_wait {
    MODEL_KEEP_ALL,
    MODEL_READ_AFTER_WRITE,
    MODEL_WRITE_AFTER_READ,
    MODEL_WRITE_AFTER_WRITE,
    MODEL_HOST_READ,
    MODEL_HOST_WRITE,
    MODEL_REUSE,
    MODEL_WAIT_COUNT
} model_wait;

typedef struct model_desc {
    uint64_t seed, steps;
    size_t max_words; /* of a buffer */
    bool compacts;    /* cleans up now and then */
    /* Also cancels two of the streams, launches indirectly, and launches kernels that would never
     * end on failed bytes. */
    bool stops;
    size_t threads; /* each takes `steps` steps, on the same streams and buffers; 0 is one */
    model_wait removed;
} model_desc;

typedef struct model_result {
    uint64_t good_reads, failed_reads, faults, cancellations;
    const char *flaw;   /* the first that quoin_device_verify found, or NULL */
    char mismatch[512]; /* the first; empty if there was none */
} model_result;

model_result model_run(fixture *t, const model_desc *desc);

#endif
