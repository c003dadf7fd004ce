#include "base/modes.h"

#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

/* Null if the host is out of memory, and uselocale then changes nothing. */
static locale_t c_locale(void) {
    static _Atomic(locale_t) shared;
    locale_t known = atomic_load(&shared);
    if (known)
        return known;
    locale_t made = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!made || atomic_compare_exchange_strong(&shared, &known, made))
        return made;
    freelocale(made);
    return known;
}

quoin_modes quoin_modes_reset(void) {
    quoin_modes modes = {.locale = uselocale(c_locale())};
    fegetenv(&modes.floats);
    fesetenv(FE_DFL_ENV);
    return modes;
}

void quoin_modes_restore(const quoin_modes *modes) {
    fesetenv(&modes->floats);
    uselocale(modes->locale);
}

static bool converts_a_float(const char *format) {
    for (const char *at = format; (at = strchr(at, '%')); at += *at != '\0') {
        at++;
        while (*at && (*at < 'A' || *at == 'l' || *at == 'L') && *at != '%')
            at++;
        char letter = (char)(*at | 0x20);
        if (letter == 'a' || (letter >= 'e' && letter <= 'g'))
            return true;
    }
    return false;
}

int quoin_vformat(char *out, size_t capacity, const char *format, va_list arguments) {
    if (!converts_a_float(format))
        return vsnprintf(out, capacity, format, arguments);
    quoin_modes modes = quoin_modes_reset();
    int length = vsnprintf(out, capacity, format, arguments);
    quoin_modes_restore(&modes);
    return length;
}

const char *quoin_errno_text(int number) {
    locale_t previous = uselocale(c_locale());
    const char *text = strerror(number);
    uselocale(previous);
    return text;
}
