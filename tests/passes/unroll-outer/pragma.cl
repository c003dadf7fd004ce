// For a GPU, a loop that holds another is unrolled if a pragma asks for it.
// target: cuda
kernel void k(global int *out) {
#pragma unroll
    for (int i = 0; i < 2; i++)
        while (atomic_dec(out + i))
            ;
}
