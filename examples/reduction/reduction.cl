// Each work-group sums its share of `values` into one element of `sums`. Its size must be a power of two.
kernel void sum(const int count, global const float *values, global float *sums, local float *scratch) {
    const int item = get_local_id(0);
    float own = 0;
    for (int i = get_global_id(0); i < count; i += get_global_size(0)) own += values[i];
    scratch[item] = own;

    for (int active = get_local_size(0) / 2; active > 0; active /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (item < active) scratch[item] += scratch[item + active];
    }
    if (item == 0) sums[get_group_id(0)] = scratch[0];
}
