float normal_cdf(float d) {
    float k = 1.0f / (1.0f + 0.2316419f * fabs(d));
    float series =
        k * (0.31938153f +
             k * (-0.356563782f + k * (1.781477937f + k * (-1.821255978f + k * 1.330274429f))));
    float tail = 0.39894228f * exp(-0.5f * d * d) * series;
    return d > 0 ? 1.0f - tail : tail;
}

kernel void black_scholes(global float *prices, global const float *random, int n) {
    INDEX i = get_global_id(0);
    if (i >= n)
        return;
    const float rate = 0.02f, volatility = 0.3f;
    float spot = 5 + 25 * random[i], strike = 1 + 99 * random[n + i];
    float years = 0.25f + 9.75f * random[2 * n + i];
    float spread = volatility * sqrt(years);
    float d1 = (log(spot / strike) + (rate + 0.5f * volatility * volatility) * years) / spread;
    float up = normal_cdf(d1), down = normal_cdf(d1 - spread);
    float discounted = strike * exp(-rate * years);
    prices[i] = spot * up - discounted * down;
    prices[n + i] = discounted * (1 - down) - spot * (1 - up);
}
