/* For the filters of ffmpeg that run the user's own kernel. */

const sampler_t mirrored =
    CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_MIRRORED_REPEAT | CLK_FILTER_LINEAR;

/* Turns and shrinks the picture, further with each frame. */
kernel void turn(write_only image2d_t to, uint frame, read_only image2d_t from) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    float2 p = (convert_float2(at) + 0.5f) / convert_float2(get_image_dim(to)) - 0.5f;
    float c = 1.25f, s = 0.25f * (frame + 1);
    float2 q = (float2)(c * p.x - s * p.y, s * p.x + c * p.y);
    write_imagef(to, at, read_imagef(from, mirrored, q + 0.5f));
}

kernel void rings(write_only image2d_t to, uint frame) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    float radius = length(convert_float2(at - get_image_dim(to) / 2));
    write_imagef(to, at, 0.5f + 0.6f * sin(radius / (float4)(3, 5, 7, 11) + frame));
}
