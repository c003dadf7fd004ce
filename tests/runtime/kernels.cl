kernel void set(global uint *out, uint value) {
    out[get_global_id(0)] = value;
}

kernel void bump(global uint *data, uint step) {
    data[get_global_id(0)] += step;
}

/* Trouble 1 writes past the end, and 2 fails an assertion. */
kernel void combine(global uint *out, global const uint *a, global const uint *b, uint trouble) {
    size_t i = get_global_id(0);
    assert(trouble != 2);
    out[i] = 3 * a[i] + b[i] + 1;
    if (trouble == 1 && i == 0)
        out[get_global_size(0)] = 0xbad;
}

kernel void hold(global volatile const uint *flag, global uint *out) {
    while (*flag == 0) {
    }
    *out = *flag;
}
