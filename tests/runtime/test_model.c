/* TEST_SEED and TEST_STEPS give another run, or a longer one. */
#include "model.h"
#include "stops.h"

/* Little more than the model's buffers hold, so that freed memory is reused at once. */
enum { MAX_WORDS = 256, TIGHT_BUDGET = 20 << 10 };

static void expect_agreement(fixture *t, const model_desc *desc) {
    model_result result = model_run(t, desc);
    assert_string_equal(result.mismatch, "");
    assert_string_equal(result.flaw ? result.flaw : "", "");
    assert_true(!desc->stops || result.cancellations > desc->steps / 500);
    print_message("%llu steps: %llu good reads, %llu failed reads, %llu faults, %llu waits\n",
                  (unsigned long long)desc->steps, (unsigned long long)result.good_reads,
                  (unsigned long long)result.failed_reads, (unsigned long long)result.faults,
                  (unsigned long long)rig_count().waits);
    assert_true(result.good_reads > desc->steps / 50 && result.failed_reads > desc->steps / 500);
}

static void every_read_agrees_with_a_model_that_runs_one_call_at_a_time(void **state) {
    expect_agreement(*state, &(model_desc){.seed = number_from_environment("TEST_SEED", 1),
                                           .steps = number_from_environment("TEST_STEPS", 40000),
                                           .max_words = MAX_WORDS});
}

static void reads_agree_under_a_budget_that_forces_relocation(void **state) {
    fixture *t = *state;
    const size_t budget = 2 << 20;
    given_device(t, &(quoin_device_desc){.memory_budget = budget});
    expect_agreement(t, &(model_desc){.seed = number_from_environment("TEST_SEED", 2),
                                      .steps = number_from_environment("TEST_STEPS", 14000),
                                      .max_words = budget / 4 / 18,
                                      .compacts = true});
    quoin_memory_usage usage = quoin_memory_report(t->device);
    print_message("%zu KiB relocated\n", usage.relocated_bytes >> 10);
    assert_true(usage.peak_reserved_bytes <= budget);
    assert_true(usage.relocated_bytes > 4 * budget);
}

static void reads_agree_with_cancelling_and_with_loops_behind_faults(void **state) {
    given_device(*state, &patient_device);
    expect_agreement(*state, &(model_desc){.seed = number_from_environment("TEST_SEED", 4),
                                           .steps = number_from_environment("TEST_STEPS", 16000),
                                           .max_words = MAX_WORDS,
                                           .stops = true});
}

static void reads_agree_when_launches_are_sliced(void **state) {
    fixture *t = *state;
    given_slicing_device(t, &patient_device);
    rig_pretend_native_queues();
    expect_agreement(t, &(model_desc){.seed = number_from_environment("TEST_SEED", 5),
                                      .steps = number_from_environment("TEST_STEPS", 6000),
                                      .max_words = MAX_WORDS,
                                      .stops = true});
    assert_true(rig_count().later_slices > quoin_device_stats(t->device).launches / 200);
}

static void expect_threads_to_agree(fixture *t, uint64_t seed) {
    expect_agreement(t, &(model_desc){.seed = number_from_environment("TEST_SEED", seed),
                                      .steps = number_from_environment("TEST_STEPS", 3000),
                                      .max_words = MAX_WORDS,
                                      .compacts = true,
                                      .stops = true,
                                      .threads = 4});
}

static void reads_agree_when_threads_share_the_streams_and_buffers(void **state) {
    given_device(*state, &patient_device);
    rig_pretend_native_queues();
    expect_threads_to_agree(*state, 6);
}

static void reads_agree_when_threads_share_sliced_launches(void **state) {
    given_slicing_device(*state, &patient_device);
    expect_threads_to_agree(*state, 7);
}

static void the_model_notices_any_missing_kind_of_wait(void **state) {
    given_device(*state, &(quoin_device_desc){.memory_budget = TIGHT_BUDGET});
    for (model_wait wait = MODEL_KEEP_ALL + 1; wait < MODEL_WAIT_COUNT; wait++) {
        model_result result = model_run(
            *state,
            &(model_desc){.seed = 3, .steps = 100000, .max_words = MAX_WORDS, .removed = wait});
        if (!*result.mismatch)
            fail_msg("the model does not miss the waits of kind %d", (int)wait);
        print_message("without waits of kind %d: %s\n", (int)wait, result.mismatch);
        /* The verifier sees commands, but neither the host's copies nor released memory. */
        if (wait == MODEL_READ_AFTER_WRITE || wait == MODEL_WRITE_AFTER_READ ||
            wait == MODEL_WRITE_AFTER_WRITE) {
            assert_non_null(result.flaw);
            assert_string_equal(result.flaw, "two commands that conflict are not ordered");
        }
    }
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        rig_test(every_read_agrees_with_a_model_that_runs_one_call_at_a_time),
        rig_test(reads_agree_under_a_budget_that_forces_relocation),
        rig_test(reads_agree_with_cancelling_and_with_loops_behind_faults),
        rig_test(reads_agree_when_launches_are_sliced),
        rig_test(reads_agree_when_threads_share_the_streams_and_buffers),
        rig_test(reads_agree_when_threads_share_sliced_launches),
        rig_test(the_model_notices_any_missing_kind_of_wait),
    };
    return RUN_ON_EVERY_RIG(argc, argv, tests);
}
