/* testing.h: cmocka, behind the headers that it needs first. */
#ifndef QUOIN_TESTS_TESTING_H
#define QUOIN_TESTS_TESTING_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

/* The stack that the library must fit in. Sanitizers make frames several times larger. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define SANITIZED 1
#elif defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define SANITIZED 1
#endif
#endif
#ifdef SANITIZED
enum { SMALL_STACK_BYTES = 8 << 20 };
#else
enum { SMALL_STACK_BYTES = 512 << 10 };
#endif

#define assert_contains(text, part)                            \
    do {                                                       \
        const char *text_ = (text), *part_ = (part);           \
        if (!strstr(text_, part_))                             \
            fail_msg("expected \"%s\" in:\n%s", part_, text_); \
    } while (0)

/* A positive number from the environment, such as a seed, or else the default. */
static inline uint64_t number_from_environment(const char *name, uint64_t otherwise) {
    const char *text = getenv(name);
    uint64_t value = text ? strtoull(text, NULL, 0) : 0;
    return value ? value : otherwise;
}

#endif
