// An access through a pointer with two possible roots becomes a branch with one access for each.
kernel void k(global int *a, global int *b, int n) { *(n ? a : b) = 1; }
