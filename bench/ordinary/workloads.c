/* workloads.c: each kernel's arguments, in order, and its grid. */
#include <string.h>

#include "ordinary.h"

static void *add(job *self, argument new) {
    if (self->argument_count == MAX_ARGUMENTS)
        die("%s has too many arguments", self->name);
    if (new.role == INPUT || new.role == UPDATED)
        new.data = shared_words(new.words);
    self->arguments[self->argument_count++] = new;
    return new.data;
}

static void integer(job *self, size_t value) {
    add(self, (argument){.role = SCALAR, .bits = (uint32_t)value});
}

static void real(job *self, float value) {
    argument new = {.role = SCALAR};
    memcpy(&new.bits, &value, sizeof value);
    add(self, new);
}

static void local_words(job *self, size_t words) {
    add(self, (argument){.role = LOCAL, .words = words});
}

static void float_output(job *self, size_t words) {
    add(self, (argument){.role = OUTPUT, .is_float = true, .words = words});
}

static void word_output(job *self, size_t words) {
    add(self, (argument){.role = OUTPUT, .words = words});
}

static void zeroed_output(job *self, size_t words, bool is_float) {
    memset(add(self, (argument){.role = UPDATED, .is_float = is_float, .words = words}), 0,
           4 * words);
}

static uint32_t *input(job *self, size_t words) {
    return add(self, (argument){.role = INPUT, .words = words});
}

static uint32_t random_below(size_t limit) {
    return (uint32_t)((uint64_t)random_word() * limit >> 32);
}

static void words_between(job *self, size_t words, uint32_t least, uint32_t most) {
    uint32_t *data = input(self, words);
    for (size_t i = 0; i < words; i++)
        data[i] = least + random_below((size_t)most - least + 1);
}

static void random_words(job *self, size_t words) {
    words_between(self, words, 0, UINT32_MAX);
}

/* Multiples of 1/256 in [-1, 1). Squared distances between them are exact, so all drivers take the
 * same branches, whether or not they fuse. */
static void floats(job *self, size_t words) {
    float *data = add(self, (argument){.role = INPUT, .words = words});
    for (size_t i = 0; i < words; i++)
        data[i] = (float)random_below(512) / 256 - 1;
}

/* Appends an axis, rounded up to whole groups. */
static void axis(job *self, size_t items, size_t group) {
    self->items[self->dimensions] = (items + group - 1) / group * group;
    self->group[self->dimensions++] = group;
}

static void fixed_axis(job *self, size_t items, size_t group) {
    axis(self, items, group);
    self->needs_group = true;
}

/* Most links are to nearby vertices, as in a mesh. One in eight may go anywhere. */
static uint32_t linked_to(size_t vertex, size_t count) {
    if (random_below(8) == 0)
        return random_below(count);
    return (uint32_t)((vertex + count - 512 + random_below(1024)) % count);
}

/* Adds the starts of the rows and their columns, and gives the number of entries. */
static size_t compressed_rows(job *self, size_t rows, uint32_t shortest, uint32_t longest) {
    uint32_t *start = input(self, rows + 1);
    start[0] = 0;
    for (size_t row = 0; row < rows; row++)
        start[row + 1] = start[row] + shortest + random_below(longest - shortest + 1);
    uint32_t *column = input(self, start[rows]);
    for (size_t row = 0; row < rows; row++)
        for (size_t i = start[row]; i < start[row + 1]; i++)
            column[i] = linked_to(row, rows);
    return start[rows];
}

static void square_product(job *self, size_t n) {
    float_output(self, n * n);
    floats(self, n * n);
    floats(self, n * n);
    integer(self, n);
    axis(self, n, 16);
    axis(self, n, 16);
}

static void matmul_naive(job *self, size_t n) {
    square_product(self, n);
    integer(self, n);
    integer(self, n);
}

static void matmul_tiled(job *self, size_t n) {
    square_product(self, n);
    self->needs_group = true;
}

static void matvec(job *self, size_t rows) {
    const size_t cols = 4096, group = 128;
    float_output(self, rows);
    floats(self, rows * cols);
    floats(self, cols);
    integer(self, cols);
    local_words(self, group);
    fixed_axis(self, rows * group, group);
}

static void column_sum(job *self, size_t cols) {
    const size_t rows = 8192;
    float_output(self, cols);
    floats(self, rows * cols);
    integer(self, rows);
    integer(self, cols);
    axis(self, cols, 64);
}

static void picture(job *self, size_t n) {
    float_output(self, n * n);
    floats(self, n * n);
    axis(self, n, 16);
    axis(self, n, 16);
}

static void transpose(job *self, size_t n) {
    picture(self, n);
    integer(self, n);
    integer(self, n);
    self->needs_group = true;
}

static void spmv_csr(job *self, size_t rows) {
    float_output(self, rows);
    floats(self, compressed_rows(self, rows, 1, 12));
    floats(self, rows);
    integer(self, rows);
    axis(self, rows, 128);
}

static void spmv_ell(job *self, size_t rows) {
    const size_t width = 12;
    float_output(self, rows);
    uint32_t *column = input(self, width * rows);
    for (size_t row = 0; row < rows; row++)
        for (size_t slot = 0, used = 8 + random_below(5); slot < width; slot++)
            column[slot * rows + row] = slot < used ? linked_to(row, rows) : UINT32_MAX;
    floats(self, width * rows);
    floats(self, rows);
    integer(self, rows);
    integer(self, width);
    axis(self, rows, 128);
}

static void stencil5(job *self, size_t n) {
    picture(self, n);
    integer(self, n);
    integer(self, n);
    real(self, 0.2f);
}

static void stencil7(job *self, size_t n) {
    const size_t depth = 96;
    zeroed_output(self, n * n * depth, true);
    floats(self, n * n * depth);
    integer(self, n);
    integer(self, n);
    integer(self, depth);
    real(self, 0.4f);
    real(self, 0.1f);
    axis(self, n, 32);
    axis(self, n, 4);
}

static void convolve7x7(job *self, size_t n) {
    picture(self, n);
    floats(self, 49);
    integer(self, n);
    integer(self, n);
}

static void conv_layer(job *self, size_t n) {
    const size_t channels = 32, filters = 32;
    float_output(self, filters * n * n);
    floats(self, channels * n * n);
    floats(self, filters * channels * 9);
    floats(self, filters);
    integer(self, channels);
    integer(self, n);
    integer(self, n);
    axis(self, n, 16);
    axis(self, n, 8);
    axis(self, filters, 1);
}

static void nbody(job *self, size_t count) {
    float_output(self, 4 * count);
    floats(self, 4 * count);
    integer(self, count);
    real(self, 0.01f);
    axis(self, count, 128);
}

static void neighbours(job *self, size_t count) {
    const uint32_t most = 32;
    float_output(self, 4 * count);
    floats(self, 4 * count);
    words_between(self, count, most / 2, most);
    uint32_t *list = input(self, most * count);
    for (size_t k = 0; k < most; k++)
        for (size_t i = 0; i < count; i++)
            list[k * count + i] = linked_to(i, count);
    integer(self, count);
    real(self, 2.5f);
    axis(self, count, 128);
}

static void bitonic_local(job *self, size_t count) {
    word_output(self, count);
    random_words(self, count);
    fixed_axis(self, count, 256);
}

static void bitonic_pairs(job *self, size_t count) {
    word_output(self, count); /* floats, but sorting them rounds nothing */
    floats(self, count);
    local_words(self, 512);
    fixed_axis(self, count / 2, 256);
}

static void bitonic_step(job *self, size_t count) {
    random_words(self, count);
    self->arguments[0].role = UPDATED;
    integer(self, 8);
    integer(self, 1024);
    axis(self, count, 256);
}

static void scan(job *self, size_t count) {
    word_output(self, count);
    word_output(self, count / 256);
    words_between(self, count, 0, 1000);
    integer(self, count);
    local_words(self, 256);
    fixed_axis(self, count, 256);
}

static void reduce(job *self, size_t count) {
    const size_t items = count / 64, group = 256;
    float_output(self, items / group);
    floats(self, count);
    integer(self, count);
    local_words(self, group);
    fixed_axis(self, items, group);
}

static void histogram(job *self, size_t bytes) {
    zeroed_output(self, 256, false);
    random_words(self, bytes / 4);
    integer(self, bytes);
    fixed_axis(self, bytes / 128, 256);
}

/* A quarter of the vertices are unvisited, and a quarter are at each of three depths. */
static void bfs_step(job *self, size_t vertices) {
    zeroed_output(self, vertices, false);
    compressed_rows(self, vertices, 1, 15);
    uint32_t *level = input(self, vertices);
    for (size_t i = 0; i < vertices; i++)
        level[i] = random_below(4) - 1;
    integer(self, vertices);
    integer(self, 2);
    axis(self, vertices, 256);
}

static void pagerank(job *self, size_t vertices) {
    float_output(self, vertices);
    compressed_rows(self, vertices, 0, 32);
    floats(self, vertices);
    words_between(self, vertices, 1, 32);
    integer(self, vertices);
    real(self, 0.85f);
    axis(self, vertices, 256);
}

static void block_hash(job *self, size_t count) {
    word_output(self, 8 * count);
    random_words(self, 16 * count);
    random_words(self, 72);
    integer(self, count);
    axis(self, count, 128);
}

/* The table is half full, and holds half of the queries. */
static void hash_probe(job *self, size_t count) {
    const size_t capacity = count / 2;
    word_output(self, count);
    words_between(self, count, 1, (uint32_t)capacity);
    uint32_t *keys = memset(input(self, capacity), 0, 4 * capacity);
    for (uint32_t key = 1; key <= capacity; key++) {
        if (random_below(2))
            continue;
        uint32_t product = key * 0x9e3779b1u;
        size_t slot = (product ^ product >> 15) & (capacity - 1);
        while (keys[slot])
            slot = (slot + 1) & (capacity - 1);
        keys[slot] = key;
    }
    random_words(self, capacity);
    integer(self, count);
    integer(self, capacity);
    axis(self, count, 256);
}

static void binary_search(job *self, size_t count) {
    const size_t key_count = count / 2;
    word_output(self, count);
    words_between(self, count, 0, (uint32_t)(16 * key_count));
    uint32_t *keys = input(self, key_count);
    for (size_t i = 0; i < key_count; i++)
        keys[i] = (uint32_t)(16 * i) + random_below(16);
    integer(self, count);
    integer(self, key_count);
    axis(self, count, 256);
}

static void monte_carlo(job *self, size_t paths) {
    float_output(self, paths);
    random_words(self, paths);
    integer(self, paths);
    integer(self, 64);
    real(self, 0.0005f);
    real(self, 0.03f);
    real(self, 95);
    axis(self, paths, 128);
}

static void kmeans(job *self, size_t count) {
    const size_t clusters = 32, dimensions = 12;
    word_output(self, count);
    floats(self, count * dimensions);
    floats(self, clusters * dimensions);
    integer(self, count);
    integer(self, clusters);
    integer(self, dimensions);
    axis(self, count, 256);
}

static void fft_pass(job *self, size_t count) {
    float_output(self, 2 * count);
    floats(self, 2 * count);
    integer(self, 256);
    axis(self, count / 2, 256);
}

static void attention(job *self, size_t heads) {
    const size_t size = 64, length = 500;
    float_output(self, heads * size);
    floats(self, heads * size);
    floats(self, heads * length * size);
    floats(self, heads * length * size);
    integer(self, length);
    fixed_axis(self, heads * size, size);
}

#define KI ((size_t)1 << 10)
#define MI ((size_t)1 << 20)

/* The sizes are for a cold start, for a CPU and for a GPU. */
const workload workloads[] = {
    {"matmul_naive", matmul_naive, {32, 384, 1536}},
    {"matmul_tiled", matmul_tiled, {32, 384, 1536}},
    {"matvec", matvec, {16, 512, 16 * KI}},
    {"matvec_float4", matvec, {16, 512, 16 * KI}},
    {"column_sum", column_sum, {64, KI, 8 * KI}},
    {"transpose", transpose, {64, 1500, 6000}},
    {"spmv_csr", spmv_csr, {KI, 256 * KI, 4 * MI}},
    {"spmv_ell", spmv_ell, {KI, 128 * KI, 2 * MI}},
    {"stencil5", stencil5, {64, 1500, 6000}},
    {"stencil7", stencil7, {32, 160, 512}},
    {"convolve7x7", convolve7x7, {64, 768, 4096}},
    {"conv_layer", conv_layer, {16, 56, 448}},
    {"nbody", nbody, {256, 4 * KI, 32 * KI}},
    {"neighbours", neighbours, {KI, 64 * KI, MI}},
    {"bitonic_local", bitonic_local, {KI, 256 * KI, 8 * MI}},
    {"bitonic_pairs", bitonic_pairs, {KI, 256 * KI, 8 * MI}},
    {"bitonic_step", bitonic_step, {4 * KI, 2 * MI, 32 * MI}},
    {"scan", scan, {KI, MI, 16 * MI}},
    {"reduce", reduce, {16 * KI, 4 * MI, 64 * MI}},
    {"histogram", histogram, {32 * KI, 4 * MI, 128 * MI}},
    {"bfs_step", bfs_step, {KI, 512 * KI, 4 * MI}},
    {"pagerank", pagerank, {KI, 128 * KI, 2 * MI}},
    {"block_hash", block_hash, {KI, 64 * KI, 2 * MI}},
    {"hash_probe", hash_probe, {KI, 512 * KI, 8 * MI}},
    {"binary_search", binary_search, {KI, 256 * KI, 4 * MI}},
    {"monte_carlo", monte_carlo, {256, 16 * KI, MI}},
    {"kmeans", kmeans, {KI, 64 * KI, MI}},
    {"fft_pass", fft_pass, {KI, MI, 16 * MI}},
    {"attention", attention, {2, 64, KI}},
};
const size_t workload_count = sizeof workloads / sizeof *workloads;
_Static_assert(sizeof workloads / sizeof *workloads <= MAX_WORKLOADS, "the table holds them all");

static void warm_up(job *self, size_t count) {
    word_output(self, count);
    axis(self, count, 64);
}

const workload warm_up_workload = {"warm_up", warm_up, {KI, KI, KI}};
