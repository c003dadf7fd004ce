kernel void k(global int *p, int n) {
    if (n) goto inside;
again:
    switch (*p) {
    case 1 ... 4:
        for (int i = 0; i < n; i++) {
            int a[2];
        inside:
            a[n & 1] = ({ __label__ out; if (p[1]) goto out; if (p[2]) goto done; out: n; });
            if (a[0]) default: p[i]++;
            else goto again;
        }
    }
done:
    *p = 0;
}
