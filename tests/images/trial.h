/* trial.h: one run of trial.cl, on any driver, with inputs that a seed gives. */
#ifndef QUOIN_TESTS_IMAGES_TRIAL_H
#define QUOIN_TESTS_IMAGES_TRIAL_H

#include <stdbool.h>
#include <stdint.h>

#include "icd.h"

enum { ITEMS = 512, SETS = 6, KINDS = 6, CLASSES = 3 };
/* The reads of a work-item: with integer coordinates, then with floats, and last with filters. */
enum { FIRST_FLOAT_WAY = 4, FIRST_FILTERED_WAY = 12, WAYS = 20 };

typedef struct image_kind {
    const char *name, *swizzle;
    cl_mem_object_type type;
    int rank;       /* the axes that are sampled; an array's layer comes after them */
    int extents[3]; /* whose product is at most ITEMS */
} image_kind;

extern const image_kind image_kinds[KINDS];

typedef enum channel_class { FLOATS, SIGNED, UNSIGNED } channel_class;

channel_class class_of(cl_channel_type type);
size_t channel_bytes(cl_channel_type type);
size_t channel_count(cl_channel_order order);
size_t pixel_count(const image_kind *kind);

typedef union channel {
    float real;
    uint32_t bits;
} channel;

typedef struct trial {
    const image_kind *kind;
    cl_image_format format;
    uint8_t pixels[ITEMS * 16];
    /* For each work-item: anywhere, inside, and between the outermost pixels' centers; then the
     * same three, normalized. */
    float points[ITEMS][SETS][4];
    int32_t places[ITEMS][2][4]; /* inside, and anywhere. The first ones inside are every pixel */
    channel colors[ITEMS][4];
} trial;

typedef struct outcome {
    channel read[ITEMS][WAYS][4];
    uint8_t written[ITEMS * 16];
} outcome;

typedef struct runner {
    char name[256];
    cl_device_id device;
    cl_context context;
    cl_command_queue queue;
    cl_kernel kernels[KINDS][CLASSES];
} runner;

void trial_make(trial *self, const image_kind *kind, cl_image_format format, uint64_t seed);

void runner_open(runner *self, cl_device_id device);
void runner_close(runner *self);
/* Gives their count. */
cl_uint runner_formats(runner *self, const image_kind *kind, cl_image_format *formats,
                       cl_uint most);
void runner_run(runner *self, trial *input, outcome *result);

#endif
