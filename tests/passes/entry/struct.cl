// A struct is copied into private memory, and passed by pointer.
typedef struct { int a, b; } pair;
kernel void k(pair p) {}
