//-D N=4 -cl-fast-relaxed-math
#define TWICE(x, ...) ((x) + (x)) __VA_ARGS__
enum { A, B = N };
int f(int a) { switch (a) { case A: a++; case B: return a; default: break; } return -a; }
kernel void k(global int *p, local int *l, int n) {
    int i = get_global_id(0);
#pragma unroll
    for (int j = 0; j < N; j++) { if (p[j] && n) continue; l[j] = TWICE(f(i), * 2); }
    barrier(CLK_LOCAL_MEM_FENCE);
    do { if (n > 9) break; else if (!n) return; } while (n--);
    atomic_add(p, sub_group_reduce_add(l[i]));
}
