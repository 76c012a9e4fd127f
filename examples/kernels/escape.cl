// Iterated maps: much arithmetic on few bytes.

#define TURNS 96

int escape_time(float2 z, float2 c) {
    int turn = 0;
    for (; turn < TURNS && dot(z, z) < 4; turn++) z = (float2)(z.x * z.x - z.y * z.y, 2 * z.x * z.y) + c;
    return turn;
}

__kernel void mandelbrot(__global const float2 *points, __global int *turns) {
    size_t i = get_global_id(0);
    turns[i] = escape_time((float2)(0), points[i] - 0.7f);
}

__kernel void julia(__global const float2 *points, __global int *turns) {
    size_t i = get_global_id(0);
    turns[i] = escape_time(points[i] - 0.5f, (float2)(-0.8f, 0.156f));
}

__kernel void lyapunov(__global const float *rates, __global float *exponents) {
    size_t i = get_global_id(0);
    float rate = 3.5f + 0.5f * rates[i], x = 0.3f, sum = 0;
    for (int turn = 0; turn < 24; turn++) {
        x = rate * x * (1 - x);
        sum += log(fabs(rate - 2 * rate * x) + 1e-6f);
    }
    exponents[i] = sum / 24;
}
