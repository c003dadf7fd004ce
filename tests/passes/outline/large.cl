// mix is large, pure and called often, so it gets an optimized copy for the calls to go to.
// after only
#define FOUR(f, x) f(f(f(f(x))))
#define SIXTEEN(f, x) FOUR(f, FOUR(f, FOUR(f, FOUR(f, x))))
uint next(uint x) { return x * 3 + 1; }
uint mix(uint x) { return SIXTEEN(next, x); }
kernel void k(global uint *out, uint x) { *out = SIXTEEN(mix, x); }
