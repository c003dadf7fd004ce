// A small function gets no copy, and so will be inlined.
// after only
int twice(int x) { return x + x; }
kernel void k(global int *out, int x) { *out = twice(twice(twice(x))); }
