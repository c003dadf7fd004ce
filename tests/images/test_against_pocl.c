/* Holds the reads and writes of images to PoCL's, on each of Quoin's devices, which must also agree
 * with each other in every bit.
 *
 * By default it tries a few formats. QUOIN_TEST_IMAGES=all tries every format in 2D, and every type
 * of channel in each other kind of image. Its value may also be one kind, such as image3d_t.
 * QUOIN_TEST_SEED changes the inputs, and the choices.
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "testing.h"
#include "trial.h"

enum { MAX_DEVICES = 4, MAX_FORMATS = 256, ZERO = 4, ONE };

static runner pocl, devices[MAX_DEVICES];
static cl_uint device_count;
static uint64_t seed;

/* Where a read finds red, green, blue and alpha among the stored channels: table 8.1's facts. */
static const uint8_t *sources_of(cl_channel_order order) {
    static const uint8_t sources[][4] = {[0] = {0, ZERO, ZERO, ONE},
                                         [CL_A - CL_R] = {ZERO, ZERO, ZERO, 0},
                                         [CL_RG - CL_R] = {0, 1, ZERO, ONE},
                                         [CL_RA - CL_R] = {0, ZERO, ZERO, 1},
                                         [CL_RGBA - CL_R] = {0, 1, 2, 3},
                                         [CL_BGRA - CL_R] = {2, 1, 0, 3},
                                         [CL_ARGB - CL_R] = {1, 2, 3, 0},
                                         [CL_INTENSITY - CL_R] = {0, 0, 0, 0},
                                         [CL_LUMINANCE - CL_R] = {0, 0, 0, ONE}};
    return sources[order - CL_R];
}

/* OpenCL rounds a layer's coordinate to even, and never normalizes it; PoCL does otherwise. So it
 * is shown each layer in turn as the first. */
static void ask_pocl_by_layers(const trial *input, outcome *expected) {
    static trial first;
    static outcome answer;
    int axis = input->kind->rank, layers = axis < 3 ? input->kind->extents[axis] : 1;
    size_t bytes = pixel_count(input->kind) / (size_t)layers * 4 *
                   channel_bytes(input->format.image_channel_data_type);
    for (int layer = 0; layers > 1 && layer < layers; layer++) {
        first = *input;
        memcpy(first.pixels, input->pixels + (size_t)layer * bytes, bytes);
        for (size_t i = 0; i < (size_t)ITEMS * SETS; i++)
            first.points[i / SETS][i % SETS][axis] = 0;
        runner_run(&pocl, &first, &answer);
        for (size_t i = 0; i < ITEMS; i++)
            if ((int)fminf(fmaxf(rintf(input->points[i][0][axis]), 0), (float)layers - 1) == layer)
                memcpy(expected->read[i][FIRST_FLOAT_WAY], answer.read[i][FIRST_FLOAT_WAY],
                       (WAYS - FIRST_FLOAT_WAY) * sizeof *answer.read[i]);
    }
}

/* PoCL lacks most orders. So it is given the stored channels as an RGBA image. */
static void ask_pocl(const trial *input, outcome *expected) {
    static trial wide;
    cl_channel_type type = input->format.image_channel_data_type;
    const uint8_t *sources = sources_of(input->format.image_channel_order);
    size_t size = channel_bytes(type), count = channel_count(input->format.image_channel_order);
    wide = *input;
    wide.format.image_channel_order = CL_RGBA;
    for (size_t i = 0; i < ITEMS; i++) {
        memcpy(wide.pixels + 4 * i * size, input->pixels + count * i * size, count * size);
        for (size_t c = 4; c-- > 0;)
            if (sources[c] < ZERO)
                wide.colors[i][sources[c]] = input->colors[i][c];
    }

    runner_run(&pocl, &wide, expected);
    ask_pocl_by_layers(&wide, expected);

    for (size_t i = 0; i < ITEMS; i++) {
        memmove(expected->written + count * i * size, expected->written + 4 * i * size,
                count * size);
        for (size_t way = 0; way < WAYS; way++) {
            channel from[] = {[ONE] =
                                  class_of(type) == FLOATS ? (channel){1} : (channel){.bits = 1}};
            memcpy(from, expected->read[i][way], 4 * sizeof *from);
            for (size_t c = 0; c < 4; c++)
                expected->read[i][way][c] = from[sources[c]];
        }
    }
}

/* OpenCL lets a driver be 1.5 ulp off in scaling a normalized channel, and sets no limit for a
 * filter. That is held to the rounding of its coordinates. */
static bool reads_agree(cl_channel_type type, size_t way, channel a, channel b) {
    if (way >= FIRST_FILTERED_WAY)
        return fabsf(a.real - b.real) <= 5e-5f;
    bool is_scaled = type <= CL_UNORM_INT16;
    return llabs((long long)a.bits - b.bits) <= (is_scaled ? 3 : 0);
}

/* A normalized channel may be 0.6 off, and a half may be rounded toward zero. */
static bool writes_agree(cl_channel_type type, const uint8_t *a, const uint8_t *b) {
    uint32_t x = 0, y = 0, flip = 0;
    memcpy(&x, a, channel_bytes(type));
    memcpy(&y, b, channel_bytes(type));
    if (type <= CL_SNORM_INT16)
        flip = 1U << (8 * channel_bytes(type) - 1);
    bool is_rounded = type <= CL_UNORM_INT16 || type == CL_HALF_FLOAT;
    return llabs((long long)(x ^ flip) - (y ^ flip)) <= is_rounded;
}

static size_t count_differences(const trial *input, const outcome *actual,
                                const outcome *expected) {
    cl_channel_type type = input->format.image_channel_data_type;
    size_t ways = class_of(type) == FLOATS ? WAYS : FIRST_FILTERED_WAY, differences = 0;
    if (input->kind->type == CL_MEM_OBJECT_IMAGE1D_BUFFER)
        ways = 1;
    for (size_t way = 0; way < ways; way++) {
        for (size_t i = 0; i < 4 * (size_t)ITEMS; i++) {
            channel a = actual->read[i / 4][way][i % 4], b = expected->read[i / 4][way][i % 4];
            if (reads_agree(type, way, a, b))
                continue;
            const float *at = input->points[i / 4][0];
            print_error("read %zu near (%.9g, %.9g, %.9g), channel %zu: %g (%#x), not %g (%#x)\n",
                        way, at[0], at[1], at[2], i % 4, a.real, a.bits, b.real, b.bits);
            differences++;
            break;
        }
    }
    size_t size = channel_bytes(type), count = channel_count(input->format.image_channel_order);
    for (size_t i = 0; i < count * pixel_count(input->kind); i++) {
        if (!writes_agree(type, actual->written + i * size, expected->written + i * size)) {
            print_error("written channel %zu of pixel %zu\n", i % count, i / count);
            return differences + 1;
        }
    }
    return differences;
}

static bool try_format(const image_kind *kind, cl_image_format format) {
    static trial input;
    static outcome expected, actual, first;
    trial_make(&input, kind, format, seed++);
    ask_pocl(&input, &expected);
    bool agrees = true;
    for (cl_uint i = 0; i < device_count; i++) {
        runner_run(&devices[i], &input, &actual);
        first = i ? first : actual;
        bool is_same = !memcmp((char *)&first, (char *)&actual, sizeof first);
        if (count_differences(&input, &actual, &expected) || !is_same) {
            print_error("%s differs from %s in an %s of order %#x and type %#x\n", devices[i].name,
                        is_same ? "PoCL" : devices[0].name, kind->name, format.image_channel_order,
                        format.image_channel_data_type);
            agrees = false;
        }
    }
    return agrees;
}

static void open_drivers(void) {
    const char *library = getenv("QUOIN_TEST_POCL");
    cl_platform_id theirs = icd_open(library ? library : "libpocl.so.2");
    if (!theirs) {
        print_message("skipped: PoCL is not installed\n");
        skip();
        return;
    }
    cl_platform_id ours = icd_open(QUOIN_DRIVER);
    assert_non_null(ours);
    cl_device_id ids[MAX_DEVICES];
    assert_int_equal(ICD(theirs)->clGetDeviceIDs(theirs, CL_DEVICE_TYPE_CPU, 1, ids, NULL), 0);
    runner_open(&pocl, ids[0]);
    assert_int_equal(
        ICD(ours)->clGetDeviceIDs(ours, CL_DEVICE_TYPE_ALL, MAX_DEVICES, ids, &device_count), 0);
    device_count = device_count < MAX_DEVICES ? device_count : MAX_DEVICES;
    for (cl_uint i = 0; i < device_count; i++) {
        runner_open(&devices[i], ids[i]);
        print_message("On %s\n", devices[i].name);
    }
}

static void images_are_read_and_written_as_by_pocl(void **state) {
    (void)state;
    open_drivers();
    const char *amount = getenv("QUOIN_TEST_IMAGES");
    bool wants_all = amount != NULL;
    seed = number_from_environment("QUOIN_TEST_SEED", 1);
    size_t tried = 0, failed = 0;
    for (const image_kind *kind = image_kinds; kind < image_kinds + (wants_all ? KINDS : 1);
         kind++) {
        if (wants_all && strcmp(amount, "all") != 0 && strcmp(amount, kind->name) != 0)
            continue;
        cl_image_format formats[MAX_FORMATS];
        cl_uint count = runner_formats(&devices[0], kind, formats, MAX_FORMATS);
        uint32_t types_seen = 0;
        for (uint64_t i = 0, start = seed; i < count; i++) {
            /* This prime is above the count, so the steps reach each format once. */
            cl_image_format format = formats[(start + i) * 263 % count];
            uint32_t type = 1U << (format.image_channel_data_type - CL_SNORM_INT8);
            bool is_wanted = wants_all ? kind == image_kinds || !(types_seen & type)
                                       : tried < 2 && !class_of(format.image_channel_data_type);
            types_seen |= type;
            tried += is_wanted;
            failed += is_wanted && !try_format(kind, format);
        }
    }
    runner_close(&pocl);
    for (cl_uint i = 0; i < device_count; i++)
        runner_close(&devices[i]);
    print_message("%zu formats and kinds were tried\n", tried);
    assert_true(tried && !failed);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(images_are_read_and_written_as_by_pocl)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
