/* macros.h: shorthand for the functions. Include <quoin/quoin.h>, not this file.
 *
 * Each macro evaluates its arguments once, and takes up to 32. Names that end in an underscore are
 * not part of the API.
 */
#ifndef QUOIN_MACROS_H
#define QUOIN_MACROS_H

#include <quoin/buffer.h>
#include <quoin/device.h>
#include <quoin/launch.h>
#include <quoin/ops.h>
#include <quoin/program.h>
#include <quoin/stream.h>

/* A quoin_arg from a buffer, a C scalar or a quoin_arg. */
#define QUOIN_ARG(x) QUOIN_ARG_MAKER_(x)(x)

/* The same for several, separated by commas: quoin_arg args[] = {QUOIN_ARG_LIST(y, x, 2.0f)}; */
#define QUOIN_ARG_LIST(...) QUOIN_EACH_(QUOIN_ARG, __VA_ARGS__)

/* A buffer or a range with a declared role; see quoin_arg_role. */
#define quoin_in(x) quoin_arg_role(QUOIN_ARG(x), QUOIN_ROLE_IN)
#define quoin_out(x) quoin_arg_role(QUOIN_ARG(x), QUOIN_ROLE_OUT)
#define quoin_inout(x) quoin_arg_role(QUOIN_ARG(x), QUOIN_ROLE_INOUT)

/* Releases objects of any kinds, errors too. */
#define QUOIN_RELEASE(...) (QUOIN_EACH_(QUOIN_RELEASE_, __VA_ARGS__))

#ifndef __cplusplus

/* Designated initializers for a quoin_launch_desc. C++17 has none: assign the fields there. The
 * array that QUOIN_ARGS makes lives until the end of the enclosing block, so a descriptor that is
 * filled in inside a loop or an if cannot be used after that block. */
#define QUOIN_ITEMS(...) \
    .dimensions = QUOIN_COUNT_(__VA_ARGS__), .items = {QUOIN_EACH_(QUOIN_SIZE_, __VA_ARGS__)}
#define QUOIN_GROUPS(...) \
    .dimensions = QUOIN_COUNT_(__VA_ARGS__), .groups = {QUOIN_EACH_(QUOIN_SIZE_, __VA_ARGS__)}
#define QUOIN_ARGS(...) \
    .args = (const quoin_arg[]){QUOIN_ARG_LIST(__VA_ARGS__)}, .arg_count = QUOIN_COUNT_(__VA_ARGS__)

/* The same for a quoin_tensor_desc or a quoin_layout. */
#define QUOIN_SHAPE(...) \
    .rank = QUOIN_COUNT_(__VA_ARGS__), .shape = {QUOIN_EACH_(QUOIN_SIZE_, __VA_ARGS__)}

#endif

/* ---- How they work ---- */

static inline quoin_arg quoin_arg_same_(quoin_arg arg) {
    return arg;
}

/* A plain char is signed on some hosts and unsigned on others. */
static inline quoin_arg quoin_arg_plain_char_(char value) {
    return (char)-1 > 0 ? quoin_arg_uchar((uint8_t)value) : quoin_arg_char((int8_t)value);
}

#ifdef __cplusplus

extern "C++" {
inline quoin_arg quoin_arg_of_(quoin_arg arg) {
    return quoin_arg_same_(arg);
}
inline quoin_arg quoin_arg_of_(quoin_buffer *buffer) {
    return quoin_arg_buffer(buffer);
}
inline quoin_arg quoin_arg_of_(char value) {
    return quoin_arg_plain_char_(value);
}
quoin_arg quoin_arg_of_(const void *) = delete; /* or any pointer would pass as a bool */
inline quoin_arg quoin_arg_of_(bool value) {
    return quoin_arg_uchar(value);
}
inline quoin_arg quoin_arg_of_(signed char value) {
    return quoin_arg_char(value);
}
inline quoin_arg quoin_arg_of_(unsigned char value) {
    return quoin_arg_uchar(value);
}
inline quoin_arg quoin_arg_of_(short value) {
    return quoin_arg_short(value);
}
inline quoin_arg quoin_arg_of_(unsigned short value) {
    return quoin_arg_ushort(value);
}
inline quoin_arg quoin_arg_of_(int value) {
    return quoin_arg_int(value);
}
inline quoin_arg quoin_arg_of_(unsigned value) {
    return quoin_arg_uint(value);
}
inline quoin_arg quoin_arg_of_(long value) {
    return quoin_arg_long(value);
}
inline quoin_arg quoin_arg_of_(unsigned long value) {
    return quoin_arg_ulong(value);
}
inline quoin_arg quoin_arg_of_(long long value) {
    return quoin_arg_long(value);
}
inline quoin_arg quoin_arg_of_(unsigned long long value) {
    return quoin_arg_ulong(value);
}
inline quoin_arg quoin_arg_of_(float value) {
    return quoin_arg_float(value);
}
inline quoin_arg quoin_arg_of_(double value) {
    return quoin_arg_double(value);
}
inline void quoin_release_(quoin_error *object) {
    quoin_error_release(object);
}
inline void quoin_release_(quoin_device *object) {
    quoin_device_release(object);
}
inline void quoin_release_(quoin_stream *object) {
    quoin_stream_release(object);
}
inline void quoin_release_(quoin_marker *object) {
    quoin_marker_release(object);
}
inline void quoin_release_(quoin_buffer *object) {
    quoin_buffer_release(object);
}
inline void quoin_release_(quoin_program *object) {
    quoin_program_release(object);
}
inline void quoin_release_(quoin_kernel *object) {
    quoin_kernel_release(object);
}
inline void quoin_release_(quoin_ops *object) {
    quoin_ops_release(object);
}
inline void quoin_release_(quoin_translation *object) {
    quoin_translation_release(object);
}
}

#define QUOIN_ARG_MAKER_(x) quoin_arg_of_
#define QUOIN_RELEASE_(x) quoin_release_(x)

#else

/* clang-format off */
#define QUOIN_ARG_MAKER_(x) _Generic((x), \
        quoin_arg: quoin_arg_same_, \
        char: quoin_arg_plain_char_, \
        bool: quoin_arg_uchar, \
        signed char: quoin_arg_char, \
        unsigned char: quoin_arg_uchar, \
        short: quoin_arg_short, \
        unsigned short: quoin_arg_ushort, \
        int: quoin_arg_int, \
        unsigned: quoin_arg_uint, \
        long: quoin_arg_long, \
        unsigned long: quoin_arg_ulong, \
        long long: quoin_arg_long, \
        unsigned long long: quoin_arg_ulong, \
        float: quoin_arg_float, \
        double: quoin_arg_double, \
        quoin_buffer *: quoin_arg_buffer)
#define QUOIN_RELEASE_(x) _Generic((x), \
        quoin_error *: quoin_error_release, \
        quoin_device *: quoin_device_release, \
        quoin_stream *: quoin_stream_release, \
        quoin_marker *: quoin_marker_release, \
        quoin_buffer *: quoin_buffer_release, \
        quoin_program *: quoin_program_release, \
        quoin_kernel *: quoin_kernel_release, \
        quoin_ops *: quoin_ops_release, \
        quoin_translation *: quoin_translation_release)(x)
/* clang-format on */

#endif

#define QUOIN_SIZE_(x) (size_t)(x)
#define QUOIN_COUNT_(...)                                                                        \
    QUOIN_PICK_(__VA_ARGS__, 32, 31, 30, 29, 28, 27, 26, 25, 24, 23, 22, 21, 20, 19, 18, 17, 16, \
                15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0)
#define QUOIN_PICK_(a1, a2, a3, a4, a5, a6, a7, a8, a9, a10, a11, a12, a13, a14, a15, a16, a17,   \
                    a18, a19, a20, a21, a22, a23, a24, a25, a26, a27, a28, a29, a30, a31, a32, n, \
                    ...)                                                                          \
    n
#define QUOIN_EACH_(f, ...) QUOIN_EACH_OF_(QUOIN_COUNT_(__VA_ARGS__))(f, __VA_ARGS__)
#define QUOIN_EACH_OF_(n) QUOIN_EACH_NAME_(n)
#define QUOIN_EACH_NAME_(n) QUOIN_EACH_##n##_
#define QUOIN_EACH_1_(f, x) f(x)
#define QUOIN_EACH_2_(f, x, ...) f(x), QUOIN_EACH_1_(f, __VA_ARGS__)
#define QUOIN_EACH_3_(f, x, ...) f(x), QUOIN_EACH_2_(f, __VA_ARGS__)
#define QUOIN_EACH_4_(f, x, ...) f(x), QUOIN_EACH_3_(f, __VA_ARGS__)
#define QUOIN_EACH_5_(f, x, ...) f(x), QUOIN_EACH_4_(f, __VA_ARGS__)
#define QUOIN_EACH_6_(f, x, ...) f(x), QUOIN_EACH_5_(f, __VA_ARGS__)
#define QUOIN_EACH_7_(f, x, ...) f(x), QUOIN_EACH_6_(f, __VA_ARGS__)
#define QUOIN_EACH_8_(f, x, ...) f(x), QUOIN_EACH_7_(f, __VA_ARGS__)
#define QUOIN_EACH_9_(f, x, ...) f(x), QUOIN_EACH_8_(f, __VA_ARGS__)
#define QUOIN_EACH_10_(f, x, ...) f(x), QUOIN_EACH_9_(f, __VA_ARGS__)
#define QUOIN_EACH_11_(f, x, ...) f(x), QUOIN_EACH_10_(f, __VA_ARGS__)
#define QUOIN_EACH_12_(f, x, ...) f(x), QUOIN_EACH_11_(f, __VA_ARGS__)
#define QUOIN_EACH_13_(f, x, ...) f(x), QUOIN_EACH_12_(f, __VA_ARGS__)
#define QUOIN_EACH_14_(f, x, ...) f(x), QUOIN_EACH_13_(f, __VA_ARGS__)
#define QUOIN_EACH_15_(f, x, ...) f(x), QUOIN_EACH_14_(f, __VA_ARGS__)
#define QUOIN_EACH_16_(f, x, ...) f(x), QUOIN_EACH_15_(f, __VA_ARGS__)
#define QUOIN_EACH_17_(f, x, ...) f(x), QUOIN_EACH_16_(f, __VA_ARGS__)
#define QUOIN_EACH_18_(f, x, ...) f(x), QUOIN_EACH_17_(f, __VA_ARGS__)
#define QUOIN_EACH_19_(f, x, ...) f(x), QUOIN_EACH_18_(f, __VA_ARGS__)
#define QUOIN_EACH_20_(f, x, ...) f(x), QUOIN_EACH_19_(f, __VA_ARGS__)
#define QUOIN_EACH_21_(f, x, ...) f(x), QUOIN_EACH_20_(f, __VA_ARGS__)
#define QUOIN_EACH_22_(f, x, ...) f(x), QUOIN_EACH_21_(f, __VA_ARGS__)
#define QUOIN_EACH_23_(f, x, ...) f(x), QUOIN_EACH_22_(f, __VA_ARGS__)
#define QUOIN_EACH_24_(f, x, ...) f(x), QUOIN_EACH_23_(f, __VA_ARGS__)
#define QUOIN_EACH_25_(f, x, ...) f(x), QUOIN_EACH_24_(f, __VA_ARGS__)
#define QUOIN_EACH_26_(f, x, ...) f(x), QUOIN_EACH_25_(f, __VA_ARGS__)
#define QUOIN_EACH_27_(f, x, ...) f(x), QUOIN_EACH_26_(f, __VA_ARGS__)
#define QUOIN_EACH_28_(f, x, ...) f(x), QUOIN_EACH_27_(f, __VA_ARGS__)
#define QUOIN_EACH_29_(f, x, ...) f(x), QUOIN_EACH_28_(f, __VA_ARGS__)
#define QUOIN_EACH_30_(f, x, ...) f(x), QUOIN_EACH_29_(f, __VA_ARGS__)
#define QUOIN_EACH_31_(f, x, ...) f(x), QUOIN_EACH_30_(f, __VA_ARGS__)
#define QUOIN_EACH_32_(f, x, ...) f(x), QUOIN_EACH_31_(f, __VA_ARGS__)

#endif
