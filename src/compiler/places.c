#include "compiler/places.h"

#include <string.h>

#include "compiler/context.h"

typedef struct locator {
    quoin_arena *arena;
    const quoin_places *places;
    const quoin_source *source; /* the last that was named */
    const char *file;           /* the copy of its name */
    quoin_location known;       /* the last whose column was found */
    uint32_t known_column;
    bool failed;
} locator;

static quoin_location location_of(const locator *l, uint32_t place) {
    return place && place <= l->places->count ? l->places->locations[place - 1]
                                              : (quoin_location){0};
}

static const char *file_of(locator *l, quoin_location location) {
    if (!location.source)
        return "";
    if (location.source != l->source) {
        l->source = location.source;
        l->file = quoin_arena_string(l->arena, location.source->name);
        l->failed |= !l->file;
    }
    return l->file;
}

static bool share_a_line(quoin_location a, quoin_location b) {
    if (!a.source || a.source != b.source || a.line != b.line)
        return false;
    size_t start = QUOIN_MIN(a.offset, b.offset), size = QUOIN_MAX(a.offset, b.offset) - start;
    return !memchr(a.source->text + start, '\n', size) &&
           !memchr(a.source->text + start, '\r', size);
}

/* Finding a column means reading back to the start of the line. To keep that from being quadratic,
 * count from the previous site if it is on the same line. */
static uint32_t column_of(locator *l, quoin_location location) {
    l->known_column = share_a_line(l->known, location)
                          ? l->known_column + location.offset - l->known.offset
                          : quoin_location_column(location);
    l->known = location;
    return l->known_column;
}

static void locate_variable(locator *l, quoin_abi_variable *variable) {
    quoin_location location = location_of(l, variable->place);
    variable->file = file_of(l, location);
    variable->line = location.line;
}

bool quoin_manifest_locate(quoin_manifest *manifest, const quoin_places *places) {
    locator l = {.arena = &manifest->arena, .places = places};
    locate_variable(&l, &manifest->largest_local);
    locate_variable(&l, &manifest->largest_private);
    if (!manifest->site_count)
        return !l.failed;
    quoin_abi_site *sites =
        quoin_arena_copy(l.arena, manifest->sites, manifest->site_count * sizeof *sites);
    if (!sites)
        return false;
    manifest->sites = sites;
    for (quoin_abi_site *site = sites; site < sites + manifest->site_count; site++) {
        quoin_location location = location_of(&l, site->place);
        site->file = file_of(&l, location);
        site->line = location.line;
        site->column = column_of(&l, location);
    }
    return !l.failed;
}
