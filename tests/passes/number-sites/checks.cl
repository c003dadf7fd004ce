// Each check that remains gets a site.
kernel void k(global int *y, global const int *x) {
    y[get_global_id(0)] = x[1];
}
