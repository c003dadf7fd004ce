// Each group sorts its own keys in local memory.
#define GROUP 256

__kernel void bitonic_local(__global uint *out, __global const uint *in) {
    __local uint keys[GROUP];
    uint lid = get_local_id(0);
    keys[lid] = in[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint k = 2; k <= GROUP; k <<= 1) {
        for (uint j = k >> 1; j > 0; j >>= 1) {
            uint partner = lid ^ j;
            if (partner > lid) {
                uint a = keys[lid], b = keys[partner];
                bool ascending = (lid & k) == 0;
                if ((a > b) == ascending) {
                    keys[lid] = b;
                    keys[partner] = a;
                }
            }
            barrier(CLK_LOCAL_MEM_FENCE);
        }
    }
    out[get_global_id(0)] = keys[lid];
}
