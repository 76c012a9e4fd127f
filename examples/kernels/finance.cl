// Option prices, in closed form and by simulation.

#define RATE 0.03f
#define VOLATILITY 0.25f

float normal_share(float x) { return 0.5f * erfc(-x * M_SQRT1_2_F); }

__kernel void call_price(__global const float *spots, __global const float *terms, __global float *prices) {
    size_t i = get_global_id(0);
    float spot = 0.5f + spots[i], years = 0.1f + terms[i], spread = VOLATILITY * sqrt(years);
    float d = (log(spot) + RATE * years) / spread + 0.5f * spread;
    prices[i] = spot * normal_share(d) - exp(-RATE * years) * normal_share(d - spread);
}

__kernel void path_payoff(__global const uint *seeds, __global float *payoffs) {
    size_t i = get_global_id(0);
    uint state = seeds[i] + 100 * i;
    float price = 1, sum = 0;
    for (int week = 0; week < 26; week++) {
        state = state * 1664525u + 1013904223u;
        price *= exp(RATE / 52 + VOLATILITY * 0.48f * ((state >> 8) / 16777216.0f - 0.5f));
        sum += price;
    }
    payoffs[i] = fmax(sum / 26 - 1, 0.0f);
}
