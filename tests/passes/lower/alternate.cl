// One variable counts the work-group functions' turns at their two sets of slots.
// after only
kernel void alternate(global int *x) {
    x[0] = work_group_broadcast(x[1], 0);
    x[2] = work_group_broadcast(x[3], 1);
}
