#include "programs.h"

#include <ctype.h>
#include <string.h>

#include "base/abi/image.h"
#include "fuzz.h"

static void accept_error(quoin_error *error) {
    const char *message = error ? quoin_error_message(error) : "";
    const char *first = strstr(message, "error: ");
    if (quoin_error_code(error) != QUOIN_INVALID_ARGUMENT && first &&
        first == strstr(message, "error: internal error")) {
        fprintf(stderr, "%s\n", message);
        abort();
    }
    quoin_error_release(error);
}

/* False if the kernel has no description. */
static bool choose_formats(const quoin_unit *unit, size_t kernel, size_t choice, uint8_t *formats) {
    /* OpenCL's numbers, modulo 16. Types 4 to 6 are packed, and order 4 has three channels. */
    static const uint8_t orders[] = {0, 1, 2, 3, 5, 6, 7, 8, 9};
    static const uint8_t types[] = {0, 1, 2, 3, 7, 8, 9, 10, 11, 12, 13, 14};
    quoin_manifest manifest;
    quoin_error *error = quoin_unit_describe(unit, kernel, &manifest);
    bool is_described = !error;
    for (uint32_t i = 0; is_described && i < manifest.parameter_count; i++, choice += 7) {
        if (manifest.parameters[i].image)
            *formats++ = QUOIN_ABI_IMAGE_FORMAT(orders[choice % QUOIN_COUNT(orders)],
                                                types[choice / 9 % QUOIN_COUNT(types)]);
        else if (quoin_abi_has_format(&manifest.parameters[i]))
            *formats++ = QUOIN_ABI_SAMPLER_FORMAT + choice % 10 + (choice / 10 % 2 ? 0x10 : 0x20);
    }
    quoin_arena_release(&manifest.arena);
    accept_error(error);
    return is_described;
}

static void compile_kernel(const quoin_unit *unit, size_t kernel, size_t choice) {
    quoin_variant variant = {{32, 2, 1},
                             .flags = choice % 2 ? QUOIN_VARIANT_LARGE | QUOIN_VARIANT_ORIGIN : 0,
                             .proved = choice / 2 % 2 ? QUOIN_ALL_CLAIMS : 0};
    const uint32_t *required = quoin_unit_required_group_size(unit, kernel);
    if (required[0] && required[0] <= 1024 && required[1] == 1 && required[2] == 1)
        memcpy(variant.group_size, required, sizeof variant.group_size);
    if (!choose_formats(unit, kernel, choice, variant.formats))
        return;
    quoin_text emitted = {0};
    quoin_manifest manifest;
    accept_error(quoin_unit_compile(unit, kernel, &variant, &emitted, &manifest));
    quoin_arena_release(&manifest.arena);
    quoin_text_release(&emitted);
}

quoin_unit *try_program(quoin_unit_desc *units, size_t count, size_t choice) {
    enum { MAX_KERNELS = 3 };
    static const quoin_target targets[] = {
        {QUOIN_TARGET_KIND_CPU, 0, QUOIN_ISA_AVX2, UINT32_MAX, 32},
        {QUOIN_TARGET_KIND_CUDA, 90, 0, UINT32_MAX, 32},
        {QUOIN_TARGET_KIND_METAL, 320, 0, QUOIN_TARGET_SUB_GROUPS | QUOIN_TARGET_TILES, 32}};
    for (size_t i = 0; i < count; i++) {
        units[i].target = targets[choice % 3];
        units[i].checks = choice / 3 % 3;
        units[i].is_sealed = true; /* or a run would read whatever file the mutations name */
    }
    quoin_unit *unit;
    accept_error(quoin_unit_link(units, count, &unit));
    for (size_t i = 0; unit && i < quoin_unit_kernel_count(unit) && i < MAX_KERNELS; i++)
        compile_kernel(unit, i, choice / 9);
    return unit;
}

#ifdef QUOIN_HAS_LIBFUZZER
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed);

typedef struct span {
    size_t start, size;
} span;

static bool is_in_piece(uint8_t c, bool is_statement) {
    return is_statement ? !strchr(";{}", c) : isalnum(c) || c == '_';
}

/* The word or statement around a byte. */
static span piece_at(const uint8_t *data, size_t size, size_t at, bool is_statement) {
    size_t start = at, end = at;
    while (start > 0 && is_in_piece(data[start - 1], is_statement))
        start--;
    while (end < size && is_in_piece(data[end], is_statement))
        end++;
    return (span){start, end - start};
}

/* Few changes to bytes leave a program that reaches the passes, so most changes here put one of the
 * program's words or statements in place of another. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed) {
    uint64_t random = seed * UINT64_C(0x9e3779b97f4a7c15);
    if (!size || seed % 4 == 0)
        return LLVMFuzzerMutate(data, size, max_size);
    span from = piece_at(data, size, (random >> 16) % size, seed % 4 == 1);
    span to = piece_at(data, size, (random >> 40) % size, seed % 4 == 1);
    uint8_t piece[256];
    if (!to.size || from.size > sizeof piece || size - to.size + from.size > max_size)
        return LLVMFuzzerMutate(data, size, max_size);
    memcpy(piece, data + from.start, from.size);
    memmove(data + to.start + from.size, data + to.start + to.size, size - to.start - to.size);
    memcpy(data + to.start, piece, from.size);
    return size - to.size + from.size;
}
#endif
