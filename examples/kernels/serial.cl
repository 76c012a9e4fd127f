// Each step needs the one before it, so one work-item does all the work: a CPU's kind of job.

__kernel void low_pass(__global float *x, float keep, int n) {
    if (get_global_id(0) > 0) return;
    for (int i = 1; i < n; i++) x[i] = keep * x[i - 1] + (1 - keep) * x[i];
}

__kernel void checksum(__global const uchar *bytes, __global uint *sum, int n) {
    if (get_global_id(0) > 0) return;
    uint low = 1, high = 0;
    for (int i = 0; i < n; i++) {
        low = (low + bytes[i]) % 65521;
        high = (high + low) % 65521;
    }
    *sum = high << 16 | low;
}

__kernel void dither(__global float *grey, int n) {
    if (get_global_id(0) > 0) return;
    for (int i = 0; i + 1 < n; i++) {
        float shown = grey[i] > 0.5f;
        grey[i + 1] += grey[i] - shown;
        grey[i] = shown;
    }
}

__kernel void bubble(__global int *x, int n) {
    if (get_global_id(0) > 0) return;
    for (int i = 1; i < n; i++) {
        int left = x[i - 1], right = x[i];
        x[i - 1] = min(left, right);
        x[i] = max(left, right);
    }
}

__kernel void permute(__global uint *x, uint n) {
    if (get_global_id(0) > 0) return;
    uint state = 1;
    for (uint left = n; left > 1; left--) {
        uint other = mul_hi(state, left), taken = x[other];
        x[other] = x[left - 1];
        x[left - 1] = taken;
        state = state * 69069u + taken + 1;
    }
}

__kernel void walk(__global const uint *links, __global uint *trail, uint n) {
    if (get_global_id(0) > 0) return;
    uint at = 0;
    for (uint hop = 0; hop < n; hop++) trail[hop] = at = mul_hi((at + hop + links[at]) * 2654435769u, n);
}
