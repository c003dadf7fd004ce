/* interop.h: imported memory.
 *
 * Invariant: an import's callback runs exactly once, after all work on the memory has retired.
 */
#ifndef QUOIN_RUNTIME_INTEROP_H
#define QUOIN_RUNTIME_INTEROP_H

#include "runtime/resource/storage.h"

/* Locked. The storage is about to be freed: has the service thread hand its memory back. */
void quoin_import_end(quoin_storage *storage);

#endif
