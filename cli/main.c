/* The quoin command: finds the subcommand, and gives help. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "cli.h"

static const command *const commands[] = {&devices_command, &selftest_command, &run_command,
                                          &check_command,   &emit_command,     &cache_command};

static void print_overview(FILE *file) {
    fputs("usage: quoin COMMAND [OPTION]...\n\n"
          "Write a kernel once, in C; run it on Metal, CUDA or the CPU.\n\n",
          file);
    for (size_t i = 0; i < COUNT(commands); i++)
        fprintf(file, "  %-9s %s\n", commands[i]->name, commands[i]->summary);
    fputs("\n'quoin COMMAND --help' describes a command, and 'quoin --version' gives the version.\n"
          "The exit status is 0 for success, 1 for a failure and 2 for a wrong call.\n",
          file);
}

static int dispatch(char *program, int argc, char **argv) {
    if (argc == 0) {
        print_overview(stderr);
        return EXIT_USAGE;
    }
    if (strcmp(argv[0], "--version") == 0) {
        printf("quoin %s\n", quoin_version());
        return EXIT_OK;
    }
    if (strcmp(argv[0], "--help") == 0 || strcmp(argv[0], "-h") == 0 ||
        strcmp(argv[0], "help") == 0) {
        if (argc > 1)
            return dispatch(program, 2, (char *[]){argv[1], "--help", NULL});
        print_overview(stdout);
        return EXIT_OK;
    }
    for (size_t i = 0; i < COUNT(commands); i++) {
        const command *chosen = commands[i];
        if (strcmp(argv[0], chosen->name) != 0)
            continue;
        call c;
        int status = call_parse(chosen, argc, argv, &c);
        c.program = program;
        if (!status && c.help)
            printf("usage: quoin %s\n\n%s", chosen->usage, chosen->help);
        else if (!status)
            status = chosen->run(&c);
        if (status == EXIT_USAGE)
            fprintf(stderr, "usage: quoin %s\n", chosen->usage);
        call_release(&c);
        return status;
    }
    return wrong_call("there is no command '%s'; 'quoin --help' lists them", argv[0]);
}

int main(int argc, char **argv) {
    int status = dispatch(argv[0], argc - 1, argv + 1);
    if (fflush(stdout) != 0 || ferror(stdout))
        return fail("cannot write the output: %s", strerror(errno));
    return status;
}
