// One Jacobi step: each inner cell becomes the mean of itself and its four neighbours; the rim is copied.
kernel void stencil(const int width, const int height, global const float *before, global float *after) {
    const int x = get_global_id(0), y = get_global_id(1);
    if (x >= width || y >= height) return;  // the global size is rounded up to whole work-groups

    const int i = y * width + x;
    if (x == 0 || y == 0 || x == width - 1 || y == height - 1)
        after[i] = before[i];
    else
        after[i] = 0.2f * (before[i] + before[i - 1] + before[i + 1] + before[i - width] + before[i + width]);
}
