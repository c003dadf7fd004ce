/* What examples/gpt2 parses. A tensor that it accepts must lie inside its file, and a prompt's
 * tokens must spell the prompt.
 *
 * Form feeds cut the input into the parts below, of which the last takes the rest. If the weights
 * begin with a brace, they get the size of their header, which ends at the next form feed. This
 * file stands in for the example's system.c, so that a refusal ends only the parser that made it.
 */
#include <setjmp.h>
#include <stdalign.h>
#include <string.h>

#include "../../examples/gpt2/gpt2.h"
#include "fuzz.h"

enum { CONFIG, TOKENIZER, VOCABULARY, MERGES, PROMPT, WEIGHTS, PARTS };
enum { TOKENS = 300 };

static struct part {
    const char *name, *bytes;
    size_t size;
} parts[PARTS] = {{.name = "./config.json"}, {.name = "./tokenizer.json"},
                  {.name = "./vocab.json"},  {.name = "./merges.txt"},
                  {.name = "the prompt"},    {.name = "./model.safetensors"}};

/* ---- The system ---- */

/* Precedes each allocation, since a refusal leaves them all behind. */
typedef struct allocation {
    alignas(max_align_t) struct allocation *previous;
    struct allocation *next;
} allocation;

static allocation live = {&live, &live};
static jmp_buf refusal;

void die(const char *format, ...) {
    char message[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    longjmp(refusal, 1);
}

void *allocate(size_t count, size_t size) {
    allocation *made = calloc(1, sizeof *made + count * size);
    REQUIRE(made);
    *made = (allocation){&live, live.next};
    live.next = live.next->previous = made;
    return made + 1;
}

void deallocate(void *memory) {
    if (!memory)
        return;
    allocation *gone = (allocation *)memory - 1;
    gone->previous->next = gone->next;
    gone->next->previous = gone->previous;
    free(gone);
}

static void *allocate_json(size_t size) {
    return allocate(size, 1);
}

static const struct part *find_part(const char *name) {
    for (const struct part *part = parts; part < parts + PARTS; part++)
        if (part->size && strcmp(part->name, name) == 0)
            return part;
    return NULL;
}

bool file_exists(const char *name) {
    return find_part(name) != NULL;
}

const char *map_file(const char *name, size_t limit, size_t *size) {
    const struct part *part = find_part(name);
    if (!part || part->size > limit)
        die("cannot open %s", name);
    size_t lead = part == &parts[WEIGHTS] && *part->bytes == '{' ? sizeof(uint64_t) : 0;
    const char *end = memchr(part->bytes, '\f', part->size);
    uint64_t header_size = end ? (size_t)(end - part->bytes) : part->size;
    char *bytes = allocate(*size = lead + part->size, 1);
    memcpy(bytes, &header_size, lead);
    memcpy(bytes + lead, part->bytes, part->size);
    return bytes;
}

/* ---- The parsers ---- */

static void try_config(void) {
    model m = read_config(".");
    REQUIRE(m.width && m.width % m.heads == 0 && m.inner && m.epsilon > 0);
    REQUIRE(m.last_token == -1 || (size_t)m.last_token < m.vocabulary);
}

static void try_weights(void) {
    safetensors file = safetensors_open(".");
    stored_tensor at = safetensors_locate(&file, "wte.weight", (quoin_layout){QUOIN_SHAPE(2, 3)});
    REQUIRE(at.size == 6 * quoin_type_size(at.layout.type));
    REQUIRE(at.offset >= file.data_offset && at.offset + at.size <= file.size);
}

static void try_tokenizer(void) {
    tokenizer t = tokenizer_load(".", TOKENS);
    size_t size = parts[PROMPT].size;
    char *prompt = memcpy(allocate(size + 1, 1), parts[PROMPT].bytes, size);
    int32_t *tokens = allocate(strlen(prompt), sizeof *tokens);
    size_t count = tokenizer_encode(&t, prompt, tokens);

    char *text;
    FILE *stream = open_memstream(&text, &size);
    REQUIRE(stream);
    for (size_t i = 0; i < count; i++)
        tokenizer_print(&t, tokens[i], stream);
    REQUIRE(fflush(stream) == 0 && size == strlen(prompt) && memcmp(text, prompt, size) == 0);
    for (int32_t token = 0; token < TOKENS; token++)
        if (t.spellings[token])
            tokenizer_print(&t, token, stream);
    fclose(stream);
    free(text);
}

static void attempt(void (*parser)(void)) {
    if (!setjmp(refusal))
        parser();
    for (allocation *left = live.next, *next; left != &live; left = next) {
        next = left->next;
        free(left);
    }
    live = (allocation){&live, &live};
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    for (size_t i = 0, begin = 0; i < PARTS; i++) {
        size_t end = begin;
        while (end < size && (i == WEIGHTS || data[end] != '\f'))
            end++;
        parts[i].bytes = (const char *)data + begin;
        parts[i].size = end - begin;
        begin = end + (end < size);
    }
    json_set_alloc_funcs(allocate_json, deallocate);
    attempt(try_config);
    attempt(try_weights);
    attempt(try_tokenizer);
    return 0;
}
