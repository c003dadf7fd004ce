// A 7x7 filter that repeats the picture's edge.
#define RADIUS 3

__kernel void convolve7x7(__global float *out, __global const float *in, __constant float *filter,
                          int width, int height) {
    int x = get_global_id(0), y = get_global_id(1);
    if (x >= width || y >= height)
        return;
    float sum = 0.0f;
    for (int dy = -RADIUS; dy <= RADIUS; dy++) {
        for (int dx = -RADIUS; dx <= RADIUS; dx++) {
            int sx = clamp(x + dx, 0, width - 1);
            int sy = clamp(y + dy, 0, height - 1);
            sum += in[sy * width + sx] * filter[(dy + RADIUS) * (2 * RADIUS + 1) + dx + RADIUS];
        }
    }
    out[y * width + x] = sum;
}
