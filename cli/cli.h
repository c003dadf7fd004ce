/* cli.h: what the commands share. They use the public API alone.
 *
 * Invariant: results go to standard output and errors to standard error, and a function that
 * returns a status other than EXIT_OK has already said why. Threading: one thread.
 */
#ifndef QUOIN_CLI_H
#define QUOIN_CLI_H

#include <quoin/quoin.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define PRINTF_LIKE(index) __attribute__((format(printf, index, (index) + 1)))

enum { EXIT_OK = 0, EXIT_FAILED = 1, EXIT_USAGE = 2 };

/* The codes of options that have no letter. */
enum {
    OPTION_AFTER = 256,
    OPTION_BOUNDS,
    OPTION_DEVICE,
    OPTION_EXPLAIN,
    OPTION_GROUP_SIZE,
    OPTION_GROUPS,
    OPTION_IR_TARGET,
    OPTION_ITEMS,
    OPTION_JSON,
    OPTION_KERNEL,
    OPTION_LONG,
    OPTION_ONLY,
    OPTION_OPTIONS,
    OPTION_PROVED,
    OPTION_REPEAT,
    OPTION_RESUME,
    OPTION_SAVE,
    OPTION_SPEED,
    OPTION_TARGET
};

#define BUILD_OPTIONS_HELP                                \
    "  -D NAME[=VALUE]    define a macro\n"               \
    "  -I FOLDER          look here for included files\n" \
    "  --options TEXT     other build options, such as -cl-fast-relaxed-math or -Werror\n"

typedef struct extents {
    uint32_t dimensions; /* 0: not given */
    size_t size[3];
} extents;

/* A parsed command line. */
typedef struct call {
    char *program;      /* the name that the process was started by */
    char **arguments;   /* all that follows it, then NULL */
    const char **words; /* what is not an option */
    size_t word_count;
    const char **saves;
    size_t save_count;
    char *build_options; /* from -D, -I and --options; NULL without any */
    const char *device, *kernel, *output, *target, *ir_target, *after, *only, *resume;
    quoin_bounds bounds;
    extents items, groups, group_size;
    size_t repeat;
    double long_seconds; /* 0: not given */
    bool json, help, speed, explain, proved;
} call;

typedef struct command {
    const char *name, *summary;
    const char *usage, *help;
    const char *letters;   /* its short options, as getopt spells them */
    const int options[10]; /* its OPTION_ codes, then 0 */
    size_t least_words, most_words;
    int (*run)(const call *);
} command;

extern const command cache_command, check_command, devices_command, emit_command, run_command,
    selftest_command;

/* argv[0] is the command's name. Release the call whatever the status. */
int call_parse(const command *, int argc, char **argv, call *);
void call_release(call *);

/* Whole numbers with a comma or an x between them. False if there are none, or too many. */
bool parse_sizes(const char *text, size_t *sizes, size_t capacity, size_t *count);

/* These print their message, and return EXIT_FAILED and EXIT_USAGE. */
PRINTF_LIKE(1) int fail(const char *format, ...);
PRINTF_LIKE(1) int wrong_call(const char *format, ...);

/* Consumes the error; NULL gives EXIT_OK. */
int report(quoin_error *error);

/* The same for a program's error. Each diagnostic starts its own line, where editors look for it,
 * and a bad build option gives EXIT_USAGE. */
int report_source(quoin_error *error);

/* Like realloc, but ends the process when memory runs out. */
void *resize(void *memory, size_t size);

/* Appends to a heap string, which may be NULL. */
PRINTF_LIKE(2) void append(char **text, const char *format, ...);

/* Replaces the file whole or not at all. */
int save_file(const char *path, const void *head, size_t head_size, const void *body, size_t size);

/* "1.5 MiB" */
typedef struct byte_text {
    char text[24];
} byte_text;
byte_text format_bytes(uint64_t bytes);

/* The device's description and limits, on indented lines. */
void print_device(const quoin_device_info *info);

#endif
