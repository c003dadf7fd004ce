/* One step of a two-dimensional lattice Boltzmann fluid. Its hundred lines time the compilers. */
#define DIRECTIONS 9

constant int step_x[DIRECTIONS] = {0, 1, 0, -1, 0, 1, -1, -1, 1};
constant int step_y[DIRECTIONS] = {0, 0, 1, 0, -1, 1, 1, -1, -1};
constant int opposite[DIRECTIONS] = {0, 3, 4, 1, 2, 7, 8, 5, 6};
constant float weight[DIRECTIONS] = {
    4.0f / 9,  1.0f / 9,  1.0f / 9,  1.0f / 9,  1.0f / 9,
    1.0f / 36, 1.0f / 36, 1.0f / 36, 1.0f / 36,
};

typedef struct {
    float density;
    float2 velocity;
} moments;

int wrap(int i, int n) {
    if (i < 0)
        return i + n;
    return i >= n ? i - n : i;
}

bool is_solid(int x, int y, int n) {
    float2 offset = (float2)(x - n / 4, y - n / 2);
    return y == 0 || y == n - 1 || length(offset) < n / 10;
}

moments measure(const float *flow) {
    moments m = {0, (float2)(0, 0)};
    for (int d = 0; d < DIRECTIONS; d++) {
        m.density += flow[d];
        m.velocity += flow[d] * (float2)(step_x[d], step_y[d]);
    }
    m.velocity /= fmax(m.density, 1e-6f);
    return m;
}

float equilibrium(moments m, int d) {
    float along = dot(m.velocity, (float2)(step_x[d], step_y[d]));
    float squared = dot(m.velocity, m.velocity);
    return weight[d] * m.density * (1 + 3 * along + 4.5f * along * along - 1.5f * squared);
}

/* Eddies too small for the grid add to the viscosity. */
float relaxation(const float *flow, moments m) {
    const float viscous = 0.56f, eddy = 0.17f;
    float xx = 0, xy = 0, yy = 0;
    for (int d = 0; d < DIRECTIONS; d++) {
        float excess = flow[d] - equilibrium(m, d);
        xx += step_x[d] * step_x[d] * excess;
        xy += step_x[d] * step_y[d] * excess;
        yy += step_y[d] * step_y[d] * excess;
    }
    float stress = sqrt(xx * xx + 2 * xy * xy + yy * yy);
    float root = sqrt(viscous * viscous + 18 * eddy * eddy * stress / m.density);
    return 2 / (viscous + root);
}

float inflow(int y, int n) {
    float across = (y - 0.5f * n) / (0.3f * n);
    return 0.1f * exp(-across * across);
}

kernel void fluid(global float *next, global const float *now, int n) {
    int x = get_global_id(0), y = get_global_id(1);
    if (x >= n || y >= n)
        return;
    int cell = y * n + x, cells = n * n;

    float flow[DIRECTIONS];
    for (int d = 0; d < DIRECTIONS; d++) {
        int from_x = wrap(x - step_x[d], n);
        int from_y = wrap(y - step_y[d], n);
        flow[d] = now[d * cells + from_y * n + from_x];
    }

    if (is_solid(x, y, n)) {
        for (int d = 0; d < DIRECTIONS; d++)
            next[d * cells + cell] = flow[opposite[d]];
        return;
    }

    moments m = measure(flow);
    float rate = relaxation(flow, m);
    if (x == 0) {
        m.density = 1;
        m.velocity = (float2)(inflow(y, n), 0);
        rate = 1;
    } else if (x > n - n / 8) {
        float depth = (x - (n - n / 8)) / (float)(n / 8);
        rate = mix(rate, 1.0f, smoothstep(0.0f, 1.0f, depth));
    }

    for (int d = 0; d < DIRECTIONS; d++) {
        float settled = equilibrium(m, d);
        float value = flow[d] + rate * (settled - flow[d]);
        next[d * cells + cell] = fmax(value, 0.0f);
    }
}
