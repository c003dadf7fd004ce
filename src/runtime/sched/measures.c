#include "runtime/sched/measures.h"

#include <string.h>

#include "backend/limits.h"

enum {
    /* Of a struct or a vector, whose words have no known type. Larger ones are seldom counts. */
    MAX_WORDS = 32,
    MAX_COUNT = 1 << 24
};

/* ---- Kinds ---- */

static uint64_t mix_magnitude(uint64_t hash, uint64_t value) {
    return quoin_hash_mix(hash, value ? 64 - (uint64_t)__builtin_clzll(value) : 0);
}

static uint64_t read_bits(const char *bytes, size_t size) {
    uint64_t bits = 0;
    memcpy(&bits, bytes, QUOIN_MIN(size, sizeof bits));
    return bits;
}

static uint64_t mix_words(uint64_t hash, const char *bytes, size_t size) {
    for (size_t at = 0; at < QUOIN_MIN(size, MAX_WORDS * sizeof(uint32_t));
         at += sizeof(uint32_t)) {
        uint64_t word = read_bits(bytes + at, QUOIN_MIN(size - at, sizeof(uint32_t)));
        hash = mix_magnitude(hash, QUOIN_MIN(word, MAX_COUNT));
    }
    return hash;
}

static uint64_t read_integer(const quoin_abi_parameter *parameter, const char *bytes) {
    uint32_t type = parameter->type;
    bool is_signed = type == QUOIN_ABI_CHAR || type == QUOIN_ABI_SHORT || type == QUOIN_ABI_INT;
    uint64_t sign = is_signed ? UINT64_C(1) << (8 * parameter->size - 1) : 0;
    return (read_bits(bytes, parameter->size) ^ sign) - sign;
}

static uint64_t mix_signed(uint64_t hash, uint64_t value) {
    return mix_magnitude(quoin_hash_mix(hash, value >> 63), value >> 63 ? -value : value);
}

/* A loop may run from one integer argument to the next, so their difference counts too. */
static uint64_t mix_value(uint64_t hash, const quoin_abi_parameter *parameter, const char *bytes,
                          uint64_t *last_integer) {
    if (parameter->type == QUOIN_ABI_OTHER || parameter->lanes > 1)
        return mix_words(hash, bytes, parameter->size);
    uint64_t bits = read_bits(bytes, parameter->size);
    switch (parameter->type) { /* a float's magnitude is its exponent */
    case QUOIN_ABI_HALF: return quoin_hash_mix(hash, bits >> 10 & 0x1f);
    case QUOIN_ABI_BFLOAT: return quoin_hash_mix(hash, bits >> 7 & 0xff);
    case QUOIN_ABI_FLOAT: return quoin_hash_mix(hash, bits >> 23 & 0xff);
    case QUOIN_ABI_DOUBLE: return quoin_hash_mix(hash, bits >> 52 & 0x7ff);
    default: break;
    }
    uint64_t value = read_integer(parameter, bytes), difference = value - *last_integer;
    *last_integer = value;
    return mix_signed(mix_signed(hash, value), difference);
}

/* A buffer's size does not tell the depth of a product from its count of rows or layers. */
static uint64_t mix_matrices(uint64_t hash, const char *bytes) {
    quoin_abi_matrices stack;
    memcpy(&stack, bytes, sizeof stack);
    return mix_magnitude(mix_magnitude(hash, stack.rows), stack.columns);
}

static uint64_t mix_arguments(uint64_t hash, const quoin_manifest *manifest, const char *block) {
    uint64_t last_integer = 0;
    for (size_t i = 0; i < manifest->parameter_count; i++) {
        const quoin_abi_parameter *parameter = &manifest->parameters[i];
        const char *bytes = block + parameter->offset;
        if (parameter->kind != QUOIN_ABI_VALUE)
            hash = mix_magnitude(
                hash, read_bits(bytes + offsetof(quoin_abi_span, size), sizeof(uint64_t)));
        else if (parameter->qualifiers & QUOIN_ABI_STEERS_LOOP)
            hash = mix_value(hash, parameter, bytes, &last_integer);
        if (parameter->matrices_offset)
            hash = mix_matrices(hash, block + parameter->matrices_offset);
    }
    return hash;
}

static uint64_t kind_of(const quoin_dispatch *dispatch) {
    const quoin_manifest *manifest = dispatch->pipeline->manifest;
    const char *block = dispatch->arguments;
    uint64_t hash =
        quoin_hash_mix(quoin_hash_mix(0, dispatch->pipeline->id), dispatch->indirect.page != NULL);
    hash = mix_magnitude(hash, quoin_launch_groups(dispatch));
    if (quoin_launch_is_light(dispatch))
        return hash;
    if (manifest)
        return mix_arguments(hash, manifest, block);
    for (size_t i = 0; i < dispatch->field_count; i++) {
        const quoin_native_field *field = &dispatch->fields[i];
        hash = field->binding < 0 ? mix_words(hash, block + field->offset, field->size)
                                  : mix_magnitude(hash, dispatch->bindings[field->binding].size);
    }
    return mix_magnitude(hash, quoin_volume(dispatch->group_size));
}

/* ---- The table ---- */

typedef struct quoin_kept_measure kept_measure;

static bool holds(const kept_measure *place, uint64_t kind) {
    return place->last_use && place->kind == kind;
}

/* Where the kind is kept, or else where it would go. */
static kept_measure *place_of(quoin_measures *table, uint64_t kind) {
    kept_measure *set = table->sets[kind % QUOIN_MEASURE_SETS], *oldest = set;
    for (kept_measure *place = set; place < set + QUOIN_MEASURE_WAYS; place++) {
        if (holds(place, kind))
            return place;
        if (place->last_use < oldest->last_use)
            oldest = place;
    }
    return oldest;
}

const quoin_measure *quoin_measures_recall(quoin_measures *table, const quoin_dispatch *dispatch) {
    uint64_t kind = kind_of(dispatch);
    kept_measure *place = place_of(table, kind);
    if (!holds(place, kind))
        return NULL;
    place->last_use = ++table->uses;
    return &place->measure;
}

void quoin_measures_remember(quoin_measures *table, const quoin_dispatch *dispatch,
                             quoin_measure measure) {
    uint64_t kind = kind_of(dispatch);
    *place_of(table, kind) = (kept_measure){kind, ++table->uses, measure};
}
