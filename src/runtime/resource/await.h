/* await.h: a call's waits for one storage. Each fails with QUOIN_TIMED_OUT at the time limit. */
#ifndef QUOIN_RUNTIME_RESOURCE_AWAIT_H
#define QUOIN_RUNTIME_RESOURCE_AWAIT_H

#include "runtime/resource/storage.h"

/* Takes the host lock, after the calls that came here earlier, so that no series of later ones can
 * hold it off. After an error it is not held. */
QUOIN_WAITS QUOIN_MUST_USE quoin_error *
quoin_storage_lock_wait(quoin_storage *storage, quoin_host_access how, quoin_time_limit limit);

/* The same for `to`, to write it, and `from`, to read it. They may be the same. */
QUOIN_WAITS QUOIN_MUST_USE quoin_error *
quoin_storage_lock_pair_wait(quoin_storage *to, quoin_storage *from, quoin_time_limit limit);

/* Retires the uses that pass the filter and are pending now. The caller holds the host lock. */
QUOIN_WAITS QUOIN_MUST_USE quoin_error *
quoin_storage_uses_wait(quoin_storage *storage, quoin_use_filter filter, quoin_time_limit limit);

#endif
