kernel void k(global int *p, local int *q, int n) {
    int id = get_local_id(0), a[4] = {0}, *r = a;
top:
    q[id] = *r;
    if (p[id] < 0) goto join;
    switch (n & 3) {
        do {
        case 0: r = &a[id & 3];
        case 1: *r += sub_group_reduce_add(n);
        default: if (n > 8) continue;
        } while (--n > 4);
    }
join:
    barrier(CLK_LOCAL_MEM_FENCE);
    p[id] = work_group_scan_inclusive_add(q[0]);
    if (n-- > 0) goto top;
}
