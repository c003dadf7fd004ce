/* No right value is this one, and a launch that fails leaves it behind. */
#define POISON 0xdeadbeefu

kernel void poison(global uint *out, uint asserts) {
    size_t i = get_global_id(0);
    out[i] = POISON;
    if (i + 1 < get_global_size(0))
        return;
    assert(!asserts);
    out[i + 1] = POISON;
}

/* Has no loop, so a GPU may run it on failed bytes. */
kernel void relay(global uint *out, global const uint *in) {
    out[get_global_id(0)] = in[get_global_id(0)];
}

/* Copies too, but never ends on failed bytes. */
kernel void walk(global uint *out, global volatile const uint *in) {
    size_t i = get_global_id(0);
    while (in[i] == POISON) {
    }
    out[i] = in[i];
}

kernel void endless(global volatile uint *data) {
    for (;;)
        data[get_global_id(0)] = POISON;
}

/* Three group counts: one group, or from failed bytes, billions. */
kernel void count_groups(global uint *out, global const uint *in) {
    out[get_global_id(0)] = in[0] == POISON && get_global_id(0) < 2 ? 60000 : 1;
}

/* Unchecked, this crashes on failed bytes. */
kernel void gather(global uint *out, global const uint *in) {
    size_t i = get_global_id(0);
    out[i] = in[(ulong)in[i] << 10];
}
