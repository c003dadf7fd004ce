#include "runtime/launch/arg.h"

#include "runtime/launch/scalar.h"

#define SCALAR(name, c_type, tag, field, field_type)                                         \
    quoin_arg quoin_arg_##name(c_type value) {                                               \
        return (quoin_arg){                                                                  \
            .kind = QUOIN_ARG_SCALAR, .type = QUOIN_TYPE_##tag, .field = (field_type)value}; \
    }

SCALAR(char, int8_t, CHAR, integer, uint64_t)
SCALAR(uchar, uint8_t, UCHAR, integer, uint64_t)
SCALAR(short, int16_t, SHORT, integer, uint64_t)
SCALAR(ushort, uint16_t, USHORT, integer, uint64_t)
SCALAR(int, int32_t, INT, integer, uint64_t)
SCALAR(uint, uint32_t, UINT, integer, uint64_t)
SCALAR(long, int64_t, LONG, integer, uint64_t)
SCALAR(ulong, uint64_t, ULONG, integer, uint64_t)
SCALAR(double, double, DOUBLE, real, double)

quoin_arg quoin_arg_float(float value) {
    return (quoin_arg){
        .kind = QUOIN_ARG_SCALAR, .type = QUOIN_TYPE_FLOAT, .real = quoin_scalar_widen(value)};
}

quoin_arg quoin_arg_buffer(quoin_buffer *buffer) {
    return (quoin_arg){.kind = QUOIN_ARG_BUFFER, .buffer = buffer};
}

quoin_arg quoin_range(quoin_buffer *buffer, size_t offset, size_t size) {
    return (quoin_arg){.kind = QUOIN_ARG_RANGE, .buffer = buffer, .offset = offset, .size = size};
}

quoin_arg quoin_bytes(const void *data, size_t size) {
    return (quoin_arg){.kind = QUOIN_ARG_BYTES, .data = data, .size = size};
}

quoin_arg quoin_local(size_t size) {
    return (quoin_arg){.kind = QUOIN_ARG_LOCAL, .size = size};
}

quoin_arg quoin_null(void) {
    return (quoin_arg){.kind = QUOIN_ARG_NULL};
}

quoin_arg quoin_arg_role(quoin_arg arg, quoin_role role) {
    arg.role = (unsigned)role <= QUOIN_ROLE_INOUT ? (uint8_t)role : UINT8_MAX;
    return arg;
}

quoin_native_field quoin_arg_native_field(const quoin_arg *arg, uint32_t used, uint32_t bindings) {
    bool value = arg->kind == QUOIN_ARG_SCALAR || arg->kind == QUOIN_ARG_BYTES;
    uint32_t size = !value                         ? sizeof(uint64_t)
                    : arg->kind == QUOIN_ARG_BYTES ? (uint32_t)arg->size
                                                   : (uint32_t)quoin_type_size(arg->type);
    /* The type of bytes is unknown, so each value gets the strictest alignment that its size
     * allows. */
    uint32_t alignment = QUOIN_MIN(size & (0 - size), QUOIN_ABI_BLOCK_ALIGNMENT);
    return (quoin_native_field){(uint32_t)quoin_align_up(used, alignment), size,
                                value ? -1 : (int32_t)bindings};
}
