#include "claims.h"

#include <stdio.h>

enum { ITEMS = 3 };

void expect_claims(fixture *t, const char *name, int count) {
    char file[64];
    snprintf(file, sizeof file, "front/%s.cl", name);
    quoin_kernel *kernel = given_kernel(t, file, name);
    quoin_buffer *reports = given_buffer(t, NULL, ITEMS * sizeof(int32_t));
    quoin_buffer *scratch = given_buffer(t, NULL, ITEMS * 8 * sizeof(int32_t));

    quoin_launch(t->stream, kernel,
                 &(quoin_launch_desc){QUOIN_ITEMS(ITEMS), .group_size = {ITEMS, 1, 1},
                                      QUOIN_ARGS(reports, scratch, 1)});

    const int32_t *found = when_read(t, reports, ITEMS * sizeof(int32_t));
    for (int i = 0; i < ITEMS; i++) {
        if (found[i] > 0)
            fail_msg("%s:%d does not hold in work-item %d", file, found[i], i);
        assert_int_equal(-found[i], count);
    }
}
