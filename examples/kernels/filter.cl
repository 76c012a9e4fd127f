// One-dimensional filters. Reads past an end are clamped to it.

#define AT(i) clamp((i), 0, n - 1)
#define TAPS 32

__kernel void smooth(__global const float *x, __global float *y, int n) {
    int i = get_global_id(0);
    y[i] = 0.25f * x[AT(i - 1)] + 0.5f * x[i] + 0.25f * x[AT(i + 1)];
}

__kernel void median3(__global const float *x, __global float *y, int n) {
    int i = get_global_id(0);
    float a = x[AT(i - 1)], b = x[i], c = x[AT(i + 1)];
    y[i] = fmax(fmin(a, b), fmin(fmax(a, b), c));
}

__kernel void convolve(__global const float *x, __constant float *taps, __global float *y, int n) {
    int i = get_global_id(0);
    float sum = 0;
    for (int k = 0; k < TAPS; k++) sum += taps[k] * x[AT(i + k)];
    y[i] = sum;
}

__kernel void bilateral(__global const float *x, __global float *y, int n) {
    int i = get_global_id(0);
    float sum = 0, weights = 0;
    for (int k = -8; k <= 8; k++) {
        float value = x[AT(i + k)], gap = value - x[i];
        float weight = exp(-0.02f * k * k - 8 * gap * gap);
        sum += weight * value;
        weights += weight;
    }
    y[i] = sum / weights;
}
