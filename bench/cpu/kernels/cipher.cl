/* XTEA, on blocks whose two words lie in two halves of the buffer. */
kernel void cipher(global uint *sealed, global const uint *plain, constant uint *key, int n) {
    INDEX i = get_global_id(0);
    uint left = plain[i], right = plain[n + i], sum = 0;
    UNROLL for (int round = 0; round < 32; round++) {
        left += ((right << 4 ^ right >> 5) + right) ^ (sum + key[sum & 3]);
        sum += 0x9e3779b9u;
        right += ((left << 4 ^ left >> 5) + left) ^ (sum + key[sum >> 11 & 3]);
    }
    sealed[i] = left;
    sealed[n + i] = right;
}
