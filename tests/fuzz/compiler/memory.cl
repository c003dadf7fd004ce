typedef struct __attribute__((packed)) { char c; union { int i; float f[2]; }; int *p; } s;
constant int t[] = {1, [3] = 2};
constant int *constant u[2] = {t, &t[1]};
s g(s a) { a.f[1] += *a.p; return a; }
kernel void k(global long *o, constant char *c, int n) {
    local short b[8][2];
    int a[3] = {n}, *p = n ? a : &n;
    s x = g((s){.i = u[n][0], .p = p});
    b[n][1] = "ab"[n] + c[sizeof x];
    *o = (long)(o + n) + (p - a) + x.i + **b;
}
