/* Times the same kernels on Quoin, with its default settings, and on PoCL at its best.
 *
 * PoCL reads its settings once, so each installation and setting gets a process of its
 * own. Quoin is timed before and after each. Every figure is the least that was seen.
 */
#include <cblas.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench.h"

enum { MAX_WORKLOADS = 32, MAX_INSTALLATIONS = 4, TEXT_BYTES = 160, COLD_ROUNDS = 2 };
enum { WIDE_INDEX = 1, UNROLLED = 2, ANY_GROUP = 4, FAST_MATH = 8, TUNING_COUNT = 16 };

static const double round_seconds = 0.002, timing_seconds = 0.06;
static const struct setting {
    const char *method, *affinity;
    long least_version;
} settings[] = {{"loopvec", "0", 0}, {"loopvec", "1", 0}, {"cbs", "1", 4}};

/* Seconds; 0 where nothing was measured. */
typedef struct figures {
    double launch[MAX_WORKLOADS], cold[MAX_WORKLOADS];
    double first; /* the cold time of a process's first program */
    char tuning[MAX_WORKLOADS][TEXT_BYTES];
} figures;

static bool chosen[MAX_WORKLOADS];
static void *quoin_results[MAX_WORKLOADS];

void *allocate(size_t bytes) {
    void *memory = calloc(1, bytes);
    if (!memory)
        die("out of memory");
    return memory;
}

static bool keep_least(double *least, double seconds) {
    if (*least > 0 && *least <= seconds)
        return false;
    *least = seconds;
    return true;
}

static size_t index_of(const char *name) {
    return (size_t)(workload_find(name) - workloads);
}

static const char *options_for(unsigned tuning) {
    static char options[TEXT_BYTES];
    snprintf(options, sizeof options, "-DINDEX=%s%s", tuning & WIDE_INDEX ? "size_t" : "int",
             tuning & FAST_MATH ? " -cl-fast-relaxed-math" : "");
    return options;
}

/* Valid until the next call. A new salt renames each kernel's parameter n, and so makes a kernel
 * that no cache has seen. */
static const char *source_for(const workload *work, unsigned tuning, double salt) {
    static char source[32768];
    char *text = workload_source(work);
    snprintf(source, sizeof source, "#define n n_%.0f\n#define UNROLL %s\n%s", salt,
             tuning & UNROLLED ? "_Pragma(\"unroll\")" : "", text);
    free(text);
    return source;
}

/* Seconds for each launch, in batches long enough to hide the wait at their end. */
static double time_launches(const library *with, const workload *work, bool states_group) {
    double least = 0, end = now_seconds() + timing_seconds;
    for (int launches = 1, round = 0; round < 3 || now_seconds() < end; round++) {
        double start = now_seconds();
        with->run(work, states_group, launches);
        keep_least(&least, (now_seconds() - start) / launches);
        launches = (int)fmin(1 + round_seconds / least, 4096);
    }
    return least;
}

/* Leaves the result of one launch on fresh data. */
static double measure(const library *with, const workload *work, unsigned tuning, void *result) {
    with->build(work, source_for(work, tuning, 0), options_for(tuning));
    with->load(work);
    with->run(work, !(tuning & ANY_GROUP), 1);
    with->read(work, result);
    return time_launches(with, work, !(tuning & ANY_GROUP));
}

static double cold_seconds(const library *with, const workload *work) {
    const char *source = source_for(work, 0, 1e9 * now_seconds());
    with->load(work);
    double start = now_seconds();
    with->build(work, source, options_for(0));
    with->run(work, true, 1);
    return now_seconds() - start;
}

static void measure_cold(const library *with, figures *best) {
    keep_least(&best->first, cold_seconds(with, workload_find("saxpy")));
    for (size_t w = 0; w < workload_count; w++) {
        for (int round = 0; chosen[w] && round < COLD_ROUNDS; round++)
            keep_least(&best->cold[w], cold_seconds(with, &workloads[w]));
    }
}

static void measure_quoin(figures *best, bool is_first) {
    const char *description = quoin_library.open();
    if (is_first) {
        printf("Quoin on %s\n", description);
        measure_cold(&quoin_library, best);
    }
    for (size_t w = 0; w < workload_count; w++) {
        if (!chosen[w])
            continue;
        void *result = allocate(4 * workloads[w].buffers[0].words);
        keep_least(&best->launch[w], measure(&quoin_library, &workloads[w], 0, result));
        if (quoin_results[w] && !workload_agrees(&workloads[w], result, quoin_results[w]))
            die("%s: two of Quoin's results differ", workloads[w].name);
        free(quoin_results[w]);
        quoin_results[w] = result;
    }
    quoin_library.close();
}

/* Tries each change to the best tuning so far, until none helps. PoCL's first result must agree
 * with Quoin's. A later one that does not is then PoCL's mistake, and its time is left out. */
static void tune_pocl(size_t w, const char *name, figures *best) {
    const workload *work = &workloads[w];
    char *text = workload_source(work);
    unsigned useful = (strstr(text, "INDEX") ? WIDE_INDEX : 0) |
                      (strstr(text, "UNROLL") ? UNROLLED : 0) |
                      (work->needs_group ? 0 : ANY_GROUP) | (strstr(text, "float") ? FAST_MATH : 0);
    void *result = allocate(4 * work->buffers[0].words);
    bool tried[TUNING_COUNT] = {false};
    double least = 0;
    for (unsigned kept = 0, change = 0; change < TUNING_COUNT; change = change ? 2 * change : 1) {
        unsigned tuning = kept ^ (change & useful);
        if (tried[tuning])
            continue;
        tried[tuning] = true;
        double seconds = measure(&pocl_library, work, tuning, result);
        if (!workload_agrees(work, result, quoin_results[w])) {
            if (best->launch[w] <= 0)
                die("%s: Quoin's result differs from that of %s", work->name, name);
            if (!(tuning & FAST_MATH))
                printf("%s: left out, since it differs from PoCL's first result\n", work->name);
            continue;
        }
        if (keep_least(&best->launch[w], seconds))
            snprintf(best->tuning[w], TEXT_BYTES, "%s%s%s%s%s", name,
                     tuning & WIDE_INDEX ? ", size_t" : "", tuning & UNROLLED ? ", unrolled" : "",
                     tuning & ANY_GROUP ? ", its own group size" : "",
                     tuning & FAST_MATH ? ", fast math" : "");
        if (keep_least(&least, seconds)) {
            kept = tuning;
            change = 0;
        }
    }
    free(result);
    free(text);
}

static void measure_pocl(const char *installation, const struct setting *setting, figures *best) {
    fflush(stdout);
    pid_t child = fork();
    if (child == 0) {
        if (installation)
            setenv("OCL_ICD_VENDORS", installation, 1);
        setenv("POCL_WORK_GROUP_METHOD", setting->method, 1);
        setenv("POCL_AFFINITY", setting->affinity, 1);
        const char *version = pocl_library.open();
        if (strtol(version, NULL, 10) < setting->least_version)
            _exit(0);
        char name[TEXT_BYTES / 2];
        snprintf(name, sizeof name, "PoCL %s, %s%s", version, setting->method,
                 *setting->affinity == '1' ? ", pinned" : "");
        printf("%s\n", name);
        fflush(stdout);
        if (setting == settings)
            measure_cold(&pocl_library, best);
        for (size_t w = 0; w < workload_count; w++)
            if (chosen[w])
                tune_pocl(w, name, best);
        pocl_library.close();
        fflush(stdout);
        _exit(0);
    }
    int status = 1;
    if (child < 0 || waitpid(child, &status, 0) < 0 || status != 0)
        die("PoCL's run failed");
}

/* Gives the seconds, after checking Quoin's product of the workload's matrices. */
static double measure_openblas(const workload *work, const void *product) {
    float *c = workload_data(work, 0), *a = workload_data(work, 1), *b = workload_data(work, 2);
    int n = work->n;
    double least = 0;
    for (double end = now_seconds() + 8 * timing_seconds, start; (start = now_seconds()) < end;) {
        cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, n, n, n, 1, a, n, b, n, 0, c, n);
        keep_least(&least, now_seconds() - start);
    }
    if (!workload_agrees(work, product, c))
        die("%s: Quoin's result differs from OpenBLAS's", work->name);
    free(a);
    free(b);
    free(c);
    return least;
}

/* Both the textbook kernel and the one that Quoin installs. */
static void report_matmul(size_t w, double textbook_seconds) {
    const workload *work = &workloads[w];
    void *product = allocate(4 * work->buffers[0].words);
    quoin_matmul_library.open();
    double installed_seconds = measure(&quoin_matmul_library, work, 0, product);
    quoin_matmul_library.close();
    double seconds = measure_openblas(work, product);
    printf("\n%-14s %10s %10s %7s\n", "matmul, us", "Quoin", "OpenBLAS", "ratio");
    printf("%-14s %10.0f %10.0f %7.2f\n", "sgemm", 1e6 * textbook_seconds, 1e6 * seconds,
           seconds / textbook_seconds);
    printf("%-14s %10.0f %10.0f %7.2f\n", "shipped", 1e6 * installed_seconds, 1e6 * seconds,
           seconds / installed_seconds);
    free(product);
}

static void report_launches(const figures *ours, const figures *theirs) {
    double logs[UNRANKED + 1] = {0};
    int counts[UNRANKED + 1] = {0};
    printf("\n%-14s %10s %10s %7s  %s\n", "launch, us", "Quoin", "PoCL", "ratio", "PoCL's best");
    for (size_t w = 0; w < workload_count; w++) {
        if (!chosen[w])
            continue;
        double ratio = theirs->launch[w] / ours->launch[w];
        printf("%-14s %10.2f %10.2f %7.2f  %s\n", workloads[w].name, 1e6 * ours->launch[w],
               1e6 * theirs->launch[w], ratio, theirs->tuning[w]);
        if (ratio > 0) {
            logs[workloads[w].category] += log(ratio);
            counts[workloads[w].category]++;
        }
    }
    if (counts[CLASSIC] && counts[IRREGULAR])
        printf("geometric means: %d classic %.2f, %d irregular %.2f, together %.2f\n",
               counts[CLASSIC], exp(logs[CLASSIC] / counts[CLASSIC]), counts[IRREGULAR],
               exp(logs[IRREGULAR] / counts[IRREGULAR]),
               exp((logs[CLASSIC] + logs[IRREGULAR]) / (counts[CLASSIC] + counts[IRREGULAR])));
}

/* The last column is Quoin's own work over the rest, which is the C compiler's. */
static void report_cold(const figures *ours, const figures *theirs) {
    printf("\n%-14s %10s %10s %7s %12s %13s\n", "cold, ms", "Quoin", "PoCL", "ratio", "translation",
           "over the rest");
    printf("%-14s %10.1f %10.1f %7.2f\n", "first program", 1e3 * ours->first, 1e3 * theirs->first,
           theirs->first / ours->first);
    for (size_t w = 0; w < workload_count; w++) {
        if (ours->cold[w] <= 0)
            continue;
        const char *source = source_for(&workloads[w], 0, 0);
        double own = 0;
        for (int round = 0; round < 5; round++)
            keep_least(&own, quoin_translation_seconds(&workloads[w], source, options_for(0)));
        printf("%-14s %10.1f %10.1f %7.2f %12.2f %13.3f\n", workloads[w].name, 1e3 * ours->cold[w],
               1e3 * theirs->cold[w], theirs->cold[w] / ours->cold[w], 1e3 * own,
               own / (ours->cold[w] - own));
    }
}

int main(int count, char **arguments) {
    const char *installations[MAX_INSTALLATIONS] = {NULL}; /* the first is the system's */
    size_t installation_count = 1;
    bool is_alone = false, chooses = false;
    for (int i = 1; i < count; i++) {
        if (strcmp(arguments[i], "--alone") == 0)
            is_alone = true;
        else if (strcmp(arguments[i], "--pocl") == 0 && i + 1 < count &&
                 installation_count < MAX_INSTALLATIONS)
            installations[installation_count++] = arguments[++i];
        else if (arguments[i][0] != '-')
            chosen[index_of(arguments[i])] = chooses = true;
        else
            die("usage: %s [--alone] [--pocl ANOTHER.icd]... [WORKLOAD]...", arguments[0]);
    }
    for (size_t w = 0; w < workload_count; w++)
        chosen[w] |= !chooses;

    static figures ours;
    figures *theirs =
        mmap(NULL, sizeof *theirs, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (theirs == MAP_FAILED)
        die("out of memory");
    measure_quoin(&ours, true);
    for (size_t i = 0; !is_alone && i < installation_count; i++) {
        for (size_t m = 0; m < sizeof settings / sizeof *settings; m++) {
            measure_pocl(installations[i], &settings[m], theirs);
            measure_quoin(&ours, false);
        }
    }
    report_launches(&ours, theirs);
    report_cold(&ours, theirs);
    size_t matmul = index_of("sgemm");
    if (chosen[matmul])
        report_matmul(matmul, ours.launch[matmul]);
    return 0;
}
