// Hashes a 64-byte message in each work-item, with SHA-256's rounds and the caller's constants.
#define ROTR(x, n) rotate((x), 32u - (n))

void compress(uint *state, uint *w, __constant uint *constants) {
    for (int i = 16; i < 64; i++) {
        uint s0 = ROTR(w[i - 15], 7) ^ ROTR(w[i - 15], 18) ^ (w[i - 15] >> 3);
        uint s1 = ROTR(w[i - 2], 17) ^ ROTR(w[i - 2], 19) ^ (w[i - 2] >> 10);
        w[i] = w[i - 16] + s0 + w[i - 7] + s1;
    }
    uint a = state[0], b = state[1], c = state[2], d = state[3];
    uint e = state[4], f = state[5], g = state[6], h = state[7];
    for (int i = 0; i < 64; i++) {
        uint choice = (e & f) ^ (~e & g), majority = (a & b) ^ (a & c) ^ (b & c);
        uint t1 = h + (ROTR(e, 6) ^ ROTR(e, 11) ^ ROTR(e, 25)) + choice + constants[i] + w[i];
        uint t2 = (ROTR(a, 2) ^ ROTR(a, 13) ^ ROTR(a, 22)) + majority;
        h = g, g = f, f = e, e = d + t1;
        d = c, c = b, b = a, a = t1 + t2;
    }
    state[0] += a, state[1] += b, state[2] += c, state[3] += d;
    state[4] += e, state[5] += f, state[6] += g, state[7] += h;
}

__kernel void block_hash(__global uint *digests, __global const uint *messages,
                         __constant uint *constants, uint count) {
    uint id = get_global_id(0);
    if (id >= count)
        return;
    uint state[8], w[64];
    for (int i = 0; i < 8; i++)
        state[i] = constants[64 + i];
    for (int i = 0; i < 16; i++)
        w[i] = messages[id * 16 + i];
    compress(state, w, constants);
    for (int i = 0; i < 8; i++)
        digests[id * 8 + i] = state[i];
}
