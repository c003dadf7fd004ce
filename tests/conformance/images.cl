/* Kernels for test_images.c. */
constant sampler_t edge = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;

float4 difference(image2d_t from, sampler_t sampler, int2 at) {
    return read_imagef(from, sampler, at + (int2)(1, 0)) - read_imagef(from, sampler, at);
}

kernel void gradient(read_only image2d_t from, write_only image2d_t to) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    write_imagef(to, at, difference(from, edge, at));
}

kernel void sample(global float4 *colors, image2d_t image, sampler_t sampler) {
    colors[get_global_id(0)] = read_imagef(image, sampler, colors[get_global_id(0)].xy);
}

kernel void copy_pixel(write_only image2d_array_t to, int4 there, image3d_t from, int4 here) {
    write_imageui(to, there, read_imageui(from, here));
}

/* Which buffer this writes depends on the format, which its description cannot know. */
kernel void describe(global int *floats, global int *others, image1d_array_t line,
                     write_only image3d_t volume) {
    global int *out = others;
    if (get_image_channel_data_type(line) == CLK_FLOAT)
        out = floats;
    out[0] = get_image_channel_order(line) == CLK_RG;
    out[1] = get_image_width(line);
    out[2] = get_image_array_size(line);
    vstore4(get_image_dim(volume), 0, out + 3);
}

kernel void flatten(global float *out, image2d_t image) {
    int x = get_global_id(0), y = get_global_id(1);
    if (x < get_image_width(image) && y < get_image_height(image))
        out[y * get_image_width(image) + x] = read_imagef(image, (int2)(x, y)).x;
}

kernel void tile(global int4 *out, image1d_t line, int first) {
    const sampler_t repeat = CLK_ADDRESS_REPEAT, mirror = CLK_ADDRESS_MIRRORED_REPEAT;
    int i = get_global_id(0);
    out[i] = (int4)(read_imagei(line, repeat, (float)(i - 50)).x, read_imagei(line, repeat, first + i).x,
                    read_imagei(line, mirror, (float)(i - 50)).x, read_imagei(line, mirror, first + i).x);
}

kernel void test_border(global int *out, image1d_t line) {
    if (read_imagei(line, CLK_ADDRESS_CLAMP, -1).w)
        *out = 1;
}
