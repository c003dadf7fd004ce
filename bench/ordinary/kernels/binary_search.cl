// For each query, the number of sorted keys that are less than it.
__kernel void binary_search(__global int *ranks, __global const uint *queries,
                            __global const uint *keys, int query_count, int key_count) {
    int i = get_global_id(0);
    if (i >= query_count)
        return;
    uint query = queries[i];
    int low = 0, high = key_count;
    while (low < high) {
        int middle = low + (high - low) / 2;
        if (keys[middle] < query)
            low = middle + 1;
        else
            high = middle;
    }
    ranks[i] = low;
}
