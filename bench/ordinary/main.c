/* main.c: chooses the drivers, and times each kernel on them in turns. */
#include <errno.h>
#include <ftw.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "ordinary.h"

enum { MAX_INSTALLATIONS = 3, MAX_WORKERS = 1 + 5 * MAX_INSTALLATIONS, MAX_ROUNDS = 99 };
enum { FOLDER_BYTES = 4096, MAX_LAUNCHES = 200 };

static const char usage[] =
    "usage: ordinary_bench gpu|cpu|cold [OPTION]... [PART OF A KERNEL'S NAME]...\n"
    "  gpu             launches, against NVIDIA's OpenCL\n"
    "  cpu             launches, against PoCL at its best\n"
    "  cold            compiling and a first launch on the CPU with empty caches, against PoCL\n"
    "  --markdown      print the table in Markdown\n"
    "  --rounds N      time each kernel N times; the default is 7, or 1 for cold\n"
    "  --least         take the least of the rounds instead of their median, on a busy machine\n"
    "  --pocl FILE     also try the PoCL that this .icd file names\n"
    "  --quoin FILE    use the Quoin that this .icd file names, instead of this build's";

static const double round_seconds = 0.01;
/* A peer's setting is dropped once it is this much slower than the peer's best. */
static const double hopeless_ratio = 1.5;
/* A NaN. Each worker adds its number, so that integers which nobody wrote differ too. */
static const uint32_t poison = 0x7fdead00;

/* On a processor with AVX-512, PoCL runs some kernels faster without it. */
static const struct setting {
    const char *method;
    bool pinned, avoids_avx512;
    long least_version;
} pocl_settings[] = {{"loopvec", false, false, 0},
                     {"loopvec", true, false, 0},
                     {"cbs", true, false, 4},
                     {"loopvec", true, true, 0},
                     {"cbs", true, true, 4}};

typedef struct options {
    scale scale;
    bool is_markdown, takes_least;
    int rounds;
    const char *quoin_icd, *pocl_icds[MAX_INSTALLATIONS];
    size_t pocl_count;
    bool chosen[MAX_WORKLOADS];
} options;

/* Quoin's worker is the first. */
typedef struct team {
    worker workers[MAX_WORKERS];
    size_t count;
} team;

/* One way to run a job. */
typedef struct contender {
    const worker *worker;
    bool own_group, dropped;
    double seconds[MAX_ROUNDS], least;
} contender;

static double summarise(const options *asked, double *seconds) {
    qsort(seconds, (size_t)asked->rounds, sizeof *seconds, compare_doubles);
    return seconds[asked->takes_least ? 0 : asked->rounds / 2];
}

static bool team_add(team *self, driver with, const char *caches) {
    char folder[FOLDER_BYTES];
    snprintf(folder, sizeof folder, "%s/%zu", caches, self->count);
    with.cache_folder = folder;
    bool started = worker_start(&self->workers[self->count], &with);
    self->count += started;
    return started;
}

static bool has_avx512(void) {
#ifdef __x86_64__
    return __builtin_cpu_supports("avx512f");
#else
    return false;
#endif
}

static void team_add_pocl(team *self, const options *asked, const char *icd, const char *caches) {
    size_t count = asked->scale == SCALE_COLD ? 1 : sizeof pocl_settings / sizeof *pocl_settings;
    for (const struct setting *each = pocl_settings; each < pocl_settings + count; each++) {
        if (self->workers[self->count - 1].major_version < each->least_version ||
            (each->avoids_avx512 && !has_avx512()))
            continue;
        driver with = {DRIVER_POCL, .icd_file = icd, .method = each->method, .pinned = each->pinned,
                       .avoids_avx512 = each->avoids_avx512};
        if (!team_add(self, with, caches))
            die("no PoCL was found through %s", icd ? icd : "the system's OpenCL loader");
    }
}

/* False if a GPU is asked for, and there is none. */
static bool team_start(team *self, const options *asked, const char *caches) {
    bool on_gpu = asked->scale == SCALE_GPU;
    self->count = 0;
    if (!team_add(self, (driver){DRIVER_QUOIN, on_gpu, .icd_file = asked->quoin_icd}, caches)) {
        if (on_gpu)
            return false;
        die("Quoin's driver was not found through %s", asked->quoin_icd);
    }
    /* Containers often have NVIDIA's library without the file that names it. */
    if (on_gpu && !team_add(self, (driver){DRIVER_NVIDIA, .on_gpu = true}, caches) &&
        !team_add(self, (driver){DRIVER_NVIDIA, true, .icd_file = NVIDIA_ICD}, caches))
        return false;
    for (size_t i = 0; !on_gpu && i < asked->pocl_count; i++)
        team_add_pocl(self, asked, asked->pocl_icds[i], caches);
    return true;
}

static void team_stop(team *self) {
    while (self->count)
        worker_stop(&self->workers[--self->count]);
}

static void print_title(const team *self, const table *results) {
    const char *bounds = getenv("QUOIN_OPENCL_BOUNDS");
    printf("Quoin on %s, with %s bounds checks\n", self->workers[0].device,
           bounds ? bounds : "its driver's default");
    for (size_t i = 1; i < self->count; i++)
        printf("%s on %s\n", self->workers[i].name, self->workers[i].device);
    table_print_head(results);
}

/* Runs the job once on each worker, and compares the results with Quoin's. The workers run together
 * unless `seconds` asks for their times. Quoin always keeps the job's group size. */
static bool run_first(const team *self, const job *work, bool own_group, double *seconds) {
    uint32_t *results[MAX_WORKERS] = {NULL};
    bool ok = true;
    for (size_t i = 0; i < self->count; i++) {
        results[i] = shared_words(job_result_words(work));
        worker_send(&self->workers[i], &(request){REQUEST_FIRST, work, own_group && i > 0,
                                                  results[i], .poison = poison + (uint32_t)i});
        if (seconds) {
            seconds[i] = worker_reply(&self->workers[i]);
            ok &= seconds[i] >= 0;
        }
    }
    for (size_t i = 0; !seconds && i < self->count; i++)
        ok &= worker_reply(&self->workers[i]) >= 0;
    for (size_t i = 1; ok && i < self->count; i++)
        ok = job_results_agree(work, results[0], results[i]);
    return ok;
}

static double time_launches(contender *self, const job *work) {
    int launches = (int)fmin(1 + round_seconds / self->least, MAX_LAUNCHES);
    worker_send(self->worker,
                &(request){REQUEST_TIME, work, self->own_group, .launches = launches});
    double seconds = worker_reply(self->worker);
    self->least = fmin(self->least, seconds);
    return seconds;
}

static void drop_hopeless(contender *peers, size_t count) {
    for (size_t i = 0; i < count; i++)
        for (size_t other = 0; other < count; other++)
            peers[i].dropped |= peers[i].least > hopeless_ratio * peers[other].least;
}

/* A first round, which is not kept, finds how many launches fill one. */
static bool run_rounds(const options *asked, const job *work, contender *all, size_t count) {
    for (int round = 0; round <= asked->rounds; round++) {
        for (contender *each = all; each < all + count; each++) {
            double seconds = each->dropped ? INFINITY : time_launches(each, work);
            if (seconds < 0)
                return false;
            each->seconds[round ? round - 1 : 0] = seconds;
        }
        if (round > 0)
            drop_hopeless(all + 1, count - 1);
    }
    return true;
}

static table_row measure_launches(const team *self, const options *asked, const workload *kind) {
    const job *work = job_create(kind, asked->scale);
    bool tries_own_group = asked->scale == SCALE_CPU && !work->needs_group;
    contender all[2 * MAX_WORKERS] = {{.worker = self->workers, .least = INFINITY}};
    size_t count = 1;
    for (size_t i = 1; i < self->count; i++)
        for (int own = 0; own <= tries_own_group; own++)
            all[count++] = (contender){&self->workers[i], own, .least = INFINITY};
    table_row result = {.name = kind->name};
    result.failed = !run_first(self, work, false, NULL) ||
                    (tries_own_group && !run_first(self, work, true, NULL)) ||
                    !run_rounds(asked, work, all, count);
    if (result.failed)
        return result;
    result.ours = summarise(asked, all[0].seconds);
    result.theirs = INFINITY;
    for (contender *peer = all + 1; peer < all + count; peer++) {
        double seconds = summarise(asked, peer->seconds);
        if (seconds < result.theirs && count > 2)
            snprintf(result.note, sizeof result.note, "%s%s", peer->worker->name,
                     peer->own_group ? ", its own group size" : "");
        result.theirs = fmin(result.theirs, seconds);
    }
    return result;
}

static bool compare_launches(const options *asked, table *results) {
    team all;
    if (!team_start(&all, asked, CACHE_FOLDER)) {
        printf("The GPU benchmark is skipped: %s finds no GPU\n",
               all.count ? "NVIDIA's OpenCL" : "Quoin");
        team_stop(&all);
        return true;
    }
    print_title(&all, results);
    for (size_t w = 0; w < workload_count; w++) {
        if (!asked->chosen[w])
            continue;
        results->rows[results->count] = measure_launches(&all, asked, &workloads[w]);
        table_print_row(results, &results->rows[results->count++]);
    }
    team_stop(&all);
    return table_print_summary(results);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place) {
    (void)status;
    (void)type;
    (void)place;
    return remove(path);
}

/* Each round has new processes and new caches. Of several peers, the quickest counts. */
static bool compare_cold(const options *asked, table *results) {
    static double ours[MAX_WORKLOADS][MAX_ROUNDS], theirs[MAX_WORKLOADS][MAX_ROUNDS];
    bool failed[MAX_WORKLOADS] = {false};
    for (int round = 0; round < asked->rounds; round++) {
        char caches[] = CACHE_FOLDER "/cold-XXXXXX";
        if (!mkdtemp(caches))
            die("cannot make %s: %s", caches, strerror(errno));
        team all;
        team_start(&all, asked, caches);
        if (round == 0)
            print_title(&all, results);
        if (!run_first(&all, job_create(&warm_up_workload, SCALE_COLD), false, NULL))
            die("the first program failed");
        for (size_t w = 0; w < workload_count; w++) {
            if (!asked->chosen[w])
                continue;
            double seconds[MAX_WORKERS] = {0};
            failed[w] |= !run_first(&all, job_create(&workloads[w], SCALE_COLD), false, seconds);
            qsort(seconds + 1, all.count - 1, sizeof *seconds, compare_doubles);
            ours[w][round] = seconds[0];
            theirs[w][round] = seconds[1];
        }
        team_stop(&all);
        nftw(caches, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    }
    for (size_t w = 0; w < workload_count; w++) {
        if (!asked->chosen[w])
            continue;
        results->rows[results->count] =
            (table_row){workloads[w].name, summarise(asked, ours[w]), summarise(asked, theirs[w]),
                        .failed = failed[w]};
        table_print_row(results, &results->rows[results->count++]);
    }
    return table_print_summary(results);
}

static void choose(options *self, const char *part) {
    bool matched = false;
    for (size_t w = 0; w < workload_count; w++)
        if (strstr(workloads[w].name, part))
            matched = self->chosen[w] = true;
    if (!matched)
        die("no kernel's name contains '%s'", part);
}

static options parse(int count, char **words) {
    static const char *const modes[SCALE_COUNT] = {"cold", "cpu", "gpu"};
    options self = {.quoin_icd = QUOIN_ICD, .pocl_count = 1};
    while (self.scale < SCALE_COUNT && (count < 2 || strcmp(words[1], modes[self.scale]) != 0))
        self.scale++;
    long rounds = self.scale == SCALE_COLD ? 1 : 7;
    bool chooses = false;
    for (int i = 2; i < count; i++) {
        bool has_value = i + 1 < count;
        if (strcmp(words[i], "--markdown") == 0)
            self.is_markdown = true;
        else if (strcmp(words[i], "--least") == 0)
            self.takes_least = true;
        else if (strcmp(words[i], "--rounds") == 0 && has_value)
            rounds = strtol(words[++i], NULL, 10);
        else if (strcmp(words[i], "--quoin") == 0 && has_value)
            self.quoin_icd = words[++i];
        else if (strcmp(words[i], "--pocl") == 0 && has_value &&
                 self.pocl_count < MAX_INSTALLATIONS)
            self.pocl_icds[self.pocl_count++] = words[++i];
        else if (words[i][0] == '-')
            die("%s", usage);
        else {
            choose(&self, words[i]);
            chooses = true;
        }
    }
    if (self.scale == SCALE_COUNT || rounds < 1 || rounds > MAX_ROUNDS)
        die("%s", usage);
    if (!chooses)
        choose(&self, "");
    self.rounds = (int)rounds;
    return self;
}

int main(int count, char **words) {
    options asked = parse(count, words);
    static table results;
    results.is_markdown = asked.is_markdown;
    results.peer = asked.scale == SCALE_GPU ? "NVIDIA" : "PoCL";
    if (mkdir(CACHE_FOLDER, 0777) && errno != EEXIST)
        die("cannot make %s: %s", CACHE_FOLDER, strerror(errno));
    signal(SIGPIPE, SIG_IGN);
    shared_memory_open();
    return !(asked.scale == SCALE_COLD ? compare_cold : compare_launches)(&asked, &results);
}
