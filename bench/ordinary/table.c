/* table.c: prints the results, a row at a time, as plain text or Markdown. */
#include <math.h>
#include <stdio.h>

#include "ordinary.h"

static void print_cells(const table *self, const char *name, const char *ours, const char *theirs,
                        const char *speed, const char *note) {
    if (self->is_markdown)
        printf("| %s | %s | %s | %s |\n", name, ours, theirs, speed);
    else
        printf("%-15s %10s %10s %8s%s%s\n", name, ours, theirs, speed, *note ? "  " : "", note);
    fflush(stdout);
}

void table_print_head(const table *self) {
    char theirs[NAME_BYTES];
    snprintf(theirs, sizeof theirs, "%s, ms", self->peer);
    printf("\n");
    print_cells(self, "", "Quoin, ms", theirs, "Speed", "");
    if (self->is_markdown)
        printf("|---|--:|--:|--:|\n");
}

static void format_time(char *text, double seconds) {
    snprintf(text, NAME_BYTES, "%.*f", seconds < 0.001 ? 3 : seconds < 0.01 ? 2 : 1, 1e3 * seconds);
}

void table_print_row(const table *self, const table_row *line) {
    char ours[NAME_BYTES], theirs[NAME_BYTES], speed[NAME_BYTES] = "FAILED";
    format_time(ours, line->ours);
    format_time(theirs, line->theirs);
    if (!line->failed)
        snprintf(speed, sizeof speed, "%.2fx", line->theirs / line->ours);
    print_cells(self, line->name, ours, theirs, speed, line->note);
}

bool table_print_summary(const table *self) {
    const table_row *worst = NULL;
    double logs = 0;
    size_t counted = 0;
    for (const table_row *line = self->rows; line < self->rows + self->count; line++) {
        if (line->failed)
            continue;
        logs += log(line->theirs / line->ours);
        counted++;
        if (!worst || line->theirs / line->ours < worst->theirs / worst->ours)
            worst = line;
    }
    if (worst)
        printf("\nThe geometric mean of %zu is %.2fx. The worst is %s, at %.2fx.\n", counted,
               exp(logs / (double)counted), worst->name, worst->theirs / worst->ours);
    if (counted < self->count)
        printf("%zu failed, or gave different results.\n", self->count - counted);
    return counted == self->count;
}
