int pixel(global const uchar *image, int x, int y, int n) {
    return image[(INDEX)clamp(y, 0, n - 1) * n + clamp(x, 0, n - 1)];
}

/* Edge strength in an 8-bit image, whose border repeats. */
kernel void sobel(global uchar *edges, global const uchar *image, int n) {
    int x = get_global_id(0), y = get_global_id(1), across = 0, down = 0;
    UNROLL for (int d = -1; d <= 1; d++) {
        int weight = d ? 1 : 2;
        across += weight * (pixel(image, x + 1, y + d, n) - pixel(image, x - 1, y + d, n));
        down += weight * (pixel(image, x + d, y + 1, n) - pixel(image, x + d, y - 1, n));
    }
    edges[(INDEX)y * n + x] = min((abs(across) + abs(down)) / 4, 255u);
}
