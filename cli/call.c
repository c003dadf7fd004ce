/* The command line's syntax. */
#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli.h"

static const struct option long_options[] = {
    {"after", required_argument, NULL, OPTION_AFTER},
    {"bounds", required_argument, NULL, OPTION_BOUNDS},
    {"device", required_argument, NULL, OPTION_DEVICE},
    {"explain", no_argument, NULL, OPTION_EXPLAIN},
    {"group-size", required_argument, NULL, OPTION_GROUP_SIZE},
    {"groups", required_argument, NULL, OPTION_GROUPS},
    {"ir-target", required_argument, NULL, OPTION_IR_TARGET},
    {"items", required_argument, NULL, OPTION_ITEMS},
    {"json", no_argument, NULL, OPTION_JSON},
    {"kernel", required_argument, NULL, OPTION_KERNEL},
    {"long", required_argument, NULL, OPTION_LONG},
    {"only", required_argument, NULL, OPTION_ONLY},
    {"options", required_argument, NULL, OPTION_OPTIONS},
    {"proved", no_argument, NULL, OPTION_PROVED},
    {"repeat", required_argument, NULL, OPTION_REPEAT},
    {"resume", required_argument, NULL, OPTION_RESUME},
    {"save", required_argument, NULL, OPTION_SAVE},
    {"speed", no_argument, NULL, OPTION_SPEED},
    {"target", required_argument, NULL, OPTION_TARGET},
};

bool parse_sizes(const char *text, size_t *sizes, size_t capacity, size_t *count) {
    for (*count = 0; *count < capacity && isdigit((unsigned char)*text); text++) {
        char *end;
        errno = 0;
        sizes[(*count)++] = strtoull(text, &end, 10);
        if (errno || (*end != ',' && *end != 'x'))
            return !errno && !*end;
        text = end;
    }
    return false;
}

static int parse_extents(const char *option, const char *text, extents *result) {
    size_t count;
    *result = (extents){0};
    if (!parse_sizes(text, result->size, 3, &count))
        return wrong_call("%s takes one to three whole numbers, as in 640,480, not '%s'", option,
                          text);
    result->dimensions = (uint32_t)count;
    return EXIT_OK;
}

static int parse_bounds(const char *text, quoin_bounds *bounds) {
    static const char *const names[] = {[QUOIN_BOUNDS_REPORT] = "report",
                                        [QUOIN_BOUNDS_CONTAIN] = "contain",
                                        [QUOIN_BOUNDS_OFF] = "off"};
    for (size_t i = 0; i < COUNT(names); i++) {
        if (strcmp(text, names[i]) == 0) {
            *bounds = (quoin_bounds)i;
            return EXIT_OK;
        }
    }
    return wrong_call("--bounds is report, contain or off, not '%s'", text);
}

static int parse_seconds(const char *text, double *seconds) {
    char *end;
    *seconds = strtod(text, &end);
    if (*end || !(*seconds > 0 && *seconds <= 600))
        return wrong_call("--long takes seconds, above 0 and up to 600, not '%s'", text);
    return EXIT_OK;
}

/* Quotes the value, so that it stays one word whatever it holds. */
static void add_build_option(call *c, char letter, const char *value) {
    append(&c->build_options, " -%c \"", letter);
    for (; *value; value++)
        append(&c->build_options, "%s%c", strchr("\"\\", *value) ? "\\" : "", *value);
    append(&c->build_options, "\"");
}

static int take_option(call *c, int code, const char *value) {
    size_t count;
    switch (code) {
    case 1: c->words[c->word_count++] = value; break;
    case 'D':
    case 'I': add_build_option(c, (char)code, value); break;
    case 'h': c->help = true; break;
    case 'o': c->output = value; break;
    case OPTION_AFTER: c->after = value; break;
    case OPTION_BOUNDS: return parse_bounds(value, &c->bounds);
    case OPTION_DEVICE: c->device = value; break;
    case OPTION_GROUP_SIZE: return parse_extents("--group-size", value, &c->group_size);
    case OPTION_GROUPS: return parse_extents("--groups", value, &c->groups);
    case OPTION_IR_TARGET: c->ir_target = value; break;
    case OPTION_ITEMS: return parse_extents("--items", value, &c->items);
    case OPTION_EXPLAIN: c->explain = true; break;
    case OPTION_PROVED: c->proved = true; break;
    case OPTION_JSON: c->json = true; break;
    case OPTION_KERNEL: c->kernel = value; break;
    case OPTION_LONG: return parse_seconds(value, &c->long_seconds);
    case OPTION_ONLY: c->only = value; break;
    case OPTION_OPTIONS: append(&c->build_options, " %s", value); break;
    case OPTION_RESUME: c->resume = value; break;
    case OPTION_SAVE: c->saves[c->save_count++] = value; break;
    case OPTION_SPEED: c->speed = true; break;
    case OPTION_TARGET: c->target = value; break;
    case OPTION_REPEAT:
        if (!parse_sizes(value, &c->repeat, 1, &count) || !c->repeat)
            return wrong_call("--repeat takes a count of 1 or more, not '%s'", value);
    }
    return EXIT_OK;
}

int call_parse(const command *chosen, int argc, char **argv, call *c) {
    *c = (call){.arguments = argv,
                .words = resize(NULL, (size_t)argc * sizeof(char *)),
                .saves = resize(NULL, (size_t)argc * sizeof(char *)),
                .repeat = 1};
    struct option accepted[COUNT(long_options) + 2] = {{"help", no_argument, NULL, 'h'}};
    for (size_t i = 0, used = 1; i < COUNT(long_options); i++)
        for (size_t k = 0; k < COUNT(chosen->options); k++)
            if (chosen->options[k] == long_options[i].val)
                accepted[used++] = long_options[i];

    /* The dash makes getopt return other words in order, and the colon makes it report a missing
     * value apart from an unknown option. */
    char letters[16];
    snprintf(letters, sizeof letters, "-:h%s", chosen->letters ? chosen->letters : "");
    opterr = 0;
    for (int at = optind, code; (code = getopt_long(argc, argv, letters, accepted, NULL)) != -1;
         at = optind) {
        if (code == ':')
            return wrong_call("'%s' needs a value", argv[at]);
        if (code == '?')
            return wrong_call("%s has no option '%s'", chosen->name, argv[at]);
        int status = take_option(c, code, optarg);
        if (status || c->help)
            return status;
    }
    while (optind < argc)
        c->words[c->word_count++] = argv[optind++];

    if (c->word_count < chosen->least_words)
        return wrong_call("%s needs a file", chosen->name);
    if (c->word_count > chosen->most_words)
        return wrong_call("%s did not expect '%s'", chosen->name, c->words[chosen->most_words]);
    return EXIT_OK;
}

void call_release(call *c) {
    free(c->words);
    free(c->saves);
    free(c->build_options);
}
