// Square matrices. A kernel that asks for a second dimension gets a square launch, and its side as integers.

__kernel void transpose(__global const float *a, __global float *b, int side) {
    int x = get_global_id(0), y = get_global_id(1);
    b[x * side + y] = a[y * side + x];
}

__kernel void heat(__global const float *a, __global float *b, int side) {
    int x = get_global_id(0), y = get_global_id(1), i = y * side + x;
    if (x > 0 && y > 0 && x < side - 1 && y < side - 1)
        b[i] = 0.25f * (a[i - 1] + a[i + 1] + a[i - side] + a[i + side]);
}
