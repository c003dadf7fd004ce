// One iteration of PageRank, in which each vertex pulls from those that link to it.
__kernel void pagerank(__global float *next, __global const uint *link_start,
                       __global const uint *link, __global const float *rank,
                       __global const uint *out_degree, uint vertices, float damping) {
    size_t v = get_global_id(0);
    if (v >= vertices)
        return;
    float sum = 0.0f;
    for (uint e = link_start[v]; e < link_start[v + 1]; e++) {
        uint u = link[e];
        sum += rank[u] / out_degree[u];
    }
    next[v] = (1.0f - damping) / vertices + damping * sum;
}
