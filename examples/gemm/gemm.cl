// c = a x b, for row-major a (m by k) and b (k by n).
// A work-group computes a TILE by TILE square of c, and each work-item WORK rows of one column of it.
kernel void gemm(const int m, const int n, const int k, global const float *a, global const float *b, global float *c) {
    local float a_tile[TILE][DEPTH], b_tile[DEPTH][TILE];
    const int x = get_local_id(0), y = get_local_id(1);
    const int top = get_group_id(1) * TILE, left = get_group_id(0) * TILE;

    float sums[WORK];
    for (int w = 0; w < WORK; w++) sums[w] = 0;

    for (int start = 0; start < k; start += DEPTH) {
        // Cells beyond the matrices are loaded as zeros, so any size will do.
        for (int i = y * TILE + x; i < TILE * DEPTH; i += TILE * ROWS) {
            const int a_row = top + i / DEPTH, a_column = start + i % DEPTH;
            const int b_row = start + i / TILE, b_column = left + i % TILE;
            a_tile[i / DEPTH][i % DEPTH] = a_row < m && a_column < k ? a[a_row * k + a_column] : 0;
            b_tile[i / TILE][i % TILE] = b_row < k && b_column < n ? b[b_row * n + b_column] : 0;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int d = 0; d < DEPTH; d++)
            for (int w = 0; w < WORK; w++) sums[w] += a_tile[y + w * ROWS][d] * b_tile[d][x];
        barrier(CLK_LOCAL_MEM_FENCE);
    }

    for (int w = 0; w < WORK; w++) {
        const int row = top + y + w * ROWS, column = left + x;
        if (row < m && column < n) c[row * n + column] = sums[w];
    }
}
