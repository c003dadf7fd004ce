typedef struct { int a[3]; } s;
constant char *constant names[] = {[0 ... 1] = "ab", "c"};
kernel void k(global int *p, global char *text) {
    s v[2] = {[0 ... 1].a[1 ... 2] = p[0] ?: 2, {{1}}, 3};
    int2 w = __builtin_shufflevector((int2)*p, (int2)1, 3, 0);
    __builtin_memmove(v, p, __builtin_offsetof(s, a[1]));
    p[1] = _Generic(w.x, int: abs, default: fabs)(__builtin_choose_expr(1, w.y, 0));
    p[2] = __builtin_mul_overflow(p[1], v[1].a[2], p) + sizeof(({ int x = 1; x; }));
    printf("%*s %.*s %s %f %y", *p, text, *p, names[*p], names[0], p);
}
