kernel void empty(global int *unused, int n) {}
