/* A tuning's entry in the cache. The input is its payload, which gets a right checksum. Whatever it
 * says, a candidate that can run must be launched. */
#include "fuzz.h"
#include "hollow.h"

static void tune(const hollow *h) {
    const quoin_launch_desc refused = {QUOIN_ITEMS(8), .group_size = {8}};
    const quoin_candidate candidates[] = {{.kernel = h->kernel, .launch = &h->launch},
                                          {.kernel = h->kernel, .launch = &refused},
                                          {.kernel = h->kernel, .launch = &h->launch}};
    size_t chosen = SIZE_MAX;
    REQUIRE(quoin_tune(h->stream, &(quoin_tune_desc){.key = "key",
                                                     .candidates = candidates,
                                                     .candidate_count = QUOIN_COUNT(candidates),
                                                     .chosen = &chosen}) == QUOIN_OK);
    REQUIRE(chosen == 0 || chosen == 2);
    REQUIRE(!quoin_stream_sync(h->stream));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static quoin_digest key;
    static bool has_key;
    if (!has_key) {
        tune(hollow_restart());
        key = hollow_find_tuning();
        has_key = true;
    }
    const hollow *h = hollow_restart();
    quoin_text payload = {0};
    quoin_text_append(&payload, data, size);
    quoin_cache_write(h->device, QUOIN_STORE_TUNING, &key, &payload);
    quoin_text_release(&payload);
    tune(h);
    return 0;
}
