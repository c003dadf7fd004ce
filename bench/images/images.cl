/* Four ordinary uses of images. Each work-item makes one pixel of a 2D image. */
constant sampler_t nearest = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;
constant sampler_t linear = CLK_ADDRESS_CLAMP | CLK_FILTER_LINEAR;
constant sampler_t lookup =
    CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_LINEAR;
constant float weights[] = {0.028f, 0.066f, 0.124f, 0.180f, 0.204f, 0.180f, 0.124f, 0.066f, 0.028f};

#define HERE (int2)(get_global_id(0), get_global_id(1))

/* A tone curve. */
kernel void point(read_only image2d_t from, write_only image2d_t to) {
    float4 color = read_imagef(from, nearest, HERE);
    write_imagef(to, HERE, color * color * (3.0f - 2.0f * color));
}

float4 blur(read_only image2d_t from, int2 step) {
    float4 sum = 0;
    for (int i = -4; i <= 4; i++)
        sum += weights[i + 4] * read_imagef(from, nearest, HERE + i * step);
    return sum;
}

kernel void blur_rows(read_only image2d_t from, write_only image2d_t to) {
    write_imagef(to, HERE, blur(from, (int2)(1, 0)));
}

kernel void blur_columns(read_only image2d_t from, write_only image2d_t to) {
    write_imagef(to, HERE, blur(from, (int2)(0, 1)));
}

/* A turn of 20 degrees about the center, and a zoom. */
kernel void warp(read_only image2d_t from, write_only image2d_t to) {
    float2 center = convert_float2(get_image_dim(from)) / 2, d = convert_float2(HERE) - center;
    float2 at = center + 0.8f * (float2)(0.94f * d.x - 0.342f * d.y, 0.342f * d.x + 0.94f * d.y);
    write_imagef(to, HERE, read_imagef(from, linear, at));
}

/* The mean along a slanted ray through a volume. */
kernel void volume(read_only image3d_t from, write_only image2d_t to) {
    float2 start = convert_float2(HERE) / convert_float2(get_image_dim(to));
    float4 sum = 0;
    for (int i = 0; i < 16; i++) {
        float depth = (i + 0.3f) / 16;
        sum += read_imagef(from, lookup, (float4)(start + 0.1f * depth, depth, 0));
    }
    write_imagef(to, HERE, sum / 16);
}
