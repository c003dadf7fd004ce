/* arg.h: what one argument of a launch stands for. */
#ifndef QUOIN_RUNTIME_LAUNCH_ARG_H
#define QUOIN_RUNTIME_LAUNCH_ARG_H

#include "runtime/resource/storage.h"

static inline bool quoin_arg_is_buffer(const quoin_arg *arg) {
    return arg->kind == QUOIN_ARG_BUFFER || arg->kind == QUOIN_ARG_RANGE;
}

/* NULL unless the argument is a whole tensor. */
static inline const quoin_layout *quoin_arg_layout(const quoin_arg *arg) {
    return arg->kind == QUOIN_ARG_BUFFER ? arg->buffer->layout : NULL;
}

/* These three take an argument that has a buffer. */
static inline bool quoin_arg_fits(const quoin_arg *arg) {
    return arg->kind != QUOIN_ARG_RANGE ||
           (arg->offset <= arg->buffer->span && arg->size <= arg->buffer->span - arg->offset);
}

/* In the buffer's storage. */
static inline size_t quoin_arg_begin(const quoin_arg *arg) {
    return arg->buffer->offset + (arg->kind == QUOIN_ARG_RANGE ? arg->offset : 0);
}

static inline size_t quoin_arg_size(const quoin_arg *arg) {
    return arg->kind == QUOIN_ARG_RANGE ? arg->size : arg->buffer->span;
}

/* Of the first byte of an argument that has some. */
static inline uint64_t quoin_arg_alignment(const quoin_arg *arg) {
    return quoin_storage_alignment(arg->buffer->storage, quoin_arg_begin(arg));
}

/* Where its bytes are now. Without any, the region has no page. */
QUOIN_LOCKED static inline quoin_region quoin_arg_region(const quoin_arg *arg) {
    if (!quoin_arg_is_buffer(arg) || !quoin_arg_size(arg))
        return (quoin_region){0};
    return quoin_storage_region(arg->buffer->storage, quoin_arg_begin(arg), quoin_arg_size(arg));
}

/* Where an argument of a native kernel goes, after `used` bytes and so many bindings. */
quoin_native_field quoin_arg_native_field(const quoin_arg *arg, uint32_t used, uint32_t bindings);

#endif
