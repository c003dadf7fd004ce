// A process's first program, which is not timed, since a driver loads its compiler for it.
__kernel void warm_up(__global uint *out) {
    out[get_global_id(0)] = get_global_id(0);
}
