/* profile.h: timing work on the device. Include <quoin/quoin.h>, not this file. */
#ifndef QUOIN_PROFILE_H
#define QUOIN_PROFILE_H

#include <quoin/types.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct quoin_timing {
    /* From the start of the first batch to the end of the last. 0 if there was no work, or if the
     * device gives no valid times. */
    uint64_t device_ns;
    uint64_t launches;
    uint64_t reserved[4];
} quoin_timing;

/* Starts timing the work given to the stream from now on, without waiting. Profiles may nest and
 * overlap. One call to end or abandon frees each. NULL if the host is out of memory. */
QUOIN_API quoin_profile *quoin_profile_begin(quoin_stream *stream);

/* Waits for the profiled work. If any of it failed or was skipped, gives that failure and a
 * timing of zeros, as it does if the wait times out. The timing may be NULL. */
QUOIN_API QUOIN_MUST_USE quoin_error *quoin_profile_end(quoin_profile *profile,
                                                        quoin_timing *timing);

/* Frees the profile, without waiting. */
QUOIN_API void quoin_profile_abandon(quoin_profile *profile);

#ifdef __cplusplus
}
#endif

#endif
