/* The whole compiler: options, preprocessor, front end, passes and emitters.
 *
 * The input is a program. If it starts with "//", the rest of that line is its build options. Its
 * length chooses the target, the checks and the variant. Any result is fine but an internal error.
 */
#include <ctype.h>
#include <string.h>

#include "compiler/compiler.h"
#include "fuzz.h"

static void accept_error(quoin_error *error) {
    const char *message = error ? quoin_error_message(error) : "";
    const char *internal = strstr(message, "error: internal error");
    if (internal && internal < message + strcspn(message, "\n")) {
        fprintf(stderr, "%s\n", message);
        abort();
    }
    quoin_error_release(error);
}

static void compile_kernels(const quoin_unit *unit, uint32_t flags) {
    enum { MAX_KERNELS = 3 };
    for (size_t i = 0; i < quoin_unit_kernel_count(unit) && i < MAX_KERNELS; i++) {
        quoin_text emitted = {0};
        quoin_manifest manifest;
        quoin_variant variant = {{32, 2, 1}, .flags = flags};
        const uint32_t *required = quoin_unit_required_group_size(unit, i);
        if (required[0] && required[0] <= 1024 && required[1] == 1 && required[2] == 1)
            memcpy(variant.group_size, required, sizeof variant.group_size);
        quoin_error *error = quoin_unit_compile(unit, i, &variant, &emitted, &manifest);
        if (!error)
            quoin_arena_release(&manifest.arena);
        accept_error(error);
        quoin_text_release(&emitted);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const quoin_target targets[] = {
        {QUOIN_TARGET_KIND_CPU, 0, QUOIN_ISA_AVX2, UINT32_MAX, 32},
        {QUOIN_TARGET_KIND_CUDA, 90, 0, UINT32_MAX, 32},
        {QUOIN_TARGET_KIND_METAL, 320, 0, QUOIN_TARGET_SUB_GROUPS | QUOIN_TARGET_TILES, 32}};
    quoin_text source = {0}, options = {0};
    quoin_text_append(&source, data, size);
    const char *text = quoin_text_string(&source);
    if (strncmp(text, "//", 2) == 0)
        quoin_text_append(&options, text + 2, strcspn(text + 2, "\n"));

    /* A run must not read whatever file the mutations happen to name. */
    if (!strstr(text, "include") && !strstr(text, "\\\n") && !strstr(text, "\\\r") &&
        !strstr(text, "?\?/")) {
        quoin_unit *unit;
        quoin_error *error = quoin_unit_create(&(quoin_unit_desc){.source = text,
                                                                  .options = options.data,
                                                                  .checks = size / 3 % 3,
                                                                  .target = targets[size % 3]},
                                               &unit);
        if (!error) {
            compile_kernels(unit, size / 9 % 2 ? QUOIN_VARIANT_LARGE | QUOIN_VARIANT_ORIGIN : 0);
            quoin_unit_destroy(unit);
        }
        accept_error(error);
    }
    quoin_text_release(&options);
    quoin_text_release(&source);
    return 0;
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
