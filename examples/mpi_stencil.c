/* Heat spreads through a plate whose rows are divided among MPI ranks, on any number of machines.
 * Each rank has a device of its own, and exchanges its edge rows with its neighbours at every step.
 * The ranks of a machine share one kernel cache, which needs no coordination.
 *
 *     mpirun -n 4 mpi_stencil
 */
#include <math.h>
#include <mpi.h>
#include <quoin/quoin.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WIDTH = 128, HEIGHT = 96, STEPS = 40, ROW_BYTES = WIDTH * sizeof(float), MAX_DEVICES = 64 };

/* A rank's rows lie between two halo rows. The plate wraps around at all four edges. */
static const char *source =
    "kernel void relax(global float *next, global const float *now) {\n"
    "    int width = get_global_size(0), x = get_global_id(0);\n"
    "    int row = (get_global_id(1) + 1) * width;\n"
    "    next[row + x] = 0.2f * (now[row + x] + now[row - width + x] + now[row + width + x] +\n"
    "                            now[row + (x + 1) % width] + now[row + (x + width - 1) % "
    "width]);\n"
    "}\n";

static float plates[2][HEIGHT][WIDTH];

static void check(quoin_error *error) {
    if (error) {
        fprintf(stderr, "%s\n", quoin_error_message(error));
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
}

/* The ranks of a machine take its best back end's devices in turn, unless QUOIN_DEVICE is set. */
static quoin_device *open_device(void) {
    MPI_Comm machine;
    int local_rank;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
    MPI_Comm_rank(machine, &local_rank);
    MPI_Comm_free(&machine);

    static quoin_device_entry entries[MAX_DEVICES];
    size_t listed = quoin_device_list(entries, MAX_DEVICES), first = 0, count = 0;
    listed = listed < MAX_DEVICES ? listed : MAX_DEVICES;
    while (first < listed && !entries[first].present)
        first++;
    for (size_t i = first; i < listed; i++)
        count += strncmp(entries[i].name, entries[first].name, strcspn(entries[i].name, ":")) == 0;
    quoin_device_desc desc = {0};
    if (count && !getenv("QUOIN_DEVICE"))
        desc.name = entries[first + (size_t)local_rank % count].name;
    quoin_device *device;
    check(quoin_device_open(&desc, &device));
    return device;
}

/* Sends one row to a neighbour, and stores the row that comes from the other as a halo. */
static void trade(quoin_stream *stream, quoin_buffer *strip, size_t row, int to, size_t halo,
                  int from) {
    float cells[WIDTH];
    check(quoin_read(stream, strip, row * ROW_BYTES, cells, ROW_BYTES));
    MPI_Sendrecv_replace(cells, WIDTH, MPI_FLOAT, to, 0, from, 0, MPI_COMM_WORLD,
                         MPI_STATUS_IGNORE);
    quoin_write(stream, strip, halo * ROW_BYTES, cells, ROW_BYTES);
}

static void relax_on_device(float *cells, size_t rows, int above, int below) {
    quoin_device *device = open_device();
    quoin_stream *stream = quoin_device_stream(device);
    quoin_program *program = quoin_program_create(device, &(quoin_program_desc){.source = source});
    quoin_kernel *relax = quoin_kernel_create(program, "relax");
    const quoin_buffer_desc strip = {.size = (rows + 2) * ROW_BYTES, .label = "strip"};
    quoin_buffer *strips[2] = {quoin_buffer_create(stream, &strip),
                               quoin_buffer_create(stream, &strip)};
    quoin_write(stream, strips[0], ROW_BYTES, cells, rows * ROW_BYTES);
    for (int step = 0; step < STEPS; step++) {
        quoin_buffer *now = strips[step % 2], *next = strips[1 - step % 2];
        trade(stream, now, 1, above, rows + 1, below);
        trade(stream, now, rows, below, 0, above);
        quoin_launch(stream, relax,
                     &(quoin_launch_desc){QUOIN_ITEMS(WIDTH, rows), QUOIN_ARGS(next, now)});
    }
    check(quoin_read(stream, strips[STEPS % 2], ROW_BYTES, cells, rows * ROW_BYTES));
    QUOIN_RELEASE(strips[0], strips[1], relax, program, device);
}

/* The whole plate, which ends in plates[STEPS % 2]. */
static void relax_on_host(void) {
    for (int step = 0; step < STEPS; step++) {
        float(*now)[WIDTH] = plates[step % 2], (*next)[WIDTH] = plates[1 - step % 2];
        for (int y = 0; y < HEIGHT; y++)
            for (int x = 0; x < WIDTH; x++)
                next[y][x] = 0.2f * (now[y][x] + now[(y + HEIGHT - 1) % HEIGHT][x] +
                                     now[(y + 1) % HEIGHT][x] + now[y][(x + 1) % WIDTH] +
                                     now[y][(x + WIDTH - 1) % WIDTH]);
    }
}

int main(int argc, char **argv) {
    int rank, ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (ranks > HEIGHT) {
        fprintf(stderr, "the plate has only %d rows to share out\n", HEIGHT);
        MPI_Abort(MPI_COMM_WORLD, 2);
    }
    for (int y = 0; y < HEIGHT; y++)
        for (int x = 0; x < WIDTH; x++)
            plates[0][y][x] = (x / 20 + y / 14) % 3 ? 0 : 100;

    static float cells[HEIGHT][WIDTH];
    int top = rank * HEIGHT / ranks, rows = (rank + 1) * HEIGHT / ranks - top;
    memcpy(cells, plates[0][top], (size_t)rows * ROW_BYTES);
    relax_on_device(cells[0], (size_t)rows, (rank + ranks - 1) % ranks, (rank + 1) % ranks);

    relax_on_host();
    int wrong = 0;
    for (int y = 0; y < rows; y++)
        for (int x = 0; x < WIDTH; x++)
            wrong += !(fabsf(cells[y][x] - plates[STEPS % 2][top + y][x]) < 1e-3f);
    MPI_Allreduce(MPI_IN_PLACE, &wrong, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0)
        printf("%d ranks took %d steps; %d cells differ from plain C\n", ranks, STEPS, wrong);
    MPI_Finalize();
    return wrong != 0;
}
