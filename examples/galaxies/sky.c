#include "sky.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define TURN 6.2831853f

/* In (0, 1). */
static float uniform(uint32_t *seed) {
    *seed = *seed * 1664525u + 1013904223u;
    return ((float)(*seed >> 9) + 0.5f) * 0x1p-23f;
}

/* A star on a circular orbit: old and golden near the core, young and blue far from it. */
static void place_star(sky *s, int i, uint32_t *seed) {
    int core = i % 5 >= 3;
    float radius;
    do {
        radius = -0.42f * logf(uniform(seed) * uniform(seed));
    } while (radius > 2.1f);
    radius *= core ? 0.8f : 1;
    float angle = TURN * uniform(seed), tilt = core ? 0.9f : 0.25f;
    float speed =
        radius * sqrtf(CORE_MASS(core)) * powf(radius * radius + SOFTENING * SOFTENING, -0.75f);
    speed *= 0.97f + 0.06f * uniform(seed);
    float x = cosf(angle), y = sinf(angle);
    const float state[6] = {radius * x, radius * y * cosf(tilt), radius * y * sinf(tilt),
                            -speed * y, speed * x * cosf(tilt),  speed * x * sinf(tilt)};
    for (int row = 0; row < 6; row++)
        s->stars[row * s->count + i] = state[row] + s->cores[row * CORES + core];

    float youth = fminf(radius / 1.2f, 1);
    const float golden[3] = {255, 170, 90}, blue[3] = {90, 150, 255}, nebula[3] = {255, 70, 130};
    bool glows = uniform(seed) < 0.06f * youth;
    for (int k = 0; k < 3; k++)
        s->colours[4 * i + k] =
            (uint8_t)(glows ? nebula[k] : golden[k] + (blue[k] - golden[k]) * youth);
}

bool sky_create(sky *s, int count, int width) {
    *s = (sky){.count = count,
               .width = width,
               .height = width * 5 / 8,
               .cores = {2.4f, -3.43f, 1.0f, -1.43f, 0, 0, -0.246f, 0.351f, 0.08f, -0.114f, 0, 0}};
    size_t pixels = (size_t)s->width * (size_t)s->height;
    s->gain = 2.4e-4f * (float)pixels / (float)count;
    s->stars = calloc((size_t)count, 6 * sizeof *s->stars);
    s->colours = calloc((size_t)count, 4);
    s->film = calloc(pixels, 3 * sizeof *s->film);
    s->picture = calloc(pixels, 3);
    if (!s->stars || !s->colours || !s->film || !s->picture)
        return false;
    uint32_t seed = 1;
    for (int i = 0; i < count; i++)
        place_star(s, i, &seed);
    return true;
}

void sky_destroy(sky *s) {
    free(s->stars);
    free(s->colours);
    free(s->film);
    free(s->picture);
}

static void advance(float *bodies, int n, const float *cores) {
    for (int i = 0; i < n; i++) {
        float *x = bodies + i, *y = x + n, *z = y + n;
        float vx = x[3 * n], vy = y[3 * n], vz = z[3 * n];
        for (int core = 0; core < CORES; core++) {
            float dx = cores[core] - *x, dy = cores[CORES + core] - *y;
            float dz = cores[2 * CORES + core] - *z;
            float square = dx * dx + dy * dy + dz * dz + SOFTENING * SOFTENING;
            float pull = CORE_MASS(core) * TIME_STEP / (square * sqrtf(square));
            vx += dx * pull;
            vy += dy * pull;
            vz += dz * pull;
        }
        *x += (x[3 * n] = vx) * TIME_STEP;
        *y += (y[3 * n] = vy) * TIME_STEP;
        *z += (z[3 * n] = vz) * TIME_STEP;
    }
}

static void expose(sky *s) {
    float scale = (float)s->width / VIEW_WIDTH;
    int middle_x = s->width / 2, middle_y = s->height / 2;
    for (int i = 0; i < s->count; i++) {
        int x = (int)floorf(s->stars[i] * scale + (float)middle_x);
        int y = (int)floorf(s->stars[s->count + i] * scale + (float)middle_y);
        if (x >= 0 && x < s->width && y >= 0 && y < s->height)
            for (int k = 0; k < 3; k++)
                s->film[3 * (y * s->width + x) + k] += s->colours[4 * i + k];
    }
}

static void develop(sky *s, int x, int y) {
    float light[3] = {0};
    for (int v = y - GLOW; v <= y + GLOW; v++)
        for (int u = x - GLOW; u <= x + GLOW; u++)
            if (u >= 0 && u < s->width && v >= 0 && v < s->height)
                for (int k = 0; k < 3; k++)
                    light[k] +=
                        (float)s->film[3 * (v * s->width + u) + k] * GLOW_WEIGHT(u - x, v - y);
    for (int k = 0; k < 3; k++) {
        light[k] *= s->gain;
        s->picture[3 * (y * s->width + x) + k] = (uint8_t)(255 * light[k] / (light[k] + 1));
    }
}

void sky_simulate(sky *s, int steps) {
    for (int step = 0; step < steps; step++) {
        float cores[6 * CORES];
        memcpy(cores, s->cores, sizeof cores);
        advance(s->stars, s->count, cores);
        advance(s->cores, CORES, cores);
    }
    expose(s);
    for (int y = 0; y < s->height; y++)
        for (int x = 0; x < s->width; x++)
            develop(s, x, y);
}
