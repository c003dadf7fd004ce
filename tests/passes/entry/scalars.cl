// A pointer becomes a root. A char is loaded and sign-extended. A vector is passed lane by lane.
kernel void k(global int *out, char c, float2 v) {}
