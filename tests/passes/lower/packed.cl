// A misaligned member is stored in pieces as large as its alignment.
typedef struct __attribute__((packed)) { char tag; ushort value; } record;
kernel void k(global record *out, ushort x) { out->value = x; }
