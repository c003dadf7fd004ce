// Looks keys up in a table with linear probing. A key of 0 marks an empty slot.
uint scramble(uint key) {
    key *= 0x9e3779b1u;
    return key ^ (key >> 15);
}

__kernel void hash_probe(__global uint *found, __global const uint *queries,
                         __global const uint *keys, __global const uint *values, uint count,
                         uint capacity) {
    size_t i = get_global_id(0);
    if (i >= count)
        return;
    uint key = queries[i], slot = scramble(key) & (capacity - 1);
    while (keys[slot] != key && keys[slot] != 0)
        slot = (slot + 1) & (capacity - 1);
    found[i] = keys[slot] == key ? values[slot] : 0xffffffffu;
}
