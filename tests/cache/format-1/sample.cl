__attribute__((reqd_work_group_size(64, 1, 1)))
kernel void sample(global float4 *out, global const float4 *in, uint n) {
    local float4 cells[64];
    assert(n < quoin_len(in));
    cells[get_local_id(0)] = in[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    out[get_global_id(0)] = cells[n];
    if (!get_global_id(0))
        printf("%u\n", n);
}
