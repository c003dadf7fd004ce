// A cast to a wider type needs a check of alignment. An assert gets a site too.
kernel void k(global char *bytes, int n) {
    assert(n > 0);
    *(global int *)(bytes + n) = 0;
}
