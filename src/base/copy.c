#include "base/copy.h"

#include <string.h>

#ifdef __SSE2__
#include <emmintrin.h>

enum { LINE_BYTES = 64, MIN_BYTES = 4096 };

void quoin_copy_nontemporal(void *to, const void *from, size_t size) {
    char *target = to;
    const char *source = from;
    size_t at = size < MIN_BYTES ? size : -(uintptr_t)to % LINE_BYTES;
    memcpy(target, source, at);
    if (at == size)
        return;
    for (; size - at >= LINE_BYTES; at += LINE_BYTES)
        for (size_t i = at; i < at + LINE_BYTES; i += sizeof(__m128i))
            _mm_stream_si128((void *)(target + i), _mm_loadu_si128((const void *)(source + i)));
    _mm_sfence();
    memcpy(target + at, source + at, size - at);
}
#else
void quoin_copy_nontemporal(void *to, const void *from, size_t size) {
    memcpy(to, from, size);
}
#endif
