// The payoff of an Asian call option along one random path for each work-item.
float uniform(uint *state) {
    *state ^= *state << 13;
    *state ^= *state >> 17;
    *state ^= *state << 5;
    return ((*state >> 8) + 1) * (1.0f / 16777216.0f);
}

__kernel void monte_carlo(__global float *payoff, __global const uint *seeds, int paths, int steps,
                          float drift, float volatility, float strike) {
    int path = get_global_id(0);
    if (path >= paths)
        return;
    uint state = seeds[path] | 1;
    float price = 100.0f, total = 0.0f;
    for (int step = 0; step < steps; step++) {
        float radius = sqrt(-2.0f * log(uniform(&state)));
        float normal = radius * cos(2.0f * M_PI_F * uniform(&state));
        price *= exp(drift + volatility * normal);
        total += price;
    }
    payoff[path] = fmax(total / steps - strike, 0.0f);
}
