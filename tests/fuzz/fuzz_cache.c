/* A kernel's entry in the cache: its file, its manifest, and a launch that relies on them.
 *
 * The input is a list of edits to a good entry, so that seeds outlive a change of format. Each is
 * four bytes: what to do, a 16-bit place, and a value. The result gets a right checksum, unless the
 * first byte is '!': then the edits apply to the whole file. Whatever they do, the launch must run.
 */
#include <string.h>

#include "base/file.h"
#include "fuzz.h"
#include "hollow.h"
#include "scratch.h"

static void edit(quoin_text *text, const uint8_t *step) {
    if (!text->size)
        return;
    size_t at = (size_t)(step[1] | step[2] << 8) % text->size;
    if (step[0] == 'C') {
        text->size = at;
    } else if (step[0] % 8 == 0) {
        memmove(text->data + at, text->data + at + 1, --text->size - at);
    } else {
        if (step[0] % 8 == 1) {
            quoin_text_add(text, "+");
            memmove(text->data + at + 1, text->data + at, text->size - 1 - at);
        }
        text->data[at] = (char)step[3];
    }
}

static void launch(const hollow *h, uint32_t site) {
    hollow_set_fault(site);
    quoin_launch(h->stream, h->kernel, &h->launch);
    quoin_error *error = quoin_stream_sync(h->stream);
    quoin_code code = quoin_error_code(error);
    REQUIRE(!error || (site && (code == QUOIN_OUT_OF_BOUNDS || code == QUOIN_ASSERTION_FAILED ||
                                code == QUOIN_DEVICE_FAULT)));
    quoin_error_release(error);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static hollow_entry entry;
    static quoin_text good_file, good_payload;
    if (!*entry.name) {
        const hollow *h = hollow_restart();
        launch(h, 0);
        entry = hollow_find_entry(QUOIN_STORE_KERNEL);
        REQUIRE(!quoin_file_read(scratch_file(entry.name).text, &good_file));
        REQUIRE(quoin_cache_read(h->device, QUOIN_STORE_KERNEL, &entry.key, &good_payload));
    }
    const hollow *h = hollow_restart();
    bool whole_file = size && *data == '!';
    const quoin_text *good = whole_file ? &good_file : &good_payload;
    quoin_text bytes = {0};
    quoin_text_append(&bytes, good->data, good->size);
    for (size_t at = 0; at + 4 <= size; at += 4)
        edit(&bytes, data + at);
    if (whole_file)
        scratch_write(entry.name, bytes.data, bytes.size);
    else
        quoin_cache_write(h->device, QUOIN_STORE_KERNEL, &entry.key, &bytes);

    uint64_t hits = quoin_device_stats(h->device).cache_hits;
    launch(h, 0);
    launch(h, 1 + size % 4);
    launch(h, 5 + size % 3);
    bool was_hit = quoin_device_stats(h->device).cache_hits > hits;
    bool is_intact = bytes.size == good->size && !memcmp(bytes.data, good->data, good->size);
    REQUIRE(is_intact ? was_hit : !whole_file || !was_hit);
    quoin_text_release(&bytes);
    return 0;
}
