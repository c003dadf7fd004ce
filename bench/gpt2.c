/* gpt2.c: Quoin's side of gpt2.py, which loads this module. It runs the model of examples/gpt2. */
#include <stdlib.h>
#include <time.h>

#include "../examples/gpt2/gpt2.h"

model *bench_load(const char *device_name, const char *folder);

/* Runs a prompt of `count` tokens, and then so many steps of decoding. Gives the seconds that each
 * part took on the host's clock, all the tokens, and the last logits. */
void bench_run(const model *m, int32_t *tokens, size_t count, size_t steps, double seconds[2],
               float *logits);

model *bench_load(const char *device_name, const char *folder) {
    quoin_device *device;
    check(quoin_device_open(&(quoin_device_desc){.name = device_name}, &device));
    model *m = allocate(1, sizeof *m);
    *m = model_load(device, folder);
    quoin_device_release(device);
    return m;
}

static double time_when_idle(const model *m) {
    struct timespec now;
    check(quoin_stream_sync(m->stream));
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

void bench_run(const model *m, int32_t *tokens, size_t count, size_t steps, double seconds[2],
               float *logits) {
    quoin_write(m->stream, m->tokens, 0, tokens, count * sizeof *tokens);
    double start = time_when_idle(m);
    quoin_marker *done = model_step(m, 0, count, &tokens[count]);
    double prompted = time_when_idle(m);
    /* As in the example, the host reads each token while the next is being computed. */
    for (size_t at = count; at < count + steps; at++) {
        quoin_marker *next = model_step(m, at, 1, &tokens[at + 1]);
        check(quoin_marker_wait(done));
        quoin_marker_release(done);
        done = next;
    }
    quoin_marker_release(done);
    seconds[0] = prompted - start;
    seconds[1] = time_when_idle(m) - prompted;
    check(quoin_read(m->stream, m->logits, 0, logits, m->vocabulary * sizeof *logits));
}
