/* Each pixel gets the one to its right. */
kernel void shift(write_only image2d_t out, read_only image2d_t in, sampler_t sampler) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    write_imageui(out, at, read_imageui(in, sampler, at + (int2)(1, 0)));
}
