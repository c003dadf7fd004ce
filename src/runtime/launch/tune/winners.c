#include "runtime/launch/tune/winners.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "runtime/program/cache/table.h"
#include "runtime/program/kernel.h"

enum { SLOTS = 2048, PROBES = 8, WINNER_MASK = QUOIN_MAX_CANDIDATES };

/* A hash table. A slot holds a fingerprint's high bits, and 1 + the winner below them. */
struct quoin_winners {
    _Atomic uint64_t slots[SLOTS];
};

static const char heading[] = "quoin tuning 1\nwinner ";

quoin_error *quoin_winners_open(quoin_device *device) {
    device->winners = quoin_alloc_zeroed(1, sizeof *device->winners);
    return device->winners ? NULL : quoin_error_no_memory();
}

void quoin_winners_close(quoin_device *device) {
    quoin_free(device->winners);
}

/* ---- Keys ---- */

typedef void hash_function(void *state, const void *bytes, size_t size);

static void hash_tuning(const quoin_tune_desc *desc, hash_function *add, void *state) {
    add(state, desc->key, strlen(desc->key) + 1);
    for (size_t i = 0; i < desc->candidate_count; i++) {
        const quoin_kernel *kernel = desc->candidates[i].kernel;
        const quoin_launch_desc *launch = desc->candidates[i].launch;
        if (kernel && kernel->program) {
            add(state, &kernel->program->identity, sizeof(quoin_digest));
            add(state, kernel->name, strlen(kernel->name) + 1);
        }
        add(state, launch->group_size, sizeof launch->group_size);
    }
}

static void hash_quickly(void *state, const void *bytes, size_t size) {
    uint64_t *hash = state;
    for (size_t done = 0; done < size; done += sizeof(uint64_t)) {
        uint64_t word = 0;
        memcpy(&word, (const char *)bytes + done, QUOIN_MIN(size - done, sizeof word));
        *hash = (*hash ^ word) * UINT64_C(0x9e3779b97f4a7c15) + size;
        *hash ^= *hash >> 32;
    }
}

static void hash_securely(void *state, const void *bytes, size_t size) {
    quoin_sha256_add(state, bytes, size);
}

uint64_t quoin_tune_fingerprint(const quoin_tune_desc *desc) {
    uint64_t fingerprint = 0;
    hash_tuning(desc, hash_quickly, &fingerprint);
    return fingerprint;
}

uint64_t quoin_tune_fingerprint_without(uint64_t fingerprint, size_t candidate) {
    hash_quickly(&fingerprint, &candidate, sizeof candidate);
    return fingerprint;
}

/* It holds nothing that depends on the release, so that tunings outlast an upgrade. */
static quoin_digest disk_key(const quoin_device *device, const quoin_tune_desc *desc,
                             uint64_t fingerprint) {
    quoin_digest backend = quoin_sha256_of(device->ops->name, strlen(device->ops->name));
    quoin_sha256 hash = {0};
    quoin_sha256_add(&hash, &backend, sizeof backend);
    const quoin_backend_info *limits = &device->limits;
    uint32_t units = limits->tuning_units ? limits->tuning_units : limits->compute_units;
    quoin_sha256_add_string(&hash, limits->description);
    quoin_sha256_add(&hash, &units, sizeof units);
    quoin_sha256_add(&hash, &fingerprint, sizeof fingerprint);
    hash_tuning(desc, hash_securely, &hash);
    return quoin_sha256_finish(&hash);
}

/* ---- Winners ---- */

static _Atomic uint64_t *slot_of(quoin_device *device, uint64_t fingerprint) {
    _Atomic uint64_t *slots = device->winners->slots;
    for (size_t i = 0; i < PROBES; i++) {
        _Atomic uint64_t *slot = &slots[(fingerprint + i) % SLOTS];
        uint64_t value = *slot;
        if (!value || (value ^ fingerprint) <= WINNER_MASK)
            return slot;
    }
    return &slots[fingerprint % SLOTS];
}

static void remember(quoin_device *device, uint64_t fingerprint, size_t winner) {
    *slot_of(device, fingerprint) = (fingerprint & ~(uint64_t)WINNER_MASK) | (winner + 1);
}

size_t quoin_winners_find(quoin_device *device, const quoin_tune_desc *desc, uint64_t fingerprint) {
    uint64_t value = *slot_of(device, fingerprint);
    size_t winner =
        (value ^ fingerprint) <= WINNER_MASK ? (value & WINNER_MASK) - 1 : QUOIN_NO_WINNER;
    if (winner < desc->candidate_count)
        return winner;
    quoin_digest key = disk_key(device, desc, fingerprint);
    quoin_text text = {0};
    if (quoin_cache_read(device, QUOIN_STORE_TUNING, &key, &text) &&
        !strncmp(text.data, heading, strlen(heading)))
        winner = strtoull(text.data + strlen(heading), NULL, 10);
    quoin_text_release(&text);
    if (winner >= desc->candidate_count)
        return QUOIN_NO_WINNER;
    remember(device, fingerprint, winner);
    return winner;
}

void quoin_winners_store(quoin_device *device, const quoin_tune_desc *desc, uint64_t fingerprint,
                         const quoin_trial *trials, size_t winner) {
    quoin_text text = {0};
    quoin_text_format(&text, "%s%zu\n", heading, winner);
    for (size_t i = 0; i < desc->candidate_count; i++)
        if (!trials[i].error)
            quoin_text_format(&text, "candidate %zu %" PRIu64 "\n", i, trials[i].best_ns);
    quoin_digest key = disk_key(device, desc, fingerprint);
    quoin_cache_write(device, QUOIN_STORE_TUNING, &key, &text);
    quoin_text_release(&text);
    remember(device, fingerprint, winner);
}
