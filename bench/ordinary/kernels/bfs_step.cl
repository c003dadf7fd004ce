// Marks the unvisited neighbours of the vertices at one depth. A level of -1 is unvisited.
__kernel void bfs_step(__global int *reached, __global const int *edge_start,
                       __global const int *edge, __global const int *level, int vertices,
                       int depth) {
    int v = get_global_id(0);
    if (v >= vertices || level[v] != depth)
        return;
    int end = edge_start[v + 1];
    for (int e = edge_start[v]; e < end; e++) {
        int u = edge[e];
        if (level[u] < 0)
            reached[u] = 1;
    }
}
