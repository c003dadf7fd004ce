#include "runtime/program/reason.h"

#include <string.h>

static const struct {
    uint32_t flag;
    const char *if_set, *if_clear;
} flags[] = {
    {QUOIN_VARIANT_LARGE, "this launch needs 64-bit indices",
     "this launch needs no 64-bit indices"},
    {QUOIN_VARIANT_ORIGIN, "this launch has an origin", "this launch has no origin"},
    {QUOIN_VARIANT_INDIRECT, "this launch is indirect", "this launch is not indirect"},
    {QUOIN_VARIANT_ALIASED, "a written buffer overlaps another argument",
     "no written buffer overlaps another argument"},
    {QUOIN_VARIANT_UNMAPPED, "a tensor's address or strides do not suit a tensor map",
     "every tensor suits a tensor map"},
};

static bool sizes_differ(const quoin_variant *a, const quoin_variant *b) {
    return memcmp(a->group_size, b->group_size, sizeof a->group_size) != 0;
}

static bool formats_differ(const quoin_variant *a, const quoin_variant *b) {
    return memcmp(a->formats, b->formats, sizeof a->formats) != 0;
}

/* The bits that `flags` lacks say, on Metal, which arguments overlap. */
static bool overlaps_differ(const quoin_variant *a, const quoin_variant *b) {
    uint32_t others = a->flags ^ b->flags;
    for (size_t i = 0; i < QUOIN_COUNT(flags); i++)
        others &= ~flags[i].flag;
    return others && a->flags & b->flags & QUOIN_VARIANT_ALIASED;
}

uint32_t quoin_variant_distance(const quoin_variant *a, const quoin_variant *b) {
    uint32_t distance = sizes_differ(a, b) + overlaps_differ(a, b) + formats_differ(a, b);
    for (size_t i = 0; i < QUOIN_COUNT(flags); i++)
        distance += (a->flags ^ b->flags) & flags[i].flag ? 1 : 0;
    return distance;
}

static void add_size(quoin_text *text, const quoin_variant *variant) {
    const uint32_t *size = variant->group_size;
    quoin_text_format(text, "%u x %u x %u", size[0], size[1], size[2]);
}

static const char *describe_proof(uint32_t proved, uint32_t request) {
    if (request & QUOIN_REQUEST_OTHER_ARGUMENTS)
        return proved ? "a dry run also serves arguments that can be proved in bounds"
                      : "a dry run also serves arguments that cannot be proved in bounds";
    return proved == QUOIN_ALL_CLAIMS ? "these arguments could be proved in bounds"
           : proved                   ? "some of these arguments could not be proved in bounds"
                                      : "these arguments could not be proved in bounds";
}

void quoin_variant_explain(const quoin_variant *wanted, const quoin_variant *nearest,
                           uint32_t request, quoin_text *text) {
    if (!nearest) {
        quoin_text_add(text, "the cache does not have it");
        return;
    }
    const char *separator = "";
    if (sizes_differ(wanted, nearest)) {
        quoin_text_add(text, request & QUOIN_REQUEST_SIZE_CHOSEN
                                 ? "Quoin chose the group size "
                                 : "this launch states the group size ");
        add_size(text, wanted);
        quoin_text_add(text, ", not ");
        add_size(text, nearest);
        separator = "; ";
    }
    const char *clauses[QUOIN_COUNT(flags) + 3];
    size_t count = 0;
    for (size_t i = 0; i < QUOIN_COUNT(flags); i++)
        if ((wanted->flags ^ nearest->flags) & flags[i].flag)
            clauses[count++] = wanted->flags & flags[i].flag ? flags[i].if_set : flags[i].if_clear;
    if (overlaps_differ(wanted, nearest))
        clauses[count++] = "its arguments overlap in another way";
    if (formats_differ(wanted, nearest))
        clauses[count++] = "it has other image formats or samplers";
    /* Claims are numbered for one group size and one set of flags, and compare only within those.
     */
    if (!count && !*separator)
        clauses[count++] = describe_proof(wanted->proved, request);
    for (size_t i = 0; i < count; i++, separator = "; ")
        quoin_text_format(text, "%s%s", separator, clauses[i]);
}
