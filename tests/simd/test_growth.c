/* Emitted text grows no faster than its source, and long chains of branches still compute right. */
#include <string.h>

#include "base/text.h"
#include "conformance/fixture.h"

/* A body is the start, numbered copies of the opening, the middle, as many copies of the closing,
 * and the end. In a copy, @ stands for its number. */
typedef struct shape {
    const char *start, *opening, *middle, *closing, *end;
} shape;

static void add_copies(quoin_text *text, const char *line, int count) {
    for (int i = 0; i < count; i++) {
        for (const char *c = line; *c; c++) {
            if (*c == '@')
                quoin_text_format(text, "%d", i);
            else
                quoin_text_append(text, c, 1);
        }
    }
}

static quoin_text source_of(const shape *body, int count) {
    quoin_text text = {0};
    quoin_text_format(&text,
                      "kernel void run(global uint *y, int n) {\n"
                      "int g = get_global_id(0); uint h = g; %s\n",
                      body->start);
    add_copies(&text, body->opening, count);
    quoin_text_add(&text, body->middle);
    add_copies(&text, body->closing, count);
    quoin_text_format(&text, "%s y[g] = h; }", body->end);
    return text;
}

/* Indentation aside, since that grows with the depth up to a limit. The kernel begins with so much
 * arithmetic that the CPU's bundles are one register wide at every count. */
static size_t emitted_size(const shape *body, int count, quoin_output output) {
    quoin_text start = {0};
    add_copies(&start, "h = h * h + @;\n", output == QUOIN_OUTPUT_CPU ? 900 : 0);
    quoin_text_add(&start, body->start);
    shape weighted = *body;
    weighted.start = start.data;
    quoin_text source = source_of(&weighted, count);
    quoin_text_release(&start);
    quoin_translation *translation;
    expect_success(quoin_translate(&(quoin_program_desc){.source = source.data},
                                   &(quoin_translation_desc){.output = output}, &translation));
    size_t size = 0;
    for (const char *c = quoin_translation_text(translation); *c; c++)
        size += *c != ' ';
    quoin_translation_release(translation);
    quoin_text_release(&source);
    return size;
}

static void each_further_branch_adds_no_more_text_than_the_first_did(void **state) {
    (void)state;
    static const shape shapes[] = {
        {"switch (h) {", "case @: h = y[h + @]; break;\n", "", "", "}"},
        {"switch (h) {", "case @: y[g + @] = h;\n", "", "", "}"},
        {"for (int i = 0; i < n; i++) switch (y[h]) {",
         "case @: if (h == 5) continue; if (h == 9) return; h += @; break;\n", "", "", "}"},
        {"", "if (h == @) h = y[@]; else\n", ";", "", ""},
        {"", "if (y[g] == @) return; if (h & 1) y[g + @] = h;\n", "", "", ""},
        {"for (int i = 0; i < n; i++) {", "if (h == @) break; h += y[i];\n", "", "", "}"},
        {"", "if (h > @) { h = h * h;\n", "", "} else y[g + @] = h;\n", ""},
        {"", "while (h > @) { if (h == 2 * @) return; h = y[h];\n", "", "}", ""},
        {"", "if (h == @) return; h += y[g]; barrier(CLK_GLOBAL_MEM_FENCE);\n", "", "", ""},
    };
    static const quoin_output outputs[] = {QUOIN_OUTPUT_CPU, QUOIN_OUTPUT_CUDA, QUOIN_OUTPUT_METAL};
    for (const shape *body = shapes; body < shapes + QUOIN_COUNT(shapes); body++) {
        for (size_t i = 0; i < QUOIN_COUNT(outputs); i++) {
            size_t few = emitted_size(body, 30, outputs[i]),
                   some = emitted_size(body, 50, outputs[i]);
            size_t many = emitted_size(body, 110, outputs[i]);
            /* Three times as many, with room for longer names. */
            if (many - some > 4 * (some - few))
                fail_msg("output %d of '%s' has %zu, %zu and %zu characters", outputs[i],
                         body->opening, few, some, many);
        }
    }
}

static void straight_code_is_cut_into_basic_blocks(void **state) {
    (void)state;
    quoin_text source = source_of(&(shape){"", "h = h * h + @;\n", "", "", ""}, 1000);
    quoin_translation *translation;
    expect_success(quoin_translate(&(quoin_program_desc){.source = source.data},
                                   &(quoin_translation_desc){.output = QUOIN_OUTPUT_CPU},
                                   &translation));
    const char *text = quoin_translation_text(translation);
    int cuts = 0;
    while ((text = strstr(text + 1, "END_BASIC_BLOCK;")))
        cuts++;
    assert_in_range(cuts, 4, 40);
    quoin_translation_release(translation);
    quoin_text_release(&source);
}

static void lanes_leave_a_long_switch_in_every_way(void **state) {
    enum { CASES = 11, ITEMS = 90, TRIPS = 4 };
    fixture *t = *state;
    static const shape body = {
        "for (int i = 0; i < n; i++) { switch (h % 13) {",
        "case @: h += @; if (h % 7 == 0) continue; if (h % 31 == 0) return; h *= 3; break;\n", "",
        "", "} if (h % 5 == 0) break; h++; }"};
    quoin_text source = source_of(&body, CASES);
    quoin_kernel *kernel =
        given_kernel_from(t, &(quoin_program_desc){.source = source.data}, "run");
    quoin_text_release(&source);
    uint32_t expected[ITEMS];
    for (uint32_t g = 0; g < ITEMS; g++) {
        uint32_t h = g;
        for (int i = 0; i < TRIPS; i++) {
            if (h % 13 < CASES) {
                h += h % 13;
                if (h % 7 == 0)
                    continue;
                h = h % 31 ? h * 3 : 0; /* a work-item that returns leaves its zero */
            }
            if (h % 5 == 0)
                break;
            h++;
        }
        expected[g] = h;
    }
    quoin_buffer *y = given_buffer(t, NULL, sizeof expected);
    quoin_launch(t->stream, kernel,
                 &(quoin_launch_desc){QUOIN_ITEMS(ITEMS), QUOIN_ARGS(y, (int)TRIPS)});
    expect_array(t, y, expected);
}

int main(int argc, char **argv) {
    const struct CMUnitTest sizes[] = {
        cmocka_unit_test(each_further_branch_adds_no_more_text_than_the_first_did),
        cmocka_unit_test(straight_code_is_cut_into_basic_blocks)};
    const struct CMUnitTest tests[] = {device_test(lanes_leave_a_long_switch_in_every_way)};
    return cmocka_run_group_tests(sizes, NULL, NULL) + RUN_ON_EVERY_DEVICE(argc, argv, tests);
}
