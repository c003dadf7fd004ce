/* control.h: how a test steers the Metal simulator. Any thread may call these.
 *
 * A violation prints "metal-sim: violation: ..." to standard error, appends the line to the file
 * that QUOIN_METAL_SIM_REPORT names, and aborts.
 */
#ifndef QUOIN_TESTS_METAL_SIM_CONTROL_H
#define QUOIN_TESTS_METAL_SIM_CONTROL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(default)

/* Undoes every call below, and returns to the profile that the environment names. */
void quoin_sim_reset(void);

/* "macos13", "macos14", "macos15", "paravirtual" or "paravirtual-simd". No device may be open. */
void quoin_sim_use_profile(const char *name);
/* The system has this many GPUs, up to 2, and may name none of them its default. */
void quoin_sim_use_devices(unsigned count, bool has_default);
/* Makes the system lack a selector. */
void quoin_sim_hide(const char *selector);

/* After `skip` more calls that can give nil, the next one does. With a selector, only its calls
 * count. */
void quoin_sim_inject_nil(const char *selector, unsigned skip);
bool quoin_sim_nil_was_given(void);

/* After `skip` more commits, the next command buffer fails at once, before even its waits, with
 * this MTLCommandBufferError. */
void quoin_sim_inject_fault(int code, unsigned skip);
/* The same, with this description, which must outlive the command buffer. */
void quoin_sim_inject_described_fault(int code, const char *text, unsigned skip);
/* Once this many more command buffers have failed, every queue ignores its work; 0 never. */
void quoin_sim_revoke_after(unsigned failures);
/* Stops a command buffer that has run for this much processor time, or has waited for an event for
 * as long; 0 never does. */
void quoin_sim_set_watchdog(unsigned milliseconds);
/* As MTL_SHADER_VALIDATION=1 does. No device may be open. */
void quoin_sim_validate_shaders(bool validate);
/* Gives lane n of a SIMD-group matrix elements 2n and 2n + 1, row by row, in place of those that
 * Apple's GPUs are reported to give it. No device may be open. */
void quoin_sim_use_other_lanes(bool other);
/* Caps the threads of pipelines made from now on, as a need for many registers does. */
void quoin_sim_limit_threads(unsigned threads);
/* Command buffers end as usual, but their handlers wait. */
void quoin_sim_hold_handlers(bool hold);
/* Returns once every queue is idle or blocked. */
void quoin_sim_wait_until_quiet(void);

/* Objects that the caller has yet to release. */
size_t quoin_sim_owned_objects(void);
/* How many command buffers have failed since the last reset, or quoin_sim_revoke_after. */
unsigned quoin_sim_failures(void);
/* How often a selector was sent since the last reset. */
uint64_t quoin_sim_calls(const char *selector);

#pragma GCC visibility pop

#endif
