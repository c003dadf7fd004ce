/* assert.h: checks of Quoin's own invariants. Bad input gets an error, never an assertion.
 *
 * QUOIN_ASSERTIONS is 1 in the library that the tests link and in sanitizer builds. A release has
 * 0: the conditions are type-checked but not evaluated, so they must have no side effects.
 */
#ifndef QUOIN_BASE_ASSERT_H
#define QUOIN_BASE_ASSERT_H

#ifndef QUOIN_ASSERTIONS
#define QUOIN_ASSERTIONS 0
#endif

#if QUOIN_ASSERTIONS
/* Prints the condition and its place, and aborts. */
_Noreturn void quoin_assertion_failed(const char *condition, const char *file, int line);

#define QUOIN_ASSERT(condition) \
    ((condition) ? (void)0 : quoin_assertion_failed(#condition, __FILE__, __LINE__))
#else
#define QUOIN_ASSERT(condition) ((void)(0 && (condition)))
#endif

#endif
