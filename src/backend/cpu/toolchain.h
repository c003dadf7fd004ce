/* toolchain.h: emitted C to a shared object through the system's compiler, and loading that.
 *
 * Only a failure that would repeat is QUOIN_COMPILE_FAILED. A shortage is QUOIN_OUT_OF_MEMORY or
 * QUOIN_IO_FAILED, and a compiler that is missing or crashes is QUOIN_NO_DEVICE. A system that lets
 * no kernel be loaded gives QUOIN_UNSUPPORTED.
 *
 * Threading: a toolchain is immutable. Any thread may compile and load.
 */
#ifndef QUOIN_BACKEND_CPU_TOOLCHAIN_H
#define QUOIN_BACKEND_CPU_TOOLCHAIN_H

#include "backend/backend.h"

typedef struct quoin_cpu_toolchain quoin_cpu_toolchain;

/* Fills in the info's toolchain and compiler. The name may be NULL. A missing compiler becomes an
 * error only when a kernel must be compiled. */
QUOIN_MUST_USE quoin_error *quoin_cpu_toolchain_create(const char *name, quoin_backend_info *info,
                                                       quoin_cpu_toolchain **toolchain);

/* Accepts NULL. */
void quoin_cpu_toolchain_destroy(quoin_cpu_toolchain *toolchain);

/* The back end's operations. */
quoin_error *quoin_cpu_compile(void *native, const quoin_pipeline_desc *desc, const char *source,
                               quoin_text *binary);
quoin_error *quoin_cpu_load(void *native, const quoin_pipeline_desc *desc, const void *binary,
                            size_t size, quoin_pipeline *pipeline);
void quoin_cpu_unload(void *native, quoin_pipeline *pipeline);

/* The compiler's path now, and the "PATH=..." variable to run it with, appended to the text. */
QUOIN_MUST_USE quoin_error *quoin_cpu_toolchain_find(const quoin_cpu_toolchain *toolchain,
                                                     quoin_text *compiler, quoin_text *variable);

#endif
