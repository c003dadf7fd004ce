/* TEST_SEED and TEST_STEPS give another run, or a longer one. */
#include "model.h"

/* Little more than the model's buffers hold, so that freed memory is reused at once. */
enum { MAX_WORDS = 256, TIGHT_BUDGET = 20 << 10 };

static void expect_agreement(fixture *t, const model_desc *desc) {
    model_result result = model_run(t, desc);
    assert_string_equal(result.mismatch, "");
    print_message("%llu steps: %llu good reads, %llu failed reads, %llu faults, %llu waits\n",
                  (unsigned long long)desc->steps, (unsigned long long)result.good_reads,
                  (unsigned long long)result.failed_reads, (unsigned long long)result.faults,
                  (unsigned long long)rig_count().waits);
    assert_true(result.good_reads > desc->steps / 50 && result.failed_reads > desc->steps / 500);
}

static void every_read_agrees_with_a_model_that_runs_one_call_at_a_time(void **state) {
    expect_agreement(*state, &(model_desc){.seed = test_setting("TEST_SEED", 1),
                                           .steps = test_setting("TEST_STEPS", 100000),
                                           .max_words = MAX_WORDS});
}

static void reads_agree_under_a_budget_that_forces_relocation(void **state) {
    fixture *t = *state;
    const size_t budget = 2 << 20;
    given_device(t, &(quoin_device_desc){.memory_budget = budget});
    expect_agreement(t, &(model_desc){.seed = test_setting("TEST_SEED", 2),
                                      .steps = test_setting("TEST_STEPS", 20000),
                                      .max_words = budget / 4 / 18,
                                      .compacts = true});
    quoin_memory_usage usage = quoin_memory_report(t->device);
    print_message("%zu KiB relocated\n", usage.relocated_bytes >> 10);
    assert_true(usage.peak_reserved_bytes <= budget);
    assert_true(usage.relocated_bytes > 4 * budget);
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
        rig_test(the_model_notices_any_missing_kind_of_wait),
    };
    return RUN_ON_EVERY_RIG(argc, argv, tests);
}
