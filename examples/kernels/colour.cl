// Pixels as vectors.

typedef uchar4 pixel;

__kernel void grey(__global const pixel *image, __global uchar *luma) {
    size_t i = get_global_id(0);
    uint4 p = convert_uint4(image[i]);
    luma[i] = (77 * p.x + 150 * p.y + 29 * p.z) >> 8;
}

__kernel void blend(__global const float4 *over, __global float4 *under) {
    size_t i = get_global_id(0);
    under[i] = mix(under[i], over[i], over[i].w);
}

__kernel void gamma(__global const float4 *linear, __global float4 *encoded) {
    size_t i = get_global_id(0);
    encoded[i] = 1.055f * pow(linear[i], 1.0f / 2.4f) - 0.055f;
}
