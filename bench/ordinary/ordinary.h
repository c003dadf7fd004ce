/* ordinary.h: a benchmark of kernels as people write them, on Quoin's OpenCL driver and a peer.
 *
 * Each driver runs in a process of its own, a worker, since PoCL reads its settings only once. The
 * main process never calls OpenCL. It lays out a job in memory that all of them share, and asks the
 * workers in turn to run it.
 */
#ifndef ORDINARY_H
#define ORDINARY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "../common.h"

enum { MAX_ARGUMENTS = 8, MAX_WORKLOADS = 48, NAME_BYTES = 128 };

/* Every scalar and every element has 32 bits. */
typedef struct argument {
    enum {
        SCALAR,
        LOCAL,
        INPUT,
        OUTPUT, /* is poisoned first, so the kernel must write all of it */
        UPDATED /* starts from `data`, and is compared like an output */
    } role;
    bool is_float;
    size_t words;
    void *data;
    uint32_t bits; /* of a scalar */
} argument;

typedef struct job {
    const char *name; /* of the kernel and its file */
    argument arguments[MAX_ARGUMENTS];
    unsigned argument_count, dimensions;
    size_t items[3], group[3];
    bool needs_group; /* or else a driver may choose the size */
} job;

typedef enum scale { SCALE_COLD, SCALE_CPU, SCALE_GPU, SCALE_COUNT } scale;

typedef struct workload {
    const char *name;
    void (*lay_out)(job *, size_t n);
    size_t n[SCALE_COUNT];
} workload;

/* workloads.c */
extern const workload workloads[], warm_up_workload;
extern const size_t workload_count;

/* job.c */
/* Call before the first worker starts. */
void shared_memory_open(void);
/* Uninitialised, and valid until the next job is made. */
void *shared_words(size_t words);
job *job_create(const workload *, scale);
uint32_t random_word(void);
/* A job's results are its outputs and updated buffers, end to end. */
bool argument_is_result(const argument *);
size_t job_result_words(const job *);
/* Prints the first difference. */
bool job_results_agree(const job *, const uint32_t *ours, const uint32_t *theirs);

/* worker.c */
typedef struct driver {
    enum { DRIVER_QUOIN, DRIVER_POCL, DRIVER_NVIDIA } vendor;
    bool on_gpu;
    const char *icd_file; /* NULL: the system's */
    const char *method;   /* PoCL's way to run a group; NULL: its default */
    bool pinned, avoids_avx512;
    const char *cache_folder;
} driver;

typedef struct worker {
    pid_t process;
    int requests, replies;
    char name[NAME_BYTES], device[NAME_BYTES];
    long major_version;
} worker;

typedef struct request {
    enum {
        REQUEST_FIRST, /* build the job, launch it once on fresh buffers, and read its results */
        REQUEST_TIME,  /* launch it again, `launches` times */
        REQUEST_END
    } kind;
    const job *job;
    bool own_group; /* the driver chooses the group size */
    uint32_t *results, poison;
    int launches;
} request;

/* False if the driver or its device is absent. */
bool worker_start(worker *, const driver *);
void worker_send(const worker *, const request *);
/* The seconds that the build and first launch took, or each launch. Negative after a failure. */
double worker_reply(const worker *);
void worker_stop(worker *);

/* table.c */
typedef struct table_row {
    const char *name;
    double ours, theirs; /* seconds */
    char note[2 * NAME_BYTES];
    bool failed;
} table_row;

typedef struct table {
    bool is_markdown;
    const char *peer;
    table_row rows[MAX_WORKLOADS];
    size_t count;
} table;

void table_print_head(const table *);
void table_print_row(const table *, const table_row *);
/* False if a row has failed. */
bool table_print_summary(const table *);

#endif
