/* images.cl: reading, filtering and writing images, as section 8 of OpenCL 1.2 has it.
 *
 * The code is general, but formats and samplers are constants by the time that it is inlined, so
 * only one path through it is compiled. A pixel goes from memory to its stored channels, which are
 * decoded, filtered and then put in RGBA order. The border is stored channels of zero.
 *
 * Coordinates have three axes, of which the first `rank` are sampled. An array's layer comes next,
 * and the rest are 0. No access has a bounds check, so __load_pixel and __store_pixel may only be
 * given coordinates that __is_inside accepts.
 */

/* ---- Formats ---- */

/* A kernel is described before its formats are known. `usual` and RGBA then stand in. */
int __channel_type(global uchar *image, int usual) {
    int format = __quoin_image(image, __image_fixed_format);
    return format ? CLK_SNORM_INT8 + format % 16 : usual;
}

int __channel_order(global uchar *image) {
    int format = __quoin_image(image, __image_fixed_format);
    return format ? CLK_R + format / 16 - 1 : CLK_RGBA;
}

int __channel_count(int order) {
    return order == CLK_RG || order == CLK_RA ? 2 : order >= CLK_RGBA && order <= CLK_ARGB ? 4 : 1;
}

int __channel_bytes(int type) {
    if (type == CLK_FLOAT || type == CLK_SIGNED_INT32 || type == CLK_UNSIGNED_INT32)
        return 4;
    bool is_byte = type == CLK_SNORM_INT8 || type == CLK_UNORM_INT8 || type == CLK_SIGNED_INT8 ||
                   type == CLK_UNSIGNED_INT8;
    return is_byte ? 1 : 2;
}

bool __holds_integers(int type) { return type >= CLK_SIGNED_INT8 && type <= CLK_UNSIGNED_INT32; }

bool __holds_signs(int type) {
    return type <= CLK_SNORM_INT16 || (type >= CLK_SIGNED_INT8 && type <= CLK_SIGNED_INT32);
}

/* The greatest value of a channel of 8 or 16 bits. */
__inlined
int __channel_max(int type) { return (1 << (8 * __channel_bytes(type) - __holds_signs(type))) - 1; }

__for(T: float uint)
$T4 __to_rgba(global uchar *image, $T4 stored) {
    int order = __channel_order(image);
    T x = stored.x, y = stored.y, none = 0, one = 1;
    /* The description must not take the border's alpha for known. */
    if (!__quoin_image(image, __image_fixed_format))
        stored.w = __quoin_image(image, __image_format) < 32 ? one : stored.w;
    if (order == CLK_RGBA)
        return stored;
    if (order == CLK_BGRA)
        return stored.zyxw;
    if (order == CLK_ARGB)
        return stored.yzwx;
    bool is_gray = order == CLK_INTENSITY || order == CLK_LUMINANCE;
    return ($T4)(order == CLK_A ? none : x, is_gray ? x : order == CLK_RG ? y : none,
                 is_gray ? x : none,
                 order == CLK_RA ? y : order == CLK_A || order == CLK_INTENSITY ? x : one);
}

uint4 __from_rgba(uint4 color, int order) {
    if (order == CLK_BGRA)
        return color.zyxw;
    if (order == CLK_ARGB)
        return color.wxyz;
    if (order == CLK_RA)
        return color.xwww;
    return order == CLK_A ? color.wwww : color;
}

/* ---- Memory ---- */

int3 __image_extents(global uchar *image) {
    return (int3)(__quoin_image(image, 0), __quoin_image(image, 1), __quoin_image(image, 2));
}

bool __is_inside(global uchar *image, int3 at) {
    uint3 extents = as_uint3(__image_extents(image));
    return (uint)at.x < extents.x && (uint)at.y < extents.y && (uint)at.z < extents.z;
}

void __report_outside(global uchar *image, int3 at) {
    if ((uint)at.z < (uint)__image_extents(image).z)
        __quoin_image_fault(image, __outside_slice, upsample(at.y, (uint)at.x));
    else
        __quoin_image_fault(image, __outside_depth, (uint)at.z);
}

/* Reports a builtin for floats that is given integers, or the reverse. */
bool __suits(global uchar *image, int type, bool wants_integers) {
    if (__holds_integers(type) != wants_integers)
        __quoin_image_fault(image, __wrong_channel_type, 0);
    return __holds_integers(type) == wants_integers;
}

long __pixel_index(global uchar *image, int3 at) {
    int row = __quoin_image(image, __image_pitch), slice = __quoin_image(image, __image_pitch + 2);
    if (!__quoin_image(image, __image_is_large))
        return at.z * slice + at.y * row + at.x;
    return at.z * upsample(__quoin_image(image, __image_pitch + 3), (uint)slice) +
           at.y * upsample(__quoin_image(image, __image_pitch + 1), (uint)row) + at.x;
}

/* A pixel moves as a whole, in as few words as hold it. */
uint4 __load_pixel(global uchar *image, int type, int3 at) {
    int bytes = __channel_bytes(type) * __channel_count(__channel_order(image));
    long i = __pixel_index(image, at);
    if (bytes == 16)
        return ((global uint4 *)image)[i];
    if (bytes == 8)
        return (uint4)(((global uint2 *)image)[i], 0, 0);
    if (bytes == 4)
        return (uint4)(((global uint *)image)[i], 0, 0, 0);
    if (bytes == 2)
        return (uint4)(((global ushort *)image)[i], 0, 0, 0);
    return (uint4)(image[i], 0, 0, 0);
}

void __store_pixel(global uchar *image, int type, int3 at, uint4 words) {
    int bytes = __channel_bytes(type) * __channel_count(__channel_order(image));
    long i = __pixel_index(image, at);
    if (bytes == 16)
        ((global uint4 *)image)[i] = words;
    else if (bytes == 8)
        ((global uint2 *)image)[i] = words.xy;
    else if (bytes == 4)
        ((global uint *)image)[i] = words.x;
    else if (bytes == 2)
        ((global ushort *)image)[i] = words.x;
    else
        image[i] = words.x;
}

/* ---- Channels ---- */

uint4 __unpack_channels(uint4 words, int type) {
    int bits = 8 * __channel_bytes(type);
    if (bits == 32)
        return words;
    uint4 places = bits == 8 ? (uint4)(0, 8, 16, 24) : (uint4)(0, 16, 0, 16);
    if (bits == 8)
        words = words.xxxx;
    else
        words = words.xxyy;
    if (__holds_signs(type))
        return as_uint4(as_int4(words << (32 - bits - places)) >> (32 - bits));
    return words >> places & ((1u << bits) - 1);
}

/* Keeps the low bits of each channel. */
uint4 __pack_channels(uint4 stored, int type) {
    if (__channel_bytes(type) == 4)
        return stored;
    if (__channel_bytes(type) == 2)
        return (uint4)((stored.xz & 0xffff) | stored.yw << 16, 0, 0);
    if (__is_cuda) {
        uint2 pairs = __permute_bytes(stored.xz, stored.yw, 0x40);
        return (uint4)(__permute_bytes(pairs.x, pairs.y, 0x5410), 0, 0, 0);
    }
    uint2 halves = (stored.xz & 0xff) | (stored.yw & 0xff) << 8;
    return (uint4)(halves.x | halves.y << 16, 0, 0, 0);
}

__lanewise __inlined
float __decode_channel(uint stored, int type) {
    if (type == CLK_FLOAT)
        return as_float(stored);
    if (type == CLK_HALF_FLOAT)
        return __from_half(stored);
    float scaled = (float)(int)stored * (1.0f / (float)__channel_max(type));
    return __holds_signs(type) ? fmax(scaled, -1.0f) : scaled;
}

/* Four of the eight bytes of high:low, which the selector's digits name. */
__lanewise __inlined
uint __permute_bytes(uint low, uint high, uint selector) {
    uint4 places = (uint4)selector >> (uint4)(0, 4, 8, 12) & 7;
    return as_uint(convert_uchar4((ulong4)upsample(high, low) >> convert_ulong4(8 * places)));
}

/* CUDA converts integers slowly. But one instruction puts a channel into the low bits of 2^23, and
 * one more then gives the same result as __decode_channel. */
float4 __decode_pixel(uint4 words, int type) {
    if (__is_cuda && (type == CLK_UNORM_INT8 || type == CLK_UNORM_INT16)) {
        uint4 bytes = __permute_bytes(words.xxxx, as_uint(0x1p23f), (uint4)(0, 1, 2, 3) + 0x7440);
        uint4 shorts = __permute_bytes(words.xxyy, as_uint(0x1p23f), (uint2)(0x7410, 0x7432).xyxy);
        float unit = 1.0f / (float)__channel_max(type);
        return fma(as_float4(type == CLK_UNORM_INT8 ? bytes : shorts), unit, -0x1p23f * unit);
    }
    return __decode_channel(__unpack_channels(words, type), type);
}

/* The last sum leaves the nearest integer in the float's low bits. */
__lanewise __inlined
uint __encode_channel(float x, int type) {
    if (type == CLK_FLOAT)
        return as_uint(x);
    if (type == CLK_HALF_FLOAT)
        return __to_half(x);
    float most = (float)__channel_max(type);
    if (__holds_signs(type))
        x = fmin(fmax(x == x ? x * most : 0.0f, -most - 1.0f), most);
    else
        x = fmin(fmax(x, 0.0f), 1.0f) * most;
    return as_uint(x + 0x1.8p23f);
}

__lanewise __inlined
uint __saturate_channel(uint x, int type) {
    if (__channel_bytes(type) == 4)
        return x;
    int most = __channel_max(type);
    return __holds_signs(type) ? (uint)clamp((int)x, -most - 1, most) : min(x, (uint)most);
}

/* ---- Addressing ---- */

bool __has_border(sampler_t sampler) {
    return __addressing(sampler) == CLK_ADDRESS_NONE || __addressing(sampler) == CLK_ADDRESS_CLAMP;
}

/* A coordinate in pixels. A mode that repeats brings a normalized one into the image. */
__lanewise __inlined
float __position(float s, int extent, sampler_t sampler) {
    if (!(sampler & CLK_NORMALIZED_COORDS_TRUE))
        return s;
    if (__addressing(sampler) == CLK_ADDRESS_REPEAT)
        s -= floor(s);
    else if (__addressing(sampler) == CLK_ADDRESS_MIRRORED_REPEAT)
        s = fabs(s - 2.0f * rint(0.5f * s));
    return s * (float)extent;
}

__lanewise
int __floor_to_int(float x) { return convert_int_sat_rtn(x); }

/* The result is inside the image, unless the sampler has a border. */
__lanewise __inlined
int __address(int i, int extent, sampler_t sampler) {
    if (__has_border(sampler))
        return i;
    bool mirrors = __addressing(sampler) == CLK_ADDRESS_MIRRORED_REPEAT;
    if (__addressing(sampler) >= CLK_ADDRESS_REPEAT && !(sampler & CLK_NORMALIZED_COORDS_TRUE)) {
        int period = mirrors ? 2 * extent : extent;
        i %= period;
        i += i < 0 ? period : 0;
        i = i < extent ? i : period - 1 - i;
    } else if (__addressing(sampler) == CLK_ADDRESS_REPEAT) {
        i = i < 0 ? i + extent : i >= extent ? i - extent : i;
    }
    return max(min(i, extent - 1), 0); /* in this order, it is one instruction on Hopper */
}

/* The first `rank` axes from one set of coordinates, and the others from another. */
int3 __merge_axes(int3 sampled, int3 others, int rank) {
    return (int3)(sampled.x, rank > 1 ? sampled.y : others.y, rank > 2 ? sampled.z : others.z);
}

/* 0 along the axes that the image lacks. */
int3 __nearest_layer(global uchar *image, float3 at) {
    return clamp(__floor_to_int(rint(at)), 0, __image_extents(image) - 1);
}

/* ---- Sampling ---- */

/* The words of the pixel at coordinates that the sampler has addressed. */
uint4 __fetch_pixel(global uchar *image, int type, sampler_t sampler, int3 at) {
    uint4 words = 0;
    if (!__has_border(sampler) || __is_inside(image, at))
        words = __load_pixel(image, type, at);
    else if (__addressing(sampler) == CLK_ADDRESS_NONE)
        __report_outside(image, at);
    return words;
}

int3 __nearest_pixel(global uchar *image, sampler_t sampler, float3 at, int rank, int axes) {
    int3 extents = __image_extents(image);
    int3 nearest = __address(__floor_to_int(__position(at, extents, sampler)), extents, sampler);
    return __merge_axes(nearest, __merge_axes(__nearest_layer(image, at), 0, axes), rank);
}

/* Integer coordinates are never normalized or filtered. */
int3 __nearest_pixel(global uchar *image, sampler_t sampler, int3 at, int rank, int axes) {
    int3 extents = __image_extents(image), nearest = __address(at, extents, __addressing(sampler));
    return __merge_axes(nearest, __merge_axes(clamp(at, 0, extents - 1), 0, axes), rank);
}

float4 __blend(float4 low, float4 high, float weight) {
    return fma(high, weight, low * (1.0f - weight));
}

float4 __filter_row(global uchar *image, int type, sampler_t sampler, int3 low, int high,
                    float weight) {
    return __blend(__decode_pixel(__fetch_pixel(image, type, sampler, low), type),
                   __decode_pixel(__fetch_pixel(image, type, sampler, (int3)(high, low.yz)), type),
                   weight);
}

float4 __filter_slice(global uchar *image, int type, sampler_t sampler, int3 low, int2 high,
                      float2 weights, int rank) {
    float4 near = __filter_row(image, type, sampler, low, high.x, weights.x);
    if (rank == 1)
        return near;
    low.y = high.y;
    return __blend(near, __filter_row(image, type, sampler, low, high.x, weights.x), weights.y);
}

/* Without an addressing mode, the coordinates may reach to the image's very edge. */
float4 __filter(global uchar *image, int type, sampler_t sampler, float3 at, int rank, int axes) {
    int3 extents = __image_extents(image);
    float3 position = __position(at, extents, sampler);
    if (__addressing(sampler) == CLK_ADDRESS_NONE) {
        int3 pixel = position == convert_float3(extents) ? extents - 1 : __floor_to_int(position);
        pixel = __merge_axes(pixel, 0, rank);
        if (!__is_inside(image, pixel)) {
            __report_outside(image, pixel);
            return 0.0f;
        }
        sampler |= CLK_ADDRESS_CLAMP_TO_EDGE;
    }
    /* Far outside, every weight gives the same; but an infinite position has none. */
    position = fmin(fmax(position, -0x1p30f), 0x1p30f) - 0.5f;
    float3 weights = position - floor(position);
    int3 first = __floor_to_int(position), high = __address(first + 1, extents, sampler);
    int3 low = __merge_axes(__address(first, extents, sampler),
                            __merge_axes(__nearest_layer(image, at), 0, axes), rank);
    float4 near = __filter_slice(image, type, sampler, low, high.xy, weights.xy, rank);
    if (rank < 3)
        return near;
    low.z = high.z;
    return __blend(near, __filter_slice(image, type, sampler, low, high.xy, weights.xy, rank),
                   weights.z);
}

/* ---- Whole reads and writes ---- */

float4 __read_floats(global uchar *image, sampler_t sampler, int3 at) {
    int type = __channel_type(image, CLK_FLOAT);
    if (!__suits(image, type, false))
        return 0.0f;
    return __to_rgba(image, __decode_pixel(__fetch_pixel(image, type, sampler, at), type));
}

uint4 __read_integers(global uchar *image, sampler_t sampler, int3 at) {
    int type = __channel_type(image, CLK_UNSIGNED_INT32);
    if (!__suits(image, type, true))
        return 0;
    return __to_rgba(image, __unpack_channels(__fetch_pixel(image, type, sampler, at), type));
}

float4 __read_filtered(global uchar *image, sampler_t sampler, float3 at, int rank, int axes) {
    int type = __channel_type(image, CLK_FLOAT);
    if (!__suits(image, type, false))
        return 0.0f;
    return __to_rgba(image, __filter(image, type, sampler, at, rank, axes));
}

void __write_channels(global uchar *image, int type, int3 at, uint4 color) {
    uint4 words = __pack_channels(__from_rgba(color, __channel_order(image)), type);
    if (__is_inside(image, at))
        __store_pixel(image, type, at, words);
    else
        __report_outside(image, at);
}

void __write_floats(global uchar *image, int3 at, float4 color) {
    int type = __channel_type(image, CLK_FLOAT);
    if (__suits(image, type, false))
        __write_channels(image, type, at, __encode_channel(color, type));
}

void __write_integers(global uchar *image, int3 at, uint4 color) {
    int type = __channel_type(image, CLK_UNSIGNED_INT32);
    if (__suits(image, type, true))
        __write_channels(image, type, at, __saturate_channel(color, type));
}

/* ---- OpenCL's functions ---- */

__for(T: int float)
$T3 __axes(T at) { return ($T3)(at, 0, 0); }

__for(T: int float)
$T3 __axes($T2 at) { return ($T3)(at, 0); }

__for(T: int float)
$T3 __axes($T4 at) { return at.xyz; }

/* F counts floats, halves, and signed and unsigned integers. front/image.c has the types of colors
 * and of coordinates. */
__for(F: f h i ui, T: float uint)
__color_$F __to_color_$F($T4 color) {
    if (F == 0)
        return convert_float4(color);
    if (F == 1)
        return convert_half4(color);
    return __as(__color_$F, color);
}

__for(F: f h i ui, I: image1d_t image1d_array_t image2d_t image2d_array_t image3d_t, T: int float)
__specialized(2)
__color_$F read_image$F(I image, sampler_t sampler, __$T_in_$I coordinates) {
    global uchar *pixels = (global uchar *)image;
    int axes = vec_step(coordinates) == 4 ? 3 : vec_step(coordinates);
    int rank = axes - (__is(I, image1d_array_t) || __is(I, image2d_array_t));
    if (F < 2 && __is_float(T))
        if (sampler & CLK_FILTER_LINEAR)
            return __to_color_$F(__read_filtered(pixels, sampler, __axes(coordinates), rank, axes));
    int3 at = __nearest_pixel(pixels, sampler, __axes(coordinates), rank, axes);
    if (F < 2)
        return __to_color_$F(__read_floats(pixels, sampler, at));
    return __to_color_$F(__read_integers(pixels, sampler, at));
}

__for(F: f h i ui,
      I: image1d_t image1d_buffer_t image1d_array_t image2d_t image2d_array_t image3d_t)
__specialized(1)
__color_$F read_image$F(I image, __int_in_$I at) {
    if (F < 2)
        return __to_color_$F(__read_floats((global uchar *)image, CLK_ADDRESS_NONE, __axes(at)));
    return __to_color_$F(__read_integers((global uchar *)image, CLK_ADDRESS_NONE, __axes(at)));
}

__for(F: f h i ui,
      I: image1d_t image1d_buffer_t image1d_array_t image2d_t image2d_array_t image3d_t)
__specialized(1)
void write_image$F(write_only I image, __int_in_$I at, __color_$F color) {
    if (F < 2)
        __write_floats((global uchar *)image, __axes(at), convert_float4(color));
    else
        __write_integers((global uchar *)image, __axes(at), as_uint4(color));
}

__for(A: read_only write_only,
      I: image1d_t image1d_buffer_t image1d_array_t image2d_t image2d_array_t image3d_t)
int get_image_width(A I image) { return __image_extents((global uchar *)image).x; }

__for(A: read_only write_only, I: image2d_t image2d_array_t image3d_t)
int get_image_height(A I image) { return __image_extents((global uchar *)image).y; }

__for(A: read_only write_only)
int get_image_depth(A image3d_t image) { return __image_extents((global uchar *)image).z; }

__for(A: read_only write_only, I: image2d_t image2d_array_t)
int2 get_image_dim(A I image) { return __image_extents((global uchar *)image).xy; }

__for(A: read_only write_only)
int4 get_image_dim(A image3d_t image) { return (int4)(__image_extents((global uchar *)image), 0); }

__for(A: read_only write_only, I: image1d_array_t image2d_array_t)
size_t get_image_array_size(A I image) {
    return __image_extents((global uchar *)image)[__is(I, image1d_array_t) ? 1 : 2];
}

__for(A: read_only write_only,
      I: image1d_t image1d_buffer_t image1d_array_t image2d_t image2d_array_t image3d_t)
int get_image_channel_data_type(A I image) {
    return CLK_SNORM_INT8 + __quoin_image((global uchar *)image, __image_format) % 16;
}

__for(A: read_only write_only,
      I: image1d_t image1d_buffer_t image1d_array_t image2d_t image2d_array_t image3d_t)
int get_image_channel_order(A I image) {
    return CLK_R + __quoin_image((global uchar *)image, __image_format) / 16 - 1;
}
