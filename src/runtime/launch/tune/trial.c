#include "runtime/launch/tune/trial.h"

#include "base/alloc.h"
#include "runtime/launch/arg.h"
#include "runtime/resource/image.h"
#include "runtime/stream/stream.h"

/* Rounds interleave the candidates, so that a change of clock speed affects them all. */
enum { MIN_ROUNDS = 3, MAX_ROUNDS = 10, ROUNDS_BUDGET_NS = 100000000 };

typedef struct scratch {
    quoin_storage *storage;
    size_t begin, end; /* from the last aligned address at or before the storage */
    quoin_buffer *copy;
} scratch;

typedef struct bench {
    quoin_stream *stream;
    scratch *scratches;
    size_t scratch_count;
    quoin_arg *args; /* of the candidate being run */
} bench;

static size_t arg_count(const quoin_candidate *candidate) {
    return candidate->launch->args ? candidate->launch->arg_count : 0;
}

/* NULL unless the argument is a valid range of a valid buffer. */
static quoin_buffer *buffer_of(const quoin_arg *arg) {
    quoin_buffer *buffer = quoin_arg_is_buffer(arg) ? arg->buffer : NULL;
    return buffer && !buffer->error && quoin_arg_fits(arg) ? buffer : NULL;
}

/* What the kernel may do with the buffer of an argument. */
static quoin_role role_of(const quoin_candidate *candidate, size_t index) {
    const quoin_arg *arg = &candidate->launch->args[index];
    const quoin_parameter_info *parameter = quoin_kernel_parameter(candidate->kernel, index);
    return parameter ? parameter->role : arg->role ? (quoin_role)arg->role : QUOIN_ROLE_INOUT;
}

static scratch *scratch_of(const bench *b, const quoin_buffer *buffer) {
    for (size_t i = 0; buffer && i < b->scratch_count; i++)
        if (b->scratches[i].storage == buffer->storage)
            return &b->scratches[i];
    return NULL;
}

/* The first pass finds the storage that is written. The second finds the range of it that any
 * argument reaches. */
static void plan_scratch(bench *b, const quoin_candidate *candidate, bool first_pass) {
    for (size_t i = 0; i < arg_count(candidate); i++) {
        const quoin_arg *arg = &candidate->launch->args[i];
        const quoin_buffer *buffer = buffer_of(arg);
        if (!buffer || buffer->storage->tracker.device != quoin_stream_device(b->stream))
            continue;
        scratch *found = scratch_of(b, buffer);
        if (first_pass && !found && role_of(candidate, i) & QUOIN_ROLE_OUT) {
            b->scratches[b->scratch_count++] = (scratch){buffer->storage, SIZE_MAX, 0, NULL};
        } else if (!first_pass && found) {
            size_t begin = quoin_storage_misalignment(buffer->storage) + quoin_arg_begin(arg);
            found->begin = QUOIN_MIN(found->begin, begin - begin % QUOIN_PAGE_ALIGNMENT);
            found->end = QUOIN_MAX(found->end, begin + quoin_arg_size(arg));
        }
    }
}

static quoin_error *bench_open(bench *b, quoin_device *device, const quoin_tune_desc *desc) {
    size_t count = 0;
    for (size_t i = 0; i < desc->candidate_count; i++)
        count += arg_count(&desc->candidates[i]);
    b->scratches = quoin_alloc_zeroed(count, sizeof *b->scratches);
    b->args = quoin_alloc_zeroed(count, sizeof *b->args);
    if (!b->scratches || !b->args)
        return quoin_error_no_memory();
    quoin_error *error =
        quoin_stream_create(device, &(quoin_stream_desc){.label = "tuning"}, &b->stream);
    for (int pass = 0; pass < 2 && !error; pass++)
        for (size_t i = 0; i < desc->candidate_count; i++)
            plan_scratch(b, &desc->candidates[i], pass == 0);
    for (size_t i = 0; i < b->scratch_count && !error; i++) {
        scratch *s = &b->scratches[i];
        s->copy = quoin_buffer_create(
            b->stream,
            &(quoin_buffer_desc){.size = s->end - s->begin, .label = s->storage->tracker.label});
        error = quoin_buffer_check(s->copy);
    }
    return error;
}

static void bench_close(bench *b) {
    for (size_t i = 0; i < b->scratch_count; i++)
        quoin_buffer_release(b->scratches[i].copy);
    quoin_stream_release(b->stream);
    quoin_free(b->scratches);
    quoin_free(b->args);
}

/* The argument, redirected to the scratch if its storage has one, with a new reference to its
 * buffer. Only what the kernel reads is copied, so failed bytes skip a trial exactly when they
 * would skip the launch. */
static quoin_arg redirect_to_scratch(const bench *b, const quoin_candidate *candidate,
                                     size_t index) {
    quoin_arg arg = candidate->launch->args[index];
    quoin_buffer *buffer = buffer_of(&arg);
    const scratch *s = scratch_of(b, buffer);
    if (!s) {
        quoin_buffer_retain(buffer);
        return arg;
    }
    size_t begin = quoin_arg_begin(&arg), size = quoin_arg_size(&arg);
    size_t in_copy = quoin_storage_misalignment(s->storage) + begin - s->begin;
    if (role_of(candidate, index) & QUOIN_ROLE_IN)
        quoin_copy(b->stream, s->copy, in_copy, &s->storage->whole, begin, size);
    quoin_buffer *view = quoin_buffer_view(s->copy, in_copy, size);
    const quoin_layout *layout = quoin_arg_layout(&arg);
    if (layout && buffer->image)
        arg.buffer = quoin_buffer_image(view, &buffer->image->layout);
    else
        arg.buffer = layout ? quoin_buffer_tensor(view, layout) : quoin_buffer_retain(view);
    arg.offset = 0;
    quoin_buffer_release(view);
    return arg;
}

/* Tells a wait that reached the limit from bytes that failed with the same code. */
static bool is_stuck(const bench *b, const quoin_error *error) {
    if (quoin_error_code(error) != QUOIN_TIMED_OUT)
        return false;
    quoin_device_lock(b->stream->device);
    bool idle = quoin_queue_is_idle(b->stream->queue);
    quoin_device_unlock(b->stream->device);
    return !idle;
}

static quoin_error *time_launch(const bench *b, const quoin_candidate *candidate, uint64_t *ns) {
    /* Arguments that do not line up would otherwise fail buffers that have no scratch. */
    quoin_launch_desc launch = *candidate->launch;
    launch.args = launch.args ? b->args : NULL;
    launch.flags = QUOIN_LAUNCH_REFUSE;
    quoin_error *refusal = NULL;
    launch.error = &refusal;

    uint64_t start_ns = quoin_now_ns();
    quoin_timing timing = {0};
    quoin_profile *profile = quoin_profile_begin(b->stream);
    quoin_launch(b->stream, candidate->kernel, &launch);
    quoin_error *error = quoin_profile_end(profile, &timing);
    *ns = timing.device_ns ? timing.device_ns : quoin_now_ns() - start_ns;
    if (refusal)
        quoin_error_release(error);
    return refusal ? refusal : error;
}

static quoin_error *run_once(const bench *b, const quoin_candidate *candidate, uint64_t *ns) {
    for (size_t i = 0; i < arg_count(candidate); i++)
        b->args[i] = redirect_to_scratch(b, candidate, i);
    quoin_error *error = quoin_stream_sync(b->stream);
    if (!is_stuck(b, error)) {
        quoin_error_release(error);
        error = time_launch(b, candidate, ns);
    }
    for (size_t i = 0; i < arg_count(candidate); i++)
        if (buffer_of(&candidate->launch->args[i]))
            quoin_buffer_release(b->args[i].buffer);
    return error;
}

/* Each later trial would wait behind the one that timed out. Consumes the error. */
static void give_up(const quoin_tune_desc *desc, quoin_trial *trials, quoin_error *error) {
    for (size_t i = 0; i < desc->candidate_count; i++) {
        quoin_error_release(trials[i].error);
        trials[i].error = quoin_error_retain(error);
    }
    quoin_error_release(error);
}

/* Round 0 warms up. Returns how many candidates it ran with success. */
static size_t run_round(const bench *b, const quoin_tune_desc *desc, quoin_trial *trials,
                        unsigned round) {
    uint64_t best_ns = UINT64_MAX;
    for (size_t i = 0; i < desc->candidate_count; i++)
        if (!trials[i].error)
            best_ns = QUOIN_MIN(best_ns, trials[i].best_ns);
    size_t running = 0;
    for (size_t i = 0; i < desc->candidate_count; i++) {
        quoin_trial *trial = &trials[i];
        bool too_slow = round > 1 && trial->best_ns / (round > MIN_ROUNDS ? 2 : 8) > best_ns;
        if (trial->error || too_slow)
            continue;
        uint64_t ns = 0;
        quoin_error *error = run_once(b, &desc->candidates[i], &ns);
        if (is_stuck(b, error)) {
            quoin_stream_cancel(b->stream);
            give_up(desc, trials, error);
            return 0;
        }
        trial->error = error;
        trial->best_ns = round ? QUOIN_MIN(trial->best_ns, ns) : ns;
        running += !trial->error;
    }
    return running;
}

quoin_error *quoin_trials_run(quoin_device *device, const quoin_tune_desc *desc,
                              quoin_trial *trials) {
    bench b = {0};
    quoin_error *error = bench_open(&b, device, desc);
    size_t running = error ? 0 : run_round(&b, desc, trials, 0);
    uint64_t deadline_ns = quoin_now_ns() + ROUNDS_BUDGET_NS;
    for (unsigned round = 1; running > 1 && round <= MAX_ROUNDS; round++) {
        running = run_round(&b, desc, trials, round);
        if (round >= MIN_ROUNDS && quoin_now_ns() > deadline_ns)
            break;
    }
    bench_close(&b);
    return error;
}
