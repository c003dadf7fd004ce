// Two shorts are put together, and stored as one word.
kernel void k(global ushort2 *out, ushort a, ushort b) { *out = (ushort2)(a, b); }
