/* nvrtc.h: CUDA C++ to a cubin, through NVIDIA's run-time compiler. Needs no GPU and no driver.
 *
 * Invariant: the first quoin_nvrtc_load that succeeds picks the library for the whole process.
 *
 * Threading: any thread.
 */
#ifndef QUOIN_BACKEND_CUDA_NVRTC_H
#define QUOIN_BACKEND_CUDA_NVRTC_H

#include "backend/backend.h"

/* Finds the newest NVRTC whose cubins a driver of this version loads (13.0 is 13000), or gives
 * QUOIN_NO_DEVICE and the reason. */
QUOIN_MUST_USE quoin_error *quoin_nvrtc_load(int driver_version);

/* These need a load that succeeded. */
int quoin_nvrtc_version(void);
const char *quoin_nvrtc_toolchain(void);
QUOIN_MUST_USE quoin_error *quoin_nvrtc_compile(const quoin_target *target,
                                                const quoin_pipeline_desc *desc, const char *source,
                                                quoin_text *binary);

/* The target for a compute capability: 9.0 is 90. */
quoin_target quoin_cuda_target(uint32_t capability);

#endif
