// put keeps only the parameters that it uses, and gains one for the id. It is lent both arrays.
// after only
#define FOUR(x) x x x x
void put(uint *p, uint unused, bool is_large) {
    uint x = get_global_id(0);
    if (is_large) { FOUR(FOUR(FOUR(x = (x ^ x >> 7) * x + (x >> 3);))) }
    p[x] = x;
}
kernel void k(global uint *out, uint n) {
    uint a[2], b[8], never = 0;
    if (never) { FOUR(FOUR(put(a, n, true);)) }
    put(a, n, false);
    put(b + 4, n, false);
    *out = a[0] + b[4];
}
