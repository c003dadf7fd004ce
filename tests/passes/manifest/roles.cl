// Each root that is accessed gets its role and a new index. The others are dropped.
kernel void k(global int *unused, global int *out, global int *in, global int *count) {
    *out = *in;
    atomic_inc(count);
}
