// Sums of many terms.

__kernel void polynomial(__global const float *x, __constant float *coefficients, __global float *y) {
    size_t i = get_global_id(0);
    float sum = 0;
    for (int k = 0; k < 64; k++) sum = sum * x[i] + coefficients[k];
    y[i] = sum;
}

__kernel void square_wave(__global const float *phases, __global float *y) {
    size_t i = get_global_id(0);
    float sum = 0;
    for (int k = 1; k < 32; k += 2) sum += sinpi(2 * k * phases[i]) / k;
    y[i] = sum;
}

__kernel void kepler(__global const float *anomalies, __global float *angles) {
    size_t i = get_global_id(0);
    float angle = anomalies[i];
    for (int turn = 0; turn < 8; turn++)
        angle -= (angle - 0.6f * sin(angle) - anomalies[i]) / (1 - 0.6f * cos(angle));
    angles[i] = angle;
}
