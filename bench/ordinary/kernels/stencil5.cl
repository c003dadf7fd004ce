// One step of heat diffusion on a plate whose edge keeps its temperature.
__kernel void stencil5(__global float *next, __global const float *now, int width, int height,
                       float rate) {
    int x = get_global_id(0), y = get_global_id(1);
    if (x >= width || y >= height)
        return;
    int i = y * width + x;
    float t = now[i];
    if (x > 0 && x < width - 1 && y > 0 && y < height - 1)
        t += rate * (now[i - 1] + now[i + 1] + now[i - width] + now[i + width] - 4.0f * t);
    next[i] = t;
}
