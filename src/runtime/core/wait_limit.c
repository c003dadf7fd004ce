#include "runtime/core/wait_limit.h"

#include "base/os.h"

#define SECOND_NS UINT64_C(1000000000)

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

/* seconds = digits ["." [digits]] | "." digits
 *
 * strtod would read the point by the process's locale. Rounds up, so that only zero gives 0. A
 * figure too large to count gives QUOIN_NEVER. */
static bool parse_seconds(const char *text, uint64_t *ns) {
    const uint64_t max_seconds = QUOIN_NEVER / SECOND_NS - 1;
    uint64_t seconds = 0, fraction_ns = 0;
    bool has_digits = false, has_remainder = false;
    for (; is_digit(*text); text++, has_digits = true)
        seconds = QUOIN_MIN(seconds * 10 + (uint64_t)(*text - '0'), max_seconds);
    text += *text == '.';
    for (uint64_t unit_ns = SECOND_NS; is_digit(*text); text++, has_digits = true) {
        unit_ns /= 10;
        fraction_ns += unit_ns * (uint64_t)(*text - '0');
        has_remainder |= !unit_ns && *text != '0';
    }
    *ns = seconds == max_seconds ? QUOIN_NEVER : seconds * SECOND_NS + fraction_ns + has_remainder;
    return has_digits && !*text;
}

quoin_error *quoin_wait_limit_resolve(uint64_t asked_ns, uint64_t *limit_ns) {
    const char *setting = asked_ns ? NULL : quoin_getenv("QUOIN_WAIT_LIMIT");
    if (setting && *setting && !parse_seconds(setting, &asked_ns))
        return quoin_error_create(QUOIN_INVALID_ARGUMENT,
                                  "QUOIN_WAIT_LIMIT is '%s'; it must be a number of seconds, such "
                                  "as 60 or 0.5, or 0 for no limit",
                                  setting);
    *limit_ns = asked_ns ? asked_ns : QUOIN_NEVER;
    return NULL;
}
