// Work-groups that cooperate through local memory.

__kernel void sum(__global const float *x, __global float *sums, __local float *partial) {
    int me = get_local_id(0);
    partial[me] = x[get_global_id(0)];
    for (int reach = get_local_size(0) / 2; reach > 0; reach /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (me < reach) partial[me] += partial[me + reach];
    }
    if (me == 0) sums[get_group_id(0)] = partial[0];
}

__kernel void scan(__global const int *x, __global int *y, __local int *running) {
    int me = get_local_id(0);
    running[me] = x[get_global_id(0)];
    for (int reach = 1; reach < get_local_size(0); reach *= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        int earlier = me >= reach ? running[me - reach] : 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        running[me] += earlier;
    }
    y[get_global_id(0)] = running[me];
}

__kernel void rank(__global const float *x, __global int *ranks, __local float *tile) {
    float mine = tile[get_local_id(0)] = x[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    int below = 0;
    for (int k = 0; k < get_local_size(0); k++) below += tile[k] < mine;
    ranks[get_global_id(0)] = below;
}
