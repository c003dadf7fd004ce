/* Makes a kernel of a list of expressions in a and b. Each gets a row of the output. */

#define STORE_WHOLE(...) out[row++ * n + i] = (ulong)(__VA_ARGS__);
#define STORE_FIRST(expression, expected) STORE_WHOLE(expression)

#define CASES_KERNEL(name, CASES, STORE)                                          \
    kernel void name(global ulong *out, global ulong *left, global ulong *right) { \
        size_t i = get_global_id(0), n = get_global_size(0), row = 0;             \
        ulong a = left[i], b = right[i];                                          \
        CASES(STORE)                                                              \
    }
