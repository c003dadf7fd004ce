// A 64-bit index is confined, and a lane's index is checked, unless its range is known.
kernel void indices(global int *out, int4 v, long far, int lane) {
    size_t id = get_global_id(0);
    out[id] = v[lane & 3];
    out[far + id] = v[lane];
}
