/* The median of 15 neighbours, by insertion sort in a private array. */
kernel void median(global float *medians, global const float *x, int n) {
    INDEX i = get_global_id(0);
    if (i >= n)
        return;
    float sorted[15];
    UNROLL for (int count = 0; count < 15; count++) {
        float value = x[i + count];
        int place = count;
        for (; place > 0 && sorted[place - 1] > value; place--)
            sorted[place] = sorted[place - 1];
        sorted[place] = value;
    }
    medians[i] = sorted[7];
}
