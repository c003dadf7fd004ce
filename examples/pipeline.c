/* A two-stream pipeline. One stream uploads and squares a chunk of samples while the other adds the
 * chunk before it to a histogram. No event joins them: Quoin sees which buffers each launch reads
 * and writes, and orders just the work that conflicts. Run it with QUOIN_TRACE=trace.json to see
 * the overlap in Perfetto. */
#include <quoin/quoin.h>
#include <stdio.h>
#include <string.h>

enum { CHUNKS = 16, SAMPLES = 1 << 14, BINS = 16 };

static const char *source = "kernel void square(global uint *samples) {\n"
                            "    samples[get_global_id(0)] *= samples[get_global_id(0)];\n"
                            "}\n"
                            "kernel void count(global uint *bins, global const uint *samples) {\n"
                            "    atomic_inc(&bins[samples[get_global_id(0)] % quoin_len(bins)]);\n"
                            "}\n";

static quoin_error *run(quoin_device *device, quoin_stream *producer, quoin_stream *consumer,
                        uint32_t *bins, uint32_t *expected) {
    static uint32_t samples[SAMPLES];
    quoin_program *program = quoin_program_create(device, &(quoin_program_desc){.source = source});
    quoin_kernel *square = quoin_kernel_create(program, "square");
    quoin_kernel *count = quoin_kernel_create(program, "count");
    quoin_buffer *histogram = quoin_buffer_create(
        consumer, &(quoin_buffer_desc){.size = BINS * sizeof *bins, .zeroed = true});
    const quoin_buffer_desc slot = {.size = sizeof samples, .label = "chunk"};
    quoin_buffer *slots[2] = {quoin_buffer_create(producer, &slot),
                              quoin_buffer_create(producer, &slot)};

    for (uint32_t chunk = 0; chunk < CHUNKS; chunk++) {
        for (uint32_t i = 0; i < SAMPLES; i++) {
            samples[i] = (chunk * SAMPLES + i) * 2654435761u >> 20;
            expected[samples[i] * samples[i] % BINS]++;
        }
        /* The write happens only after the consumer has finished with this slot's last chunk. */
        quoin_buffer *data = slots[chunk % 2];
        quoin_write(producer, data, 0, samples, sizeof samples);
        quoin_launch(producer, square,
                     &(quoin_launch_desc){QUOIN_ITEMS(SAMPLES), QUOIN_ARGS(data)});
        quoin_launch(consumer, count,
                     &(quoin_launch_desc){QUOIN_ITEMS(SAMPLES), QUOIN_ARGS(histogram, data)});
    }
    quoin_error *error = quoin_read(consumer, histogram, 0, bins, BINS * sizeof *bins);
    QUOIN_RELEASE(slots[0], slots[1], histogram, square, count, program);
    return error;
}

int main(void) {
    uint32_t bins[BINS], expected[BINS] = {0};
    quoin_device *device;
    quoin_stream *producer = NULL, *consumer = NULL;
    quoin_error *error = quoin_device_open(NULL, &device);
    if (!error)
        error = quoin_stream_create(device, &(quoin_stream_desc){.label = "producer"}, &producer);
    if (!error)
        error = quoin_stream_create(device, &(quoin_stream_desc){.label = "consumer"}, &consumer);
    if (!error)
        error = run(device, producer, consumer, bins, expected);

    bool right = !error && memcmp(bins, expected, sizeof bins) == 0;
    if (right)
        printf("%d chunks went through two streams, and the histogram is right\n", CHUNKS);
    else
        fprintf(stderr, "%s\n", error ? quoin_error_message(error) : "the histogram is wrong");
    QUOIN_RELEASE(error, producer, consumer, device);
    return !right;
}
