/* tune.c: finds a key's winner in memory, on disk or by trial, and launches it.
 *
 * A stored winner only decides what is tried first, so a stale one costs speed and nothing else.
 * When it does not fit the arguments, the search goes on under a key that names it, so that the
 * fallback is tuned and remembered like any other winner.
 */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "runtime/launch/launch.h"
#include "runtime/launch/tune/trial.h"
#include "runtime/program/cache/table.h"
#include "runtime/stream/stream.h"

/* A slot of the device's table holds a fingerprint's high bits, and 1 + the winner below them. */
enum { WINNER_MASK = 0xffff, PROBES = 8 };

#define NONE SIZE_MAX

static const char heading[] = "quoin tuning 1\nwinner ";

/* ---- Keys ---- */

typedef void absorb_function(void *state, const void *bytes, size_t size);

static void absorb_job(const quoin_tune_desc *desc, absorb_function *absorb, void *state) {
    absorb(state, desc->key, strlen(desc->key) + 1);
    for (size_t i = 0; i < desc->candidate_count; i++) {
        const quoin_kernel *kernel = desc->candidates[i].kernel;
        const quoin_launch_desc *launch = desc->candidates[i].launch;
        if (kernel && kernel->program) {
            absorb(state, &kernel->program->identity, sizeof(quoin_digest));
            absorb(state, kernel->name, strlen(kernel->name) + 1);
        }
        absorb(state, launch->group_size, sizeof launch->group_size);
    }
}

/* Cheap enough for every launch. */
static void absorb_quickly(void *state, const void *bytes, size_t size) {
    uint64_t *hash = state;
    for (size_t done = 0; done < size; done += sizeof(uint64_t)) {
        uint64_t word = 0;
        memcpy(&word, (const char *)bytes + done, QUOIN_MIN(size - done, sizeof word));
        *hash = (*hash ^ word) * UINT64_C(0x9e3779b97f4a7c15) + size;
        *hash ^= *hash >> 32;
    }
}

static void absorb_securely(void *state, const void *bytes, size_t size) {
    quoin_sha256_add(state, bytes, size);
}

static quoin_digest disk_key(const quoin_device *device, const quoin_tune_desc *desc,
                             uint64_t fingerprint) {
    quoin_sha256 hash = {0};
    quoin_sha256_add(&hash, &device->cache->identity, sizeof(quoin_digest));
    quoin_sha256_add_string(&hash, device->limits.description);
    quoin_sha256_add(&hash, &device->limits.compute_units, sizeof device->limits.compute_units);
    quoin_sha256_add(&hash, &fingerprint, sizeof fingerprint);
    absorb_job(desc, absorb_securely, &hash);
    return quoin_sha256_finish(&hash);
}

/* ---- Winners ---- */

static _Atomic uint64_t *slot_of(quoin_device *device, uint64_t fingerprint) {
    _Atomic uint64_t *slots = device->cache->winners;
    for (size_t i = 0; i < PROBES; i++) {
        _Atomic uint64_t *slot = &slots[(fingerprint + i) % QUOIN_CACHE_WINNERS];
        uint64_t value = *slot;
        if (!value || (value ^ fingerprint) <= WINNER_MASK)
            return slot;
    }
    return &slots[fingerprint % QUOIN_CACHE_WINNERS];
}

static void remember(quoin_device *device, uint64_t fingerprint, size_t winner) {
    *slot_of(device, fingerprint) = (fingerprint & ~(uint64_t)WINNER_MASK) | (winner + 1);
}

static size_t recall(quoin_device *device, const quoin_tune_desc *desc, uint64_t fingerprint) {
    uint64_t value = *slot_of(device, fingerprint);
    size_t winner = (value ^ fingerprint) <= WINNER_MASK ? (value & WINNER_MASK) - 1 : NONE;
    if (winner < desc->candidate_count)
        return winner;
    quoin_digest key = disk_key(device, desc, fingerprint);
    quoin_text text = {0};
    if (quoin_cache_read(device, QUOIN_STORE_TUNING, &key, &text) &&
        !strncmp(text.data, heading, strlen(heading)))
        winner = strtoull(text.data + strlen(heading), NULL, 10);
    quoin_text_release(&text);
    if (winner >= desc->candidate_count)
        return NONE;
    remember(device, fingerprint, winner);
    return winner;
}

static const char *label_of(const quoin_candidate *candidate) {
    return candidate->label ? candidate->label : candidate->kernel ? candidate->kernel->name : "";
}

static void record(quoin_device *device, const quoin_tune_desc *desc, uint64_t fingerprint,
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
    quoin_log(device, QUOIN_LOG_INFO, "tuned '%s': candidate %zu, '%s', wins with %" PRIu64 " ns",
              desc->key, winner, label_of(&desc->candidates[winner]), trials[winner].best_ns);
}

/* Without memory for trials, the first candidate left is launched, and nothing is remembered. */
static size_t find_winner(quoin_device *device, const quoin_tune_desc *desc, uint64_t fingerprint,
                          quoin_trial *trials) {
    quoin_error *error = quoin_trials_run(device, desc, trials);
    size_t winner = NONE;
    bool short_of_memory = error;
    for (size_t i = 0; i < desc->candidate_count; i++) {
        short_of_memory |= quoin_error_code(trials[i].error) == QUOIN_OUT_OF_MEMORY;
        if (!trials[i].error && (winner == NONE || trials[i].best_ns < trials[winner].best_ns))
            winner = i;
    }
    if (error)
        quoin_log(device, QUOIN_LOG_WARNING, "'%s' is not tuned: %s", desc->key,
                  quoin_error_message(error));
    if (!short_of_memory && winner != NONE)
        record(device, desc, fingerprint, trials, winner);
    quoin_error_release(error);
    return winner;
}

/* ---- Launching ---- */

static quoin_error *launch(quoin_stream *stream, const quoin_candidate *candidate) {
    quoin_error *error = NULL;
    quoin_launch_desc desc = *candidate->launch;
    desc.flags = QUOIN_LAUNCH_REFUSE;
    desc.error = &error;
    quoin_launch(stream, candidate->kernel, &desc);
    return error;
}

static bool has_code(const quoin_candidate *candidate) {
    return candidate->launch && candidate->kernel && !candidate->kernel->error;
}

/* The candidates do one job. So where any has code to tell its outputs by, those that have none,
 * and would count their inputs too, are not asked. */
static void fail_outputs(const quoin_tune_desc *desc, quoin_failure *failure) {
    size_t count = desc->candidates ? desc->candidate_count : 0;
    bool any_has_code = false;
    for (size_t i = 0; i < count; i++)
        any_has_code |= has_code(&desc->candidates[i]);
    for (size_t i = 0; i < count; i++) {
        const quoin_candidate *candidate = &desc->candidates[i];
        if (candidate->launch && has_code(candidate) == any_has_code)
            quoin_launch_fail_outputs(candidate->kernel, candidate->launch, failure);
    }
}

/* Candidates that were all skipped for one cause keep that cause. */
static quoin_error *every_reason(const quoin_tune_desc *desc, const quoin_trial *trials) {
    bool one_cause = true;
    quoin_text text = {0};
    for (size_t i = 0; i < desc->candidate_count; i++) {
        one_cause &= quoin_error_root(trials[i].error) == quoin_error_root(trials[0].error);
        quoin_text_format(&text, "\n  candidate %zu, '%s': %s", i, label_of(&desc->candidates[i]),
                          quoin_error_message(trials[i].error));
    }
    quoin_error *error = one_cause ? quoin_error_wrap(quoin_error_retain(trials[0].error),
                                                      "no candidate of '%s' can run", desc->key)
                                   : quoin_error_create(quoin_error_code(trials[0].error),
                                                        "no candidate of '%s' can run:%s",
                                                        desc->key, quoin_text_string(&text));
    quoin_text_release(&text);
    return error;
}

/* Sets each trial's error, or leaves it NULL for a candidate that compiles and fits. */
static size_t compile_all(quoin_stream *stream, const quoin_tune_desc *desc, quoin_trial *trials) {
    size_t first = NONE;
    for (size_t i = desc->candidate_count; i-- > 0;) {
        trials[i].error = launch(stream, &desc->candidates[i]);
        if (!trials[i].error)
            first = i;
    }
    return first;
}

/* Goes on from a winner that is unknown, or that failed with the error, which it consumes. */
static quoin_error *search(quoin_stream *stream, const quoin_tune_desc *desc, uint64_t fingerprint,
                           quoin_error *error, size_t *chosen) {
    quoin_trial *trials = quoin_alloc_zeroed(desc->candidate_count, sizeof *trials);
    if (!trials) {
        quoin_error_release(error);
        *chosen = NONE;
        return quoin_error_no_memory();
    }
    if (stream->dry_run)
        *chosen = compile_all(stream, desc, trials);
    while (!stream->dry_run) {
        if (error) {
            trials[*chosen].error = error;
            absorb_quickly(&fingerprint, chosen, sizeof *chosen);
        }
        *chosen = recall(stream->device, desc, fingerprint);
        if (*chosen == NONE || trials[*chosen].error)
            *chosen = find_winner(stream->device, desc, fingerprint, trials);
        if (*chosen == NONE)
            break;
        if (!(error = launch(stream, &desc->candidates[*chosen])))
            break;
    }
    error = *chosen == NONE ? every_reason(desc, trials) : NULL;
    for (size_t i = 0; i < desc->candidate_count; i++)
        quoin_error_release(trials[i].error);
    quoin_free(trials);
    return error;
}

static quoin_error *tune(quoin_stream *stream, const quoin_tune_desc *desc, size_t *chosen) {
    uint64_t fingerprint = 0;
    absorb_job(desc, absorb_quickly, &fingerprint);
    quoin_error *error = NULL;
    if (!stream->dry_run && (*chosen = recall(stream->device, desc, fingerprint)) != NONE) {
        if (!(error = launch(stream, &desc->candidates[*chosen])))
            return NULL;
    }
    return search(stream, desc, fingerprint, error, chosen);
}

static quoin_error *check_desc(const quoin_tune_desc *desc) {
    if (!desc->key || !desc->candidates || !desc->candidate_count ||
        desc->candidate_count > WINNER_MASK)
        return quoin_error_create(QUOIN_INVALID_ARGUMENT,
                                  "tuning needs a key, and from 1 to %d candidates", WINNER_MASK);
    quoin_error *error = QUOIN_CHECK_RESERVED(desc, "quoin_tune_desc");
    for (size_t i = 0; i < desc->candidate_count && !error; i++)
        error = desc->candidates[i].launch
                    ? QUOIN_CHECK_RESERVED(&desc->candidates[i], "quoin_candidate")
                    : quoin_error_create(QUOIN_INVALID_ARGUMENT, "candidate %zu has no launch", i);
    return error;
}

quoin_code quoin_tune(quoin_stream *stream, const quoin_tune_desc *desc) {
    static const quoin_tune_desc defaults;
    desc = desc ? desc : &defaults;
    size_t chosen = NONE;
    quoin_error *error = stream ? check_desc(desc) : quoin_error_no_memory();
    if (!error)
        error = tune(stream, desc, &chosen);
    if (error) {
        quoin_failure *failure = quoin_stream_failure(stream, quoin_error_retain(error));
        if (!stream || !stream->dry_run)
            fail_outputs(desc, failure);
        quoin_stream_fail(stream, failure);
    }

    quoin_code code = quoin_error_code(error);
    if (desc->chosen)
        *desc->chosen = chosen;
    if (desc->error)
        *desc->error = error;
    else
        quoin_error_release(error);
    return code;
}
