/* Two disc galaxies pass each other, and their tides draw out bridges and tails. Each galaxy's
 * mass is a soft core; the stars feel the cores, but not each other.
 *
 * A set of n bodies is six rows of n floats: x, y and z, and then the velocities along them. */

/* The plain C includes this file for these constants. The gravitational constant is 1. */
#define CORES 2
#define CORE_MASS(core) ((core) == 0 ? 1.0f : 0.7f)
#define SOFTENING 0.35f
#define TIME_STEP 0.02f

#define VIEW_WIDTH 11.5f
#define GLOW 3 /* pixels */
#define GLOW_WEIGHT(dx, dy) (1 / (1 + 3.0f * (float)((dx) * (dx) + (dy) * (dy))))

#ifdef __OPENCL_VERSION__

float3 load_rows(global const float *rows, int n, int i) {
    return (float3)(rows[i], rows[n + i], rows[2 * n + i]);
}

void store_rows(global float *rows, int n, int i, float3 v) {
    rows[i] = v.x;
    rows[n + i] = v.y;
    rows[2 * n + i] = v.z;
}

/* One leapfrog step of n bodies, in the field of the cores. */
void advance(global float *to, global const float *from, int n, global const float *cores) {
    int i = get_global_id(0);
    float3 position = load_rows(from, n, i), velocity = load_rows(from + 3 * n, n, i);
    for (int core = 0; core < CORES; core++) {
        float3 towards = load_rows(cores, CORES, core) - position;
        float square = dot(towards, towards) + SOFTENING * SOFTENING;
        velocity += towards * (CORE_MASS(core) * TIME_STEP / (square * sqrt(square)));
    }
    store_rows(to, n, i, position + velocity * TIME_STEP);
    store_rows(to + 3 * n, n, i, velocity);
}

kernel void move_stars(global float *stars, int count, global const float *cores) {
    advance(stars, stars, count, cores);
}

kernel void move_cores(global float *next, global const float *cores) {
    advance(next, cores, CORES, cores);
}

/* Adds each star's red, green and blue light to the pixel that it falls on. */
kernel void expose(global uint *film, int width, int height, global const float *stars, int count,
                   global const uchar4 *colours) {
    int i = get_global_id(0);
    int x = (int)floor(stars[i] * (width / VIEW_WIDTH) + width / 2);
    int y = (int)floor(stars[count + i] * (width / VIEW_WIDTH) + height / 2);
    if (x < 0 || x >= width || y < 0 || y >= height)
        return;
    global uint *pixel = film + 3 * (y * width + x);
    atomic_add(pixel, colours[i].x);
    atomic_add(pixel + 1, colours[i].y);
    atomic_add(pixel + 2, colours[i].z);
}

/* Spreads each pixel's light into a glow, and compresses its range. */
kernel void develop(global uchar *picture, global const uint *film, float gain) {
    int x = get_global_id(0), width = get_global_size(0);
    int y = get_global_id(1), height = get_global_size(1);
    float3 light = 0;
    for (int v = max(y - GLOW, 0); v <= min(y + GLOW, height - 1); v++) {
        for (int u = x - GLOW; u <= x + GLOW; u++) {
            if (u >= 0 && u < width)
                light += convert_float3(vload3(v * width + u, film)) * GLOW_WEIGHT(u - x, v - y);
        }
    }
    light *= gain;
    vstore3(convert_uchar3(255 * light / (light + 1)), y * width + x, picture);
}

#endif
