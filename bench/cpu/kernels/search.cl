/* Where each key belongs in a sorted table. */
kernel void search(global int *places, global const float *keys, global const float *table, int n) {
    INDEX i = get_global_id(0), low = 0, high = n;
    float key = keys[i];
    while (low < high) {
        INDEX middle = (low + high) / 2;
        if (table[middle] < key)
            low = middle + 1;
        else
            high = middle;
    }
    places[i] = low;
}
