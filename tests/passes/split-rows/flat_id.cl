// A bundle takes one trip for each row that it touches, unless the rows are short.
kernel void k(global int *out, uint w) {
    uint i = get_global_id(0);
    out[i / w * 1000 + i % w] = 1;
}
