// A 7-point stencil on the inside of a box. Each work-item walks along z.
#define AT(x, y, z) (((z) * ny + (y)) * nx + (x))

__kernel void stencil7(__global float *out, __global const float *in, int nx, int ny, int nz,
                       float centre, float side) {
    int x = get_global_id(0), y = get_global_id(1);
    if (x < 1 || x >= nx - 1 || y < 1 || y >= ny - 1)
        return;
    for (int z = 1; z < nz - 1; z++) {
        float around = in[AT(x - 1, y, z)] + in[AT(x + 1, y, z)] + in[AT(x, y - 1, z)] +
                       in[AT(x, y + 1, z)] + in[AT(x, y, z - 1)] + in[AT(x, y, z + 1)];
        out[AT(x, y, z)] = centre * in[AT(x, y, z)] + side * around;
    }
}
