// The CPU keeps a loop that has many accesses, whatever the pragma asks.
// after only
kernel void k(global int *out) {
#pragma unroll
    for (int i = 0; i < 12; i++)
        out[i] = i;
}
