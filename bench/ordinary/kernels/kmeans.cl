// Assigns each point to its nearest centre. A point's coordinates lie together.
__kernel void kmeans(__global int *nearest, __global const float *points,
                     __global const float *centres, int count, int clusters, int dimensions) {
    int p = get_global_id(0);
    if (p >= count)
        return;
    int best = 0;
    float least = FLT_MAX;
    for (int c = 0; c < clusters; c++) {
        float squared = 0.0f;
        for (int d = 0; d < dimensions; d++) {
            float gap = points[p * dimensions + d] - centres[c * dimensions + d];
            squared += gap * gap;
        }
        if (squared < least) {
            least = squared;
            best = c;
        }
    }
    nearest[p] = best;
}
