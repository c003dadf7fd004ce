/* quoin cache */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "cli.h"

static int cache(const call *c) {
    const char *action = c->word_count ? c->words[0] : "info";
    bool clear = strcmp(action, "clear") == 0;
    if (!clear && strcmp(action, "info") != 0)
        return wrong_call("cache takes info or clear, not '%s'", action);

    quoin_cache_info info;
    int status = clear ? report(quoin_cache_clear(NULL)) : EXIT_OK;
    if (status || (status = report(quoin_cache_describe(NULL, &info))))
        return status;
    printf("folder     %s\n", *info.folder ? info.folder : "none: the cache is off");
    printf("kernels    %" PRIu64 "\n", info.kernels);
    printf("tunings    %" PRIu64 "\n", info.tunings);
    printf("size       %s of at most %s\n", format_bytes(info.bytes).text,
           format_bytes(info.limit_bytes).text);
    return EXIT_OK;
}

const command cache_command = {
    .name = "cache",
    .summary = "show or clear the cache of compiled kernels",
    .usage = "cache [info|clear]",
    .help = "The cache lies in QUOIN_CACHE_DIR, or else in the platform's cache folder.\n\n"
            "  info               show where it is and what it holds (the default)\n"
            "  clear              first remove its entries, and no other file\n",
    .most_words = 1,
    .run = cache,
};
