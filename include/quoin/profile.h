/* profile.h: device time of a stretch of a stream. Include <quoin/quoin.h>, not this file. */
#ifndef QUOIN_PROFILE_H
#define QUOIN_PROFILE_H

#include <quoin/types.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct quoin_timing {
    /* The latest end less the earliest start. 0 for an empty window, and where the device gives
     * no finite times. */
    uint64_t device_ns;
    uint64_t launches;
    uint64_t reserved[4];
} quoin_timing;

/* Opens a window on the work given to the stream from now on, without waiting. Windows may nest
 * and overlap. Each is consumed by one call to end or abandon. NULL if the host is out of memory.
 */
QUOIN_API quoin_profile *quoin_profile_begin(quoin_stream *stream);

/* Waits for the window's work. If any of it failed or was skipped, gives that failure and a
 * timing of zeros. The timing may be NULL. */
QUOIN_API QUOIN_MUST_USE quoin_error *quoin_profile_end(quoin_profile *profile,
                                                        quoin_timing *timing);

/* Does not wait. */
QUOIN_API void quoin_profile_abandon(quoin_profile *profile);

#ifdef __cplusplus
}
#endif

#endif
