// Integer arithmetic.

__kernel void distance_in_bits(__global const ulong *a, __global const ulong *b, __global uchar *bits) {
    size_t i = get_global_id(0);
    bits[i] = popcount(a[i] ^ b[i]);
}

__kernel void stir(__global uint *words) {
    uint word = words[get_global_id(0)] + get_global_id(0);
    for (uint turn = 0; turn < 64; turn++) word = rotate(word ^ (word >> 15), 7u) * 2654435761u + turn;
    words[get_global_id(0)] = word;
}

__kernel void common_divisor(__global const uint *x, __global uint *y) {
    uint i = get_global_id(0), a = x[i] * 1000003u + i, b = 720720u;
    while (b) {
        uint rest = a % b;
        a = b;
        b = rest;
    }
    y[i] = a;
}

__kernel void collatz(__global const uint *starts, __global uint *lengths) {
    size_t i = get_global_id(0);
    ulong x = starts[i] + i % 1000 + 1;
    uint steps = 0;
    for (; x != 1 && steps < 64; steps++) x = x & 1 ? 3 * x + 1 : x >> 1;
    lengths[i] = steps;
}
