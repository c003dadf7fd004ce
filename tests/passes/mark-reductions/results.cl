// Only the first is a reduction.
// proved
// target: cuda
// after only
kernel void k(global int *a) {
    atomic_min(&a[0], 1);
    a[1] = atomic_add(&a[2], 1);
    atomic_xchg(&a[3], 1);
}
