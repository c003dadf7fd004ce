/* Continues a prompt with GPT-2. README.md says how to get a model. */
#include <getopt.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "gpt2.h"

enum { MAX_PROMPT_BYTES = 1 << 15 };

static const char usage[] =
    "usage: gpt2 [--tokens N] [--temperature T] [--seed N] [--logits FILE] FOLDER PROMPT";

static double number(const char *option, const char *text, bool is_whole) {
    char *end;
    double value = strtod(text, &end);
    if (end == text || *end || !(value >= 0 && value < 1e15) || (is_whole && value != floor(value)))
        die("--%s takes a %snumber from 0 to 1e15, and not '%s'", option, is_whole ? "whole " : "",
            text);
    return value;
}

/* Damaged weights give logits that are not finite, or all equal. Their greatest is token 0. */
static void check_logits(const model *m, FILE *copy) {
    float *logits = allocate(m->vocabulary, sizeof *logits);
    check(quoin_read(m->stream, m->logits, 0, logits, m->vocabulary * sizeof *logits));
    size_t finite = 0, equal = 0;
    for (size_t i = 0; i < m->vocabulary; i++) {
        finite += isfinite(logits[i]) != 0;
        equal += logits[i] == logits[0];
    }
    if (finite < m->vocabulary || equal == m->vocabulary)
        die("the logits are not finite, or all equal, so the weights are damaged");
    if (copy &&
        (fwrite(logits, sizeof *logits, m->vocabulary, copy) < m->vocabulary || fflush(copy)))
        die("cannot write the logits");
    deallocate(logits);
}

/* Each step is enqueued before the token of the one before arrives, so the device never waits. */
static void generate(const model *m, const tokenizer *t, size_t begin, size_t end, FILE *logits) {
    int32_t tokens[2];
    quoin_marker *done = model_step(m, 0, begin, &tokens[begin % 2]);
    for (size_t at = begin; at < end; at++) {
        if (logits || at == begin)
            check_logits(m, logits);
        quoin_marker *next = at + 1 < end ? model_step(m, at, 1, &tokens[(at + 1) % 2]) : NULL;
        check(quoin_marker_wait(done));
        quoin_marker_release(done);
        done = next;
        if (tokens[at % 2] == m->last_token)
            break;
        if (tokens[at % 2] == 0)
            check_logits(m, NULL);
        tokenizer_print(t, tokens[at % 2], stdout);
        fflush(stdout);
    }
    check(quoin_stream_sync(m->stream));
    quoin_marker_release(done);
    check_logits(m, NULL);
}

int main(int argc, char **argv) {
    static const struct option options[] = {{"tokens", required_argument, NULL, 'n'},
                                            {"temperature", required_argument, NULL, 't'},
                                            {"seed", required_argument, NULL, 's'},
                                            {"logits", required_argument, NULL, 'l'},
                                            {0}};
    double wanted = 64, temperature = 0, seed = 0;
    FILE *logits = NULL;
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;)
        switch (option) {
        case 'n': wanted = number("tokens", optarg, true); break;
        case 't': temperature = number("temperature", optarg, false); break;
        case 's': seed = number("seed", optarg, true); break;
        case 'l':
            if (!(logits = fopen(optarg, "wb")))
                die("cannot write %s", optarg);
            break;
        default: die("%s", usage);
        }
    if (argc - optind != 2)
        die("%s", usage);
    const char *folder = argv[optind], *prompt = argv[optind + 1];
    if (!*prompt || strlen(prompt) > MAX_PROMPT_BYTES)
        die("the prompt must have 1 to %d bytes", MAX_PROMPT_BYTES);

    quoin_device *device;
    check(quoin_device_open(NULL, &device));
    model m = model_load(device, folder);
    m.temperature = (float)temperature;
    m.seed = (uint64_t)seed;
    tokenizer t = tokenizer_load(folder, m.vocabulary);
    int32_t *tokens = allocate(strlen(prompt), sizeof *tokens);
    size_t count = tokenizer_encode(&t, prompt, tokens), end = count + (size_t)wanted;
    if (count > m.context)
        die("the prompt has %zu tokens, but the model takes %zu", count, m.context);
    quoin_write(m.stream, m.tokens, 0, tokens, count * sizeof *tokens);

    fputs(prompt, stdout);
    generate(&m, &t, count, end <= m.context ? end : m.context + 1, logits);
    if (putchar('\n') == EOF || fflush(stdout) || ferror(stdout))
        die("cannot write the text");
    if (end > m.context + 1)
        fprintf(stderr, "gpt2: the model has no room past %zu tokens\n", m.context);
    deallocate(tokens);
    tokenizer_release(&t);
    model_release(&m);
    quoin_device_release(device);
    return 0;
}
