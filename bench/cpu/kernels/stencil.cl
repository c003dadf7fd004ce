kernel void stencil(global float *next, global const float *now, int n) {
    INDEX x = get_global_id(0), y = get_global_id(1);
    if (x > 0 && x < n - 1 && y > 0 && y < n - 1) {
        INDEX i = y * n + x;
        next[i] = 0.2f * (now[i] + now[i - 1] + now[i + 1] + now[i - n] + now[i + n]);
    }
}
