/* in_place.h: copies between the host and storage that the host can reach, with no command. */
#ifndef QUOIN_RUNTIME_TRANSFER_IN_PLACE_H
#define QUOIN_RUNTIME_TRANSFER_IN_PLACE_H

#include "runtime/resource/runs.h"

/* The caller holds the host lock, and has waited for the uses that conflict. */
QUOIN_WAITS void quoin_write_in_place_wait(const quoin_runs *runs, const void *source);
QUOIN_WAITS void quoin_read_in_place_wait(const quoin_runs *runs, void *destination);

#endif
