// Nothing follows the loop, so a return from inside it need only leave the loop.
kernel void k(global int *out) {
    for (;;)
        if (atomic_dec(out) == 0)
            return;
}
