constant sampler_t wrap = CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_REPEAT | CLK_FILTER_LINEAR;
typedef read_only image2d_t picture;
float4 look(picture p, sampler_t s, float2 at) { return read_imagef(p, s, at); }
kernel void k(picture a, sampler_t s, write_only image3d_t b, image1d_array_t c, global int *n) {
    const sampler_t edge = CLK_ADDRESS_CLAMP_TO_EDGE;
    int2 at = get_image_dim(a) - (int)get_global_id(0);
    if (*n) goto last;
    write_imagef(b, (int4)(at, n[1], 0), look(a, s, 0.5f) + look(a, wrap, n[2]));
last:
    n[3] = read_imageui(c, edge, at).x + get_image_array_size(c) + get_image_channel_order(b);
}
