kernel void k(global float4 *v, global half *h, uchar3 c) {
    float4 a = v[1].wzyx * 2.5f + (float4)(v->lo, 0x1p3f, c.z);
    a.xz = a.odd > 0 ? sin(a.hi) : -a.s01;
    a[c.x] = h[0] * (bfloat)2;
    vstore4(convert_float4(as_int4(a) >> 3), 1, (global float *)v);
    assert(dot(a, a) != 0);
    printf("%v4hlf %s %#x\n", a, c.y ? "y" : "n", ~c.x);
}
