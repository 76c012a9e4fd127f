// Reads at addresses that the data decides.

__kernel void gather(__global const float *x, __global const uint *keys, __global float *y, uint n) {
    uint i = get_global_id(0);
    y[i] = x[(i + keys[i] * 40503u) % n];
}

__kernel void chase(__global const uint *links, __global uint *ends, uint n) {
    uint at = get_global_id(0);
    for (int hop = 0; hop < 8; hop++) at = (at * 69069u + links[at]) % n;
    ends[get_global_id(0)] = at;
}

__kernel void bisect(__global const float *keys, __global const float *wanted, __global int *places, int n) {
    int i = get_global_id(0), low = 0, high = n;
    while (low < high) {
        int middle = low + (high - low) / 2;
        if (keys[middle] < wanted[i]) low = middle + 1;
        else high = middle;
    }
    places[i] = low;
}
