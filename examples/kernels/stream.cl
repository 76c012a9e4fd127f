// Little work for each byte, so moving the data costs more than computing on it.

__kernel void copy(__global const float *x, __global float *y, int n) {
    int i = get_global_id(0);
    if (i < n) y[i] = x[i];
}

__kernel void scale(__global float *x, float factor, int n) {
    int i = get_global_id(0);
    if (i < n) x[i] *= factor;
}

__kernel void triad(__global const float *a, __global const float *b, __global float *c, float s, int n) {
    int i = get_global_id(0);
    if (i < n) c[i] = a[i] + s * b[i];
}

__kernel void reverse(__global const int *x, __global int *y, int n) {
    int i = get_global_id(0);
    if (i < n) y[i] = x[n - 1 - i];
}
