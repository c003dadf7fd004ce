/* Several translation units, and headers in memory.
 *
 * In the input, a line "@u OPTIONS" begins a unit, and "@h NAME" a header that every unit gets.
 * With a digit for the h, the header stands for the file with that number.
 */
#include <ctype.h>
#include <string.h>

#include "fuzz.h"
#include "programs.h"

enum { MAX_PIECES = 16 };

typedef struct program {
    quoin_unit_desc units[MAX_PIECES];
    quoin_unit_header headers[MAX_PIECES];
    size_t unit_count, header_count;
} program;

/* Ends the text at the first such character, and gives what follows. */
static char *cut(char *text, const char *at) {
    text += strcspn(text, at);
    if (*text)
        *text++ = 0;
    return text;
}

static void split(char *text, program *p) {
    for (char *rest = cut(text, "@"); *rest;) {
        char *line = rest;
        rest = cut(line, "@");
        const char *source = cut(line, "\n"), *words = cut(line, " ");
        if (*line == 'u' && p->unit_count < MAX_PIECES)
            p->units[p->unit_count++] = (quoin_unit_desc){source, .options = words};
        else if (p->header_count < MAX_PIECES)
            p->headers[p->header_count++] = (quoin_unit_header){
                words, source, .file = isdigit((unsigned char)*line) ? *line - '0' : 0};
    }
    for (size_t i = 0; i < p->unit_count; i++) {
        p->units[i].headers = p->headers;
        p->units[i].header_count = p->header_count;
    }
}

/* A unit of a good program is a good part, and is the same with only the headers that it lists. */
static void check_part(quoin_unit_desc desc) {
    quoin_unit *first, *second;
    quoin_unit_header used[MAX_PIECES];
    desc.is_part = true;
    REQUIRE(!quoin_unit_create(&desc, &first));
    desc.headers = used;
    for (desc.header_count = 0; quoin_unit_header_at(first, desc.header_count); desc.header_count++)
        used[desc.header_count] = *quoin_unit_header_at(first, desc.header_count);
    REQUIRE(!quoin_unit_create(&desc, &second));
    size_t size, second_size;
    const void *identity = quoin_unit_identity(first, &size);
    const void *second_identity = quoin_unit_identity(second, &second_size);
    REQUIRE(size == second_size && !memcmp(identity, second_identity, size));
    quoin_unit_destroy(second);
    quoin_unit_destroy(first);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    quoin_text text = {0};
    program p = {0};
    quoin_text_append(&text, data, size);
    if (size)
        split(text.data, &p);
    quoin_unit *linked = p.unit_count ? try_program(p.units, p.unit_count, size) : NULL;
    if (linked)
        check_part(p.units[size % p.unit_count]);
    quoin_unit_destroy(linked);
    quoin_text_release(&text);
    return 0;
}
