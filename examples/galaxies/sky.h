/* sky.h: the scene on the host, and the whole computation in plain C to check the kernels by. */
#ifndef GALAXIES_SKY_H
#define GALAXIES_SKY_H

#include <stdbool.h>
#include <stdint.h>

#include "galaxies.cl"

typedef struct sky {
    int count, width, height;
    float gain;
    float cores[6 * CORES];
    float *stars;     /* six rows of count */
    uint8_t *colours; /* four for each star */
    uint32_t *film;   /* three for each pixel */
    uint8_t *picture; /* likewise */
} sky;

/* The same sky for the same arguments. False without memory; destroy it either way. */
bool sky_create(sky *s, int count, int width);
void sky_destroy(sky *s);

/* Moves the bodies, and then fills the film and the picture. */
void sky_simulate(sky *s, int steps);

#endif
