// Integer atomics, whose result does not depend on their order.

__kernel void histogram(__global const uint *keys, __global uint *bins, uint n) {
    atomic_inc(&bins[keys[get_global_id(0)] % n]);
}

__kernel void above(__global const float *x, __global int *total, float threshold) {
    __local int found;
    if (get_local_id(0) == 0) found = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (x[get_global_id(0)] > threshold) atomic_inc(&found);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 0) atomic_add(total, found);
}
