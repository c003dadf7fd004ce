// One step of a bitonic sort in global memory.
__kernel void bitonic_step(__global uint *keys, uint j, uint k) {
    uint i = get_global_id(0), partner = i ^ j;
    if (partner > i) {
        uint a = keys[i], b = keys[partner];
        bool ascending = (i & k) == 0;
        keys[i] = ascending ? min(a, b) : max(a, b);
        keys[partner] = ascending ? max(a, b) : min(a, b);
    }
}
