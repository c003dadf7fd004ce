/* Recovery from a failure. A lookup with a bad index fails its output, and all that is computed
 * from it. The read names the root cause, and the inputs are unharmed, so the program fixes the
 * index and runs the same work again. */
#include <quoin/quoin.h>
#include <stdio.h>

enum { N = 4 };

static const char *source =
    "kernel void look_up(global int *prices, global const int *table, global const int *items) {\n"
    "    size_t i = get_global_id(0);\n"
    "    prices[i] = table[items[i]];\n"
    "}\n"
    "kernel void add_tax(global int *totals, global const int *prices) {\n"
    "    size_t i = get_global_id(0);\n"
    "    totals[i] = prices[i] + prices[i] / 10;\n"
    "}\n";

typedef struct shop {
    quoin_stream *stream;
    quoin_kernel *look_up, *add_tax;
    quoin_buffer *table, *items, *prices, *totals;
} shop;

static quoin_buffer *make_buffer(const shop *s, const char *label, const int *data) {
    return quoin_buffer_create(
        s->stream, &(quoin_buffer_desc){.size = sizeof(int[N]), .data = data, .label = label});
}

/* quoin_out promises that a launch overwrites the whole buffer, which lets it heal one. */
static quoin_error *compute(const shop *s, int totals[N]) {
    quoin_launch(
        s->stream, s->look_up,
        &(quoin_launch_desc){QUOIN_ITEMS(N), QUOIN_ARGS(quoin_out(s->prices), s->table, s->items)});
    quoin_launch(s->stream, s->add_tax,
                 &(quoin_launch_desc){QUOIN_ITEMS(N), QUOIN_ARGS(quoin_out(s->totals), s->prices)});
    return quoin_read(s->stream, s->totals, 0, totals, sizeof(int[N]));
}

static quoin_error *run(quoin_device *device, int totals[N]) {
    quoin_program *program =
        quoin_program_create(device, &(quoin_program_desc){.source = source, .path = "shop.cl"});
    shop s = {.stream = quoin_device_stream(device),
              .look_up = quoin_kernel_create(program, "look_up"),
              .add_tax = quoin_kernel_create(program, "add_tax")};
    s.table = make_buffer(&s, "table", (int[]){100, 200, 300, 400});
    s.items = make_buffer(&s, "items", (int[]){3, 0, 7, 1});
    s.prices = make_buffer(&s, "prices", NULL);
    s.totals = make_buffer(&s, "totals", NULL);

    quoin_error *error = compute(&s, totals);
    if (quoin_error_code(error) == QUOIN_OUT_OF_BOUNDS) {
        printf("The first attempt failed:\n%s\n\n", quoin_error_message(error));
        quoin_error_release(error);
        quoin_write(s.stream, s.items, 2 * sizeof(int), &(int){2}, sizeof(int));
        error = compute(&s, totals);
    }
    QUOIN_RELEASE(s.table, s.items, s.prices, s.totals, s.look_up, s.add_tax, program);
    return error;
}

int main(void) {
    int totals[N];
    quoin_device *device;
    quoin_error *error = quoin_device_open(NULL, &device);
    if (!error)
        error = run(device, totals);
    int status = error != NULL;
    if (error)
        fprintf(stderr, "%s\n", quoin_error_message(error));
    else
        printf("The totals are %d %d %d %d\n", totals[0], totals[1], totals[2], totals[3]);
    QUOIN_RELEASE(error, device);
    return status;
}
