/* job.c: the shared memory that holds one job at a time, and the comparison of its results. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "ordinary.h"

static const size_t capacity_words = (size_t)1 << 29, alignment_words = 1024;
static const double tolerance = 2e-4;

static uint32_t *memory;
static size_t used_words;
static uint64_t random_state;

void shared_memory_open(void) {
    memory = mmap(NULL, 4 * capacity_words, PROT_READ | PROT_WRITE,
                  MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        die("out of memory");
}

void *shared_words(size_t words) {
    uint32_t *start = memory + used_words;
    used_words += (words + alignment_words - 1) / alignment_words * alignment_words;
    if (used_words > capacity_words)
        die("a job needs more than the shared memory");
    return start;
}

uint32_t random_word(void) {
    random_state = random_state * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)(random_state >> 32);
}

job *job_create(const workload *work, scale size) {
    used_words = 0;
    random_state = 1;
    job *self = shared_words(sizeof *self / 4 + 1);
    *self = (job){.name = work->name};
    work->lay_out(self, work->n[size]);
    return self;
}

bool argument_is_result(const argument *self) {
    return self->role == OUTPUT || self->role == UPDATED;
}

size_t job_result_words(const job *self) {
    size_t words = 0;
    for (unsigned i = 0; i < self->argument_count; i++)
        words += argument_is_result(&self->arguments[i]) ? self->arguments[i].words : 0;
    return words;
}

static double as_float(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* A sum may cancel, so its error is also measured against the size of a typical value. */
static size_t first_float_difference(const uint32_t *ours, const uint32_t *theirs, size_t words) {
    double typical = 0;
    for (size_t i = 0; i < words; i++)
        typical += fabs(as_float(theirs[i]));
    typical = isfinite(typical) ? typical / (double)words : 0;
    size_t i = 0;
    while (i < words && isfinite(as_float(theirs[i])) &&
           fabs(as_float(ours[i]) - as_float(theirs[i])) <=
               tolerance * (fabs(as_float(theirs[i])) + typical))
        i++;
    return i;
}

static size_t first_difference(const uint32_t *ours, const uint32_t *theirs, size_t words) {
    size_t i = 0;
    while (i < words && ours[i] == theirs[i])
        i++;
    return i;
}

bool job_results_agree(const job *self, const uint32_t *ours, const uint32_t *theirs) {
    for (unsigned a = 0; a < self->argument_count; a++) {
        const argument *result = &self->arguments[a];
        if (!argument_is_result(result))
            continue;
        size_t i = result->is_float ? first_float_difference(ours, theirs, result->words)
                                    : first_difference(ours, theirs, result->words);
        if (i < result->words) {
            fprintf(stderr, "%s: word %zu of argument %u is %.10g on Quoin, %.10g on the peer\n",
                    self->name, i, a, result->is_float ? as_float(ours[i]) : ours[i],
                    result->is_float ? as_float(theirs[i]) : theirs[i]);
            return false;
        }
        ours += result->words;
        theirs += result->words;
    }
    return true;
}
