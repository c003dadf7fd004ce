/* settings.c: the systems that the simulator can pose as, and what a test asks of it. */
#include <stdarg.h>

#include "sim.h"

static const sim_profile profiles[] = {
    {"macos15", "Apple M3 Max (simulated)", "applegpu_g15s", 15, 9, SIM_LANGUAGE_3_0 + 2, 1, 1, 1},
    {"macos14", "Apple M2 (simulated)", "applegpu_g14g", 14, 8, SIM_LANGUAGE_3_0 + 1, 1, 1, 1},
    {"macos13", "Apple M1 (simulated)", "applegpu_g13g", 13, 7, SIM_LANGUAGE_3_0, 1, 1, 1},
    /* The least that such a GPU has been seen to report, and no times. */
    {"paravirtual", "Apple Paravirtual device (simulated)", "air64_v26", 15, 5,
     SIM_LANGUAGE_3_0 + 2, 0, 0, 0},
    /* One that reports as little, and can do more. */
    {"paravirtual-simd", "Apple Paravirtual device (simulated)", "air64_v26", 15, 5,
     SIM_LANGUAGE_3_0 + 2, 0, 0, 1},
};

sim_settings sim;
pthread_mutex_t sim_lock = PTHREAD_MUTEX_INITIALIZER;
pthread_cond_t sim_changed = PTHREAD_COND_INITIALIZER;

void sim_violation(const char *format, ...) {
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    fprintf(stderr, "metal-sim: violation: %s\n", message);
    const char *path = getenv("QUOIN_METAL_SIM_REPORT");
    FILE *report = path ? fopen(path, "a") : NULL;
    if (report) {
        fprintf(report, "metal-sim: violation: %s\n", message);
        fclose(report);
    }
    abort();
}

static unsigned number_from(const char *variable, unsigned otherwise) {
    const char *text = getenv(variable);
    return text && *text ? (unsigned)strtoul(text, NULL, 10) : otherwise;
}

__attribute__((constructor)) void quoin_sim_reset(void) {
    const char *profile = getenv("QUOIN_METAL_SIM_PROFILE");
    quoin_sim_use_profile(profile && *profile ? profile : profiles[0].name);
    quoin_sim_use_devices(1, true);
    quoin_sim_set_watchdog(number_from("QUOIN_METAL_SIM_WATCHDOG_MS", 0));
    quoin_sim_validate_shaders(number_from("MTL_SHADER_VALIDATION", 0) != 0);
    quoin_sim_use_other_lanes(number_from("QUOIN_METAL_SIM_OTHER_LANES", 0) != 0);
    quoin_sim_limit_threads(SIM_MAX_THREADS);
    quoin_sim_hold_handlers(false);
    sim.handler_delay_us = number_from("QUOIN_METAL_SIM_DELAY_US", 20);
    sim.hidden = NULL;
    sim.nil_countdown = -1;
    quoin_sim_revoke_after(number_from("QUOIN_METAL_SIM_REVOKE_AFTER", 0));
    pthread_mutex_lock(&sim_lock);
    sim.fault_countdown = 0;
    pthread_mutex_unlock(&sim_lock);
    sim_forget_calls();
}

void quoin_sim_use_profile(const char *name) {
    for (size_t i = 0; i < QUOIN_COUNT(profiles); i++) {
        if (strcmp(profiles[i].name, name) == 0) {
            sim.profile = &profiles[i];
            return;
        }
    }
    sim_violation("no profile '%s': use macos13, macos14, macos15, paravirtual or paravirtual-simd",
                  name);
}

void quoin_sim_use_devices(unsigned count, bool has_default) {
    sim.device_count = count;
    sim.has_default = has_default;
}

void quoin_sim_hide(const char *selector) {
    sim.hidden = sel_registerName(selector);
}

void quoin_sim_inject_nil(const char *selector, unsigned skip) {
    sim.nil_selector = selector ? sel_registerName(selector) : NULL;
    sim.nil_countdown = (long)skip + 1;
}

bool quoin_sim_nil_was_given(void) {
    return sim.nil_countdown == 0;
}

void quoin_sim_inject_fault(int code, unsigned skip) {
    quoin_sim_inject_described_fault(code, NULL, skip);
}

void quoin_sim_inject_described_fault(int code, const char *text, unsigned skip) {
    pthread_mutex_lock(&sim_lock);
    sim.fault_text = text;
    sim.fault_code = code;
    sim.fault_countdown = (long)skip + 1;
    pthread_mutex_unlock(&sim_lock);
}

void quoin_sim_revoke_after(unsigned failures) {
    pthread_mutex_lock(&sim_lock);
    sim.revoke_after = failures;
    sim.process_faults = 0;
    pthread_mutex_unlock(&sim_lock);
}

unsigned quoin_sim_failures(void) {
    pthread_mutex_lock(&sim_lock);
    unsigned failures = sim.process_faults;
    pthread_mutex_unlock(&sim_lock);
    return failures;
}

void quoin_sim_set_watchdog(unsigned milliseconds) {
    sim.watchdog_ms = milliseconds;
}

void quoin_sim_validate_shaders(bool validate) {
    sim.validates_shaders = validate;
}

void quoin_sim_use_other_lanes(bool other) {
    sim.has_other_lanes = other;
}

void quoin_sim_limit_threads(unsigned threads) {
    sim.thread_limit = threads;
}

void quoin_sim_hold_handlers(bool hold) {
    pthread_mutex_lock(&sim_lock);
    sim.handlers_held = hold;
    pthread_cond_broadcast(&sim_changed);
    pthread_mutex_unlock(&sim_lock);
}
