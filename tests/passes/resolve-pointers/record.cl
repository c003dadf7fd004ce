// A pointer in a private struct keeps its root, by a tag that is stored beside the struct.
// after only
typedef struct {
    int length;
    global int *items;
} slice;

kernel void record(global int *a, global int *b, int which) {
    slice both[2] = {{1, a}, {2, b}};
    *both[which].items = 7;
}
