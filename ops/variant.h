/* variant.h: names a kernel of kernels/ops, and the options that it is built with.
 *
 * Every launch makes one and looks it up, so the options stay a list, and become text only for a
 * build. All strings but the epilogue are static, and are compared by their addresses.
 */
#ifndef QUOIN_OPS_VARIANT_H
#define QUOIN_OPS_VARIANT_H

#include <quoin/quoin.h>

enum { QUOIN_OP_SETTINGS = 24 };

/* The option's text, and then its value: `text`, or the number if that is NULL. */
typedef struct quoin_op_setting {
    const char *option, *text;
    size_t number;
} quoin_op_setting;

typedef struct quoin_op_kernel {
    const char *file, *name;
    const char *epilogue; /* what the file includes as "epilogue", or NULL */
    bool is_double;       /* of the epilogue's x */
    size_t count;
    quoin_op_setting settings[QUOIN_OP_SETTINGS];
} quoin_op_kernel;

static inline void quoin_op_set(quoin_op_kernel *kernel, const char *option, const char *text,
                                size_t number) {
    if (kernel->count < QUOIN_OP_SETTINGS)
        kernel->settings[kernel->count++] = (quoin_op_setting){option, text, number};
}

#define QUOIN_DEFINE(kernel, name, number) quoin_op_set(kernel, "-D" #name "=", NULL, number)
#define QUOIN_DEFINE_TEXT(kernel, name, text) quoin_op_set(kernel, "-D" #name "=", text, 0)
#define QUOIN_DEFINE_TYPE(kernel, name, type) QUOIN_DEFINE_TEXT(kernel, name, quoin_type_name(type))

/* Defines WIDTH, for packs of an input of this type, and WORDS if those need it. */
void quoin_op_define_pack(quoin_op_kernel *kernel, quoin_type input, size_t width);

/* Of an integer that can count well past n. */
static inline size_t quoin_op_index_size(size_t n) {
    return n <= 1 << 30 ? sizeof(uint32_t) : sizeof(uint64_t);
}

/* Defines INDEX as such an integer. */
void quoin_op_define_index(quoin_op_kernel *kernel, size_t n);

/* Writes the options. They are cut short if they do not fit. */
void quoin_op_kernel_options(const quoin_op_kernel *kernel, char *text, size_t size);

#endif
