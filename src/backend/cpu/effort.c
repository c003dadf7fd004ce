#include "backend/cpu/effort.h"

#include <string.h>

enum { LONG_LINES = 400, HUGE_LINES = 4000 };

/* Each applies to a source whose longest function has at least that many lines. */
static const struct {
    size_t lines;
    const char *flag;
} rows[] = {
    /* Every pointer comes from an integer, so there is nothing to learn about what it points to. */
    {0, "-fno-tree-pta"},
    /* This simulates each loop over a constant mask's lanes. */
    {0, "-fno-aggressive-loop-optimizations"},

    /* -O1, with the cheap parts of -O2 that matter. Without the first, a call on a slow path would
     * keep vectors out of registers on the fast one. The second gives x86 its vzeroupper. */
    {LONG_LINES, "-O1"},
    {LONG_LINES, "-fcaller-saves"},
    {LONG_LINES, "-fexpensive-optimizations"},
    {LONG_LINES, "-fipa-ra"},
    {LONG_LINES, "-freorder-blocks-algorithm=stc"},
    {LONG_LINES, "-falign-loops"},
    {LONG_LINES, "-fno-tree-bit-ccp"},
    {LONG_LINES, "-fno-thread-jumps"},

    /* What would still be quadratic. */
    {HUGE_LINES, "-fira-region=one"},
    {HUGE_LINES, "-fno-tree-dominator-opts"},
    {HUGE_LINES, "--param=sccvn-max-alias-queries-per-access=20"},
    {HUGE_LINES, "--param=dse-max-alias-queries-per-store=20"},
};

/* Emitted C has a closing brace in the first column only where a definition ends. */
static size_t longest_function(const char *source) {
    size_t longest = 0, lines = 0;
    for (const char *at = source; (at = strchr(at, '\n'));) {
        at++;
        lines = *at == '}' ? 0 : lines + (*at == ' ');
        longest = QUOIN_MAX(longest, lines);
    }
    return longest;
}

size_t quoin_cpu_effort_flags(const char *source, quoin_isa isa,
                              const char *flags[QUOIN_CPU_MAX_EFFORT_FLAGS]) {
    _Static_assert(QUOIN_COUNT(rows) < QUOIN_CPU_MAX_EFFORT_FLAGS, "one more flag may follow");
    size_t lines = longest_function(source), count = 0;
    /* Portable code has twice the lines of AVX2's. It also writes some operations lane by lane, and
     * needs the vectoriser to put them together again. */
    if (isa == QUOIN_ISA_PORTABLE) {
        lines /= 2;
        flags[count++] = "-ftree-slp-vectorize";
    }
    for (size_t i = 0; i < QUOIN_COUNT(rows); i++)
        if (lines >= rows[i].lines)
            flags[count++] = rows[i].flag;
    return count;
}
