/* Simulates two galaxies that pass each other, checks the result against plain C, and saves the
 * picture. The kernels are in galaxies.cl. */
#include <errno.h>
#include <math.h>
#include <quoin/quoin.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "png.h"
#include "sky.h"

enum { STEPS = 620 };

/* The build compiles galaxies.cl in, so that the program runs anywhere. */
extern const struct quoin_embedded_file {
    const char *name, *text;
    size_t size;
} galaxies_files[];

typedef struct kernels {
    quoin_kernel *move_stars, *move_cores, *expose, *develop;
} kernels;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static quoin_buffer *make_buffer(quoin_stream *stream, const char *label, const void *data,
                                 size_t size) {
    return quoin_buffer_create(
        stream, &(quoin_buffer_desc){.size = size, .data = data, .zeroed = !data, .label = label});
}

/* What sky_simulate does. Only the reads are checked: they report any failure before them. */
static quoin_error *simulate(quoin_stream *stream, const kernels *k, sky *s, int steps) {
    size_t count = (size_t)s->count, star_bytes = 6 * count * sizeof(float);
    size_t picture_bytes = 3 * (size_t)s->width * (size_t)s->height;
    quoin_buffer *stars = make_buffer(stream, "stars", s->stars, star_bytes);
    quoin_buffer *colours = make_buffer(stream, "colours", s->colours, 4 * count);
    quoin_buffer *film = make_buffer(stream, "film", NULL, picture_bytes * sizeof(uint32_t));
    quoin_buffer *picture = make_buffer(stream, "picture", NULL, picture_bytes);
    quoin_buffer *cores[2] = {make_buffer(stream, "cores", s->cores, sizeof s->cores),
                              make_buffer(stream, "cores", s->cores, sizeof s->cores)};

    for (int step = 0; step < steps; step++) {
        quoin_buffer *current = cores[step % 2], *next = cores[1 - step % 2];
        quoin_launch(stream, k->move_stars,
                     &(quoin_launch_desc){QUOIN_ITEMS(count), QUOIN_ARGS(stars, count, current)});
        quoin_launch(stream, k->move_cores,
                     &(quoin_launch_desc){QUOIN_ITEMS(CORES), QUOIN_ARGS(next, current)});
    }
    quoin_launch(stream, k->expose,
                 &(quoin_launch_desc){QUOIN_ITEMS(count), QUOIN_ARGS(film, s->width, s->height,
                                                                     stars, count, colours)});
    quoin_launch(
        stream, k->develop,
        &(quoin_launch_desc){QUOIN_ITEMS(s->width, s->height), QUOIN_ARGS(picture, film, s->gain)});

    quoin_error *error = quoin_read(stream, picture, 0, s->picture, picture_bytes);
    if (!error)
        error = quoin_read(stream, stars, 0, s->stars, star_bytes);
    QUOIN_RELEASE(stars, colours, film, picture, cores[0], cores[1]);
    return error;
}

static quoin_error *run_on_device(sky *s, double *seconds) {
    quoin_device *device;
    quoin_error *error = quoin_device_open(NULL, &device);
    if (error)
        return error;
    const quoin_device_info *info = quoin_device_describe(device);
    printf("device     %s (%s)\n", info->name, info->description);

    double start = now();
    quoin_program *program = quoin_program_create(
        device, &(quoin_program_desc){.source = galaxies_files[0].text, .path = "galaxies.cl"});
    const kernels k = {
        quoin_kernel_create(program, "move_stars"), quoin_kernel_create(program, "move_cores"),
        quoin_kernel_create(program, "expose"), quoin_kernel_create(program, "develop")};

    /* A dry run compiles the kernels and runs none, which keeps that time out of the next part. */
    quoin_stream *dry;
    error = quoin_stream_create(device, &(quoin_stream_desc){.dry_run = true}, &dry);
    if (!error)
        error = simulate(dry, &k, s, 1);
    if (!error) {
        printf("prepared   in %.3f s; %d kernels were not in the cache\n", now() - start,
               (int)quoin_device_stats(device).compilations);
        start = now();
        error = simulate(quoin_device_stream(device), &k, s, STEPS);
        *seconds = now() - start;
    }
    QUOIN_RELEASE(dry, k.move_stars, k.move_cores, k.expose, k.develop, program, device);
    return error;
}

/* Rounding differs between devices, and close passes magnify it, so a few stars may drift. */
static bool agree(const sky *a, const sky *b) {
    int close = 0;
    for (int i = 0; i < a->count; i++) {
        float distance = 0;
        for (int at = i; at < 3 * a->count; at += a->count)
            distance = hypotf(distance, a->stars[at] - b->stars[at]);
        close += distance < VIEW_WIDTH / 10000;
    }
    double difference = 0, light = 0;
    for (int i = 0; i < 3 * a->width * a->height; i++) {
        difference += abs(a->picture[i] - b->picture[i]);
        light += b->picture[i];
    }
    bool agreed = close >= 0.999 * a->count && difference < 0.01 * light;
    printf("check      %s: %d of %d stars end in the same place; the pictures differ by %.2f%%\n",
           agreed ? "passed" : "FAILED", close, a->count, 100 * difference / light);
    return agreed;
}

static bool run(sky *on_device, sky *on_host, const char *output) {
    printf("galaxies   %d stars, %d steps\n", on_device->count, STEPS);
    double device_seconds = 0;
    quoin_error *error = run_on_device(on_device, &device_seconds);
    if (error) {
        fprintf(stderr, "galaxies: %s\n", quoin_error_message(error));
        quoin_error_release(error);
        return false;
    }
    printf("Quoin      %.3f s, with the transfers\n", device_seconds);
    fflush(stdout);

    double start = now();
    sky_simulate(on_host, STEPS);
    double host_seconds = now() - start;
    printf("plain C    %.3f s, on one thread\n", host_seconds);
    printf("speed-up   %.1fx\n", host_seconds / device_seconds);
    bool agreed = agree(on_device, on_host);

    if (!png_write(output, on_device->picture, on_device->width, on_device->height)) {
        fprintf(stderr, "galaxies: cannot write '%s': %s\n", output, strerror(errno));
        return false;
    }
    printf("picture    %s\n", output);
    return agreed;
}

int main(int argc, char **argv) {
    const char *output = "galaxies.png";
    int count = 400000, width = 1280;
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "--small") == 0) {
            count = 2000;
            width = 160;
        } else if (strcmp(argv[i], "--output") == 0 && i + 1 < argc) {
            output = argv[++i];
        } else {
            fputs("usage: galaxies [--small] [--output FILE.png]\n", stderr);
            return strcmp(argv[i], "--help") == 0 ? 0 : 2;
        }
    }
    sky on_device = {0}, on_host = {0};
    bool ready = sky_create(&on_device, count, width) && sky_create(&on_host, count, width);
    if (!ready)
        fputs("galaxies: out of memory\n", stderr);
    bool passed = ready && run(&on_device, &on_host, output);
    sky_destroy(&on_device);
    sky_destroy(&on_host);
    return !passed;
}
