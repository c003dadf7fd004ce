/* Reads an image in every way that OpenCL defines, and writes another. The options give IMAGE, the
 * SUFFIX and the type COLOR of the builtins, and AXES, the swizzle that makes their coordinates. */
#pragma OPENCL EXTENSION cl_khr_3d_image_writes : enable
#define PASTE(a, b) a##b
#define JOIN(a, b) PASTE(a, b)
#define READ JOIN(read_image, SUFFIX)

/* The sets of coordinates, as in trial.h. */
enum { ANYWHERE, INSIDE, BETWEEN_CENTERS, NORMALIZED = 3, SETS = 6 };

#define SAMPLE(way, set, flags)                                      \
    {                                                                \
        const sampler_t sampler = flags;                             \
        out[way] = READ(from, sampler, points[SETS * i + set].AXES); \
    }

#define SAMPLE_ALL(first, inside, filter)                                                         \
    SAMPLE(first + 0, inside, filter | CLK_ADDRESS_NONE)                                          \
    SAMPLE(first + 1, ANYWHERE, filter | CLK_ADDRESS_CLAMP_TO_EDGE)                               \
    SAMPLE(first + 2, ANYWHERE, filter | CLK_ADDRESS_CLAMP)                                       \
    SAMPLE(first + 3, NORMALIZED + inside, filter | CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_NONE) \
    SAMPLE(first + 4, NORMALIZED, filter | CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_CLAMP_TO_EDGE) \
    SAMPLE(first + 5, NORMALIZED, filter | CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_CLAMP)         \
    SAMPLE(first + 6, NORMALIZED, filter | CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_REPEAT)        \
    SAMPLE(first + 7, NORMALIZED, filter | CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_MIRRORED_REPEAT)

constant sampler_t unaddressed = CLK_ADDRESS_NONE | CLK_FILTER_NEAREST;
constant sampler_t to_edge = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;

kernel void trial(global COLOR *results, const global float4 *points, const global int4 *places,
                  const global COLOR *colors, read_only IMAGE from, write_only IMAGE to,
                  sampler_t to_border, int pixels) {
    int i = get_global_id(0);
    global COLOR *out = results + WAYS * i;
    int4 inside = places[2 * i], anywhere = places[2 * i + 1];
    if (i < pixels)
        JOIN(write_image, SUFFIX)(to, inside.AXES, colors[i]);
    out[0] = READ(from, inside.AXES);
#if SAMPLED
    out[1] = READ(from, unaddressed, inside.AXES);
    out[2] = READ(from, to_edge, anywhere.AXES);
    out[3] = READ(from, to_border, anywhere.AXES);
    SAMPLE_ALL(4, INSIDE, CLK_FILTER_NEAREST)
#endif
#if SAMPLED && FILTERED
    SAMPLE_ALL(12, BETWEEN_CENTERS, CLK_FILTER_LINEAR)
#endif
}
