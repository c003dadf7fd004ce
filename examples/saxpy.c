#include <quoin/quoin.h>
#include <stdio.h>

static const char *source = "kernel void saxpy(global float *y, global const float *x, float a) {"
                            "    size_t i = get_global_id(0);"
                            "    y[i] += a * x[i];"
                            "}";

int main(void) {
    float xs[] = {1, 2, 3, 4}, ys[] = {10, 20, 30, 40};
    quoin_device *device;
    quoin_error *error = quoin_device_open(NULL, &device); /* the best one */
    if (!error) {
        quoin_stream *s = quoin_device_stream(device);
        quoin_program *p = quoin_program_create(device, &(quoin_program_desc){.source = source});
        quoin_kernel *saxpy = quoin_kernel_create(p, "saxpy");
        quoin_buffer *x = quoin_buffer_create(s, &(quoin_buffer_desc){.size = 16, .data = xs});
        quoin_buffer *y = quoin_buffer_create(s, &(quoin_buffer_desc){.size = 16, .data = ys});
        quoin_launch(s, saxpy, &(quoin_launch_desc){QUOIN_ITEMS(4), QUOIN_ARGS(y, x, 2.0f)});
        error = quoin_read(s, y, 0, ys, sizeof ys); /* reports any failure above */
        QUOIN_RELEASE(x, y, saxpy, p, device);
    }
    if (error) {
        fprintf(stderr, "%s\n", quoin_error_message(error));
        quoin_error_release(error);
        return 1;
    }
    printf("%g %g %g %g\n", ys[0], ys[1], ys[2], ys[3]); /* 12 24 36 48 */
    return 0;
}
