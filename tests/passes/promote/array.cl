// An array with constant indices becomes one variable for each element that is used.
kernel void k(global float *out, float x) {
    float a[8];
    a[5] = x;
    *out = a[5];
}
