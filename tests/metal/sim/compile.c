/* compile.c: runs clang on MSL, and keeps the results on disk by a hash of all that went in.
 *
 * Files appear by rename, so any number of processes may share the folder.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tokens.h"

extern const quoin_embedded_file sim_header_files[];

enum { MAX_WORDS = 48, MAX_MESSAGE_BYTES = 8192 };

typedef struct command {
    const char *words[MAX_WORDS];
    size_t count;
} command;

static void add_words(command *c, const char *const *words) {
    while (*words)
        c->words[c->count++] = *words++;
    c->words[c->count] = NULL;
}
#define ADD_WORDS(c, ...) add_words(c, (const char *const[]){__VA_ARGS__, NULL})

static uint64_t hash_text(uint64_t hash, const char *text) {
    do
        hash = (hash ^ (unsigned char)*text) * UINT64_C(0x100000001b3);
    while (*text++);
    return hash;
}

static const char *cache_folder(void) {
    const char *folder = getenv("QUOIN_METAL_SIM_CACHE");
    return folder && *folder ? folder : SIM_CACHE;
}

static char *read_messages(const char *path) {
    char *text = sim_alloc(MAX_MESSAGE_BYTES + 1);
    FILE *file = fopen(path, "re");
    if (file) {
        text[fread(text, 1, MAX_MESSAGE_BYTES, file)] = '\0';
        fclose(file);
    }
    return text;
}

/* Compiles the text to `output`. Gives NULL, or the compiler's messages. */
static char *run_clang(command c, const char *text, const char *output) {
    static _Atomic unsigned runs;
    char *input = NULL, *partial = NULL, *log = NULL;
    sim_add(&partial, "%s.%d.%u", output, (int)getpid(), runs++);
    sim_add(&input, "%s.in", partial);
    sim_add(&log, "%s.log", partial);
    mkdir(cache_folder(), 0777);
    FILE *file = fopen(input, "we");
    SIM_REQUIRE(file && fputs(text, file) >= 0 && fclose(file) == 0, "cannot write %s", input);
    ADD_WORDS(&c, "-", "-o", partial);

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, input, O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log, O_WRONLY | O_CREAT, 0666);
    /* The program's own environment may be set up to break compilers, so clang gets a clean one. */
    char *const environment[] = {"PATH=/usr/bin:/bin", NULL};
    pid_t child;
    SIM_REQUIRE(
        posix_spawn(&child, c.words[0], &actions, NULL, (char *const *)c.words, environment) == 0,
        "cannot run %s", c.words[0]);
    posix_spawn_file_actions_destroy(&actions);
    while (waitpid(child, NULL, 0) < 0 && errno == EINTR)
        continue;

    char *messages = rename(partial, output) == 0 ? NULL : read_messages(log);
    unlink(input);
    unlink(log);
    free(input);
    free(partial);
    free(log);
    return messages;
}

static void add_flags(command *c, const sim_source *source, bool optimize) {
    static const char *const versions[] = {"-D__METAL_VERSION__=300", "-D__METAL_VERSION__=310",
                                           "-D__METAL_VERSION__=320"};
    ADD_WORDS(c, SIM_CLANG, "-cl-std=clc++2021", "-cl-no-stdinc", "-nostdinc", "-Xclang",
              "-cl-ext=-all,+cl_khr_fp16,+__opencl_c_generic_address_space", "-fPIC", "-mfma",
              "-mf16c", "-fno-strict-aliasing", "-fvisibility=hidden", "-fno-caret-diagnostics",
              "-ferror-limit=5", "-Werror=unknown-attributes", "-Werror=zero-length-array",
              "-Werror=return-type", "-Werror=pre-c++17-compat",
              versions[source->language - SIM_LANGUAGE_3_0],
              source->precise_functions ? "-DSIM_MATH=precise" : "-DSIM_MATH=fast",
              source->has_simd ? "-DSIM_SIMD=1" : "-DSIM_SIMD=0",
              source->safe_math ? "-ffp-contract=on" : "-cl-fast-relaxed-math");
    /* By the time a kernel is optimized, it has run with the checks for a while. */
    if (optimize)
        ADD_WORDS(c, "-O2");
    else
        ADD_WORDS(c, "-O0", "-fsanitize-minimal-runtime", "-fno-sanitize-link-runtime",
                  "-fsanitize=alignment,array-bounds,signed-integer-overflow,"
                  "integer-divide-by-zero");
}

/* Gives the path of the precompiled standard library for these flags. */
static char *prepare_header(command c, uint64_t hash) {
    char *path = NULL, *text = NULL;
    sim_add(&path, "%s/%016lx.pch", cache_folder(), hash);
    if (access(path, R_OK) == 0)
        return path;
    sim_add(&text, "extern \"C\" {\n%s}\n", sim_header_files[0].text);
    for (const quoin_embedded_file *file = sim_header_files + 1; file->name; file++)
        sim_add(&text, "#line 1 \"%s\"\n%s", file->name, file->text);
    ADD_WORDS(&c, "-S", "-Xclang", "-emit-pch", "-Xclang", "-fpch-instantiate-templates", "-x",
              "clcpp");
    char *messages = run_clang(c, text, path);
    SIM_REQUIRE(!messages, "clang refused the simulator's standard library:\n%s", messages);
    free(text);
    return path;
}

/* Kernels call this library, and the math library behind it. */
static void publish_symbols(void) {
    Dl_info self;
    SIM_REQUIRE(__builtin_cpu_supports("fma"), "the simulator needs a processor with FMA and F16C");
    SIM_REQUIRE(dladdr(&sim, &self) && dlopen(self.dli_fname, RTLD_NOW | RTLD_GLOBAL),
                "cannot publish the simulator's symbols");
}

void *sim_compile(const sim_source *source, bool optimize, char **messages) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, publish_symbols);
    command c = {0};
    add_flags(&c, source, optimize);
    uint64_t hash = hash_text(UINT64_C(0xcbf29ce484222325), SIM_CLANG_VERSION);
    for (size_t i = 0; i < c.count; i++)
        hash = hash_text(hash, c.words[i]);
    for (const quoin_embedded_file *file = sim_header_files; file->name; file++)
        hash = hash_text(hash, file->text);

    char *text = NULL, *path = NULL;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    SIM_REQUIRE(stream, "the simulator is out of memory");
    sim_rewrite(source, stream);
    fclose(stream);
    sim_add(&path, "%s/%016lx.so", cache_folder(), hash_text(hash, text));
    if (access(path, R_OK) != 0) {
        char *header = prepare_header(c, hash);
        ADD_WORDS(&c, "-Xclang", "-include-pch", "-Xclang", header, "-Xclang", "-fno-validate-pch",
                  "-shared", "-nostdlib", "-x", "clcpp");
        *messages = run_clang(c, text, path);
        free(header);
    }
    void *module = *messages ? NULL : dlopen(path, RTLD_NOW | RTLD_LOCAL);
    SIM_REQUIRE(module || *messages, "cannot load a kernel: %s", dlerror());
    free(text);
    free(path);
    return module;
}
