#include "variant.h"

#include <stdio.h>

void quoin_op_define_pack(quoin_op_kernel *kernel, quoin_type input, size_t width) {
    size_t size = quoin_type_size(input), bytes = size * width;
    QUOIN_DEFINE(kernel, WIDTH, width);
    if (size < sizeof(uint32_t) && width > 1)
        QUOIN_DEFINE_TEXT(kernel, WORDS,
                          bytes == 2   ? "ushort"
                          : bytes == 4 ? "uint"
                          : bytes == 8 ? "uint2"
                                       : "uint4");
}

void quoin_op_define_index(quoin_op_kernel *kernel, size_t n) {
    QUOIN_DEFINE_TEXT(kernel, INDEX, quoin_op_index_size(n) == sizeof(uint32_t) ? "uint" : "ulong");
}

void quoin_op_kernel_options(const quoin_op_kernel *kernel, char *text, size_t size) {
    *text = 0;
    for (size_t i = 0, used = 0; i < kernel->count && used < size; i++) {
        const quoin_op_setting *s = &kernel->settings[i];
        used +=
            (size_t)(s->text ? snprintf(text + used, size - used, "%s%s ", s->option, s->text)
                             : snprintf(text + used, size - used, "%s%zu ", s->option, s->number));
    }
}
