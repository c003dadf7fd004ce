/* testing.h: cmocka, behind the headers that it needs first. */
#ifndef QUOIN_TESTS_TESTING_H
#define QUOIN_TESTS_TESTING_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#define assert_contains(text, part)                            \
    do {                                                       \
        const char *text_ = (text), *part_ = (part);           \
        if (!strstr(text_, part_))                             \
            fail_msg("expected \"%s\" in:\n%s", part_, text_); \
    } while (0)

#endif
