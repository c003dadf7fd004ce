/* A kernel's entries in the cache: their files, their manifests and proof, and a launch that relies
 * on them.
 *
 * The input is a list of edits to a good entry, so that seeds outlive a change of format. Each is
 * four bytes: what to do, a 16-bit place, and a value. With two or three bytes left over, the entry
 * is the one that holds the proof, and otherwise the code's. The result gets a right checksum,
 * unless the first byte is '!': then the edits apply to the whole file. Whatever they do, the
 * launch must run.
 */
#include <string.h>

#include "base/file.h"
#include "fuzz.h"
#include "hollow.h"
#include "runtime/program/key.h"
#include "runtime/program/prover.h"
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

typedef struct good_entry {
    quoin_store_kind kind;
    hollow_entry place;
    quoin_text file, payload;
} good_entry;

static void read_good(const hollow *h, quoin_store_kind kind, const quoin_variant *variant,
                      good_entry *good) {
    good->kind = kind;
    good->place = hollow_entry_at(kind, quoin_kernel_key(h->kernel, variant));
    REQUIRE(!quoin_file_read(scratch_file(good->place.name).text, &good->file));
    REQUIRE(quoin_cache_read(h->device, kind, &good->place.key, &good->payload));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static good_entry code, proof;
    if (!code.file.size) {
        const hollow *h = hollow_restart();
        launch(h, 0);
        const quoin_prover *prover = h->kernel->provers;
        REQUIRE(prover && prover->proof && prover->best);
        read_good(h, QUOIN_STORE_KERNEL, &prover->best->manifest->variant, &code);
        read_good(h, QUOIN_STORE_MANIFEST, &prover->variant, &proof);
    }
    const hollow *h = hollow_restart();
    const good_entry *entry = size % 4 < 2 ? &code : &proof;
    bool whole_file = size && *data == '!';
    const quoin_text *good = whole_file ? &entry->file : &entry->payload;
    quoin_text bytes = {0};
    quoin_text_append(&bytes, good->data, good->size);
    for (size_t at = 0; at + 4 <= size; at += 4)
        edit(&bytes, data + at);
    if (whole_file)
        scratch_write(entry->place.name, bytes.data, bytes.size);
    else
        quoin_cache_write(h->device, entry->kind, &entry->place.key, &bytes);

    uint64_t hits = quoin_device_stats(h->device).cache_hits;
    launch(h, 0);
    launch(h, 1 + size / 4 % 4);
    launch(h, 5 + size % 3);
    bool was_hit = quoin_device_stats(h->device).cache_hits > hits;
    bool is_intact = bytes.size == good->size && !memcmp(bytes.data, good->data, good->size);
    REQUIRE(is_intact ? was_hit : !whole_file || entry == &proof || !was_hit);
    scratch_write(entry->place.name, entry->file.data, entry->file.size);
    quoin_text_release(&bytes);
    return 0;
}
