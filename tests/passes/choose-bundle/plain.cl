// A short kernel that cannot see its groups runs four registers wide, along whole rows.
// after only
kernel void k(global int *out) { out[get_global_id(0)] = 0; }
