/* gpt2.h: the parts of the example. On any error, each prints the cause and exits. */
#ifndef GPT2_H
#define GPT2_H

#include <jansson.h>
#include <quoin/quoin.h>

/* ---- system.c ---- */

__attribute__((format(printf, 1, 2))) _Noreturn void die(const char *format, ...);
void check(quoin_error *error);
void *allocate(size_t count, size_t size); /* zeroed */
void deallocate(void *memory);
bool file_exists(const char *name);

/* The file is not empty, and stays mapped for as long as the program runs. */
const char *map_file(const char *name, size_t limit, size_t *size);

/* ---- files.c ---- */

typedef struct path {
    char text[4352]; /* one that is cut short is too long to open */
} path;

path path_in(const char *folder, const char *name);
const char *read_text(const char *name, size_t *size);
json_t *read_json(const char *name);

/* A model with only what config.json says. */
struct model read_config(const char *folder);

typedef struct safetensors {
    path name;
    json_t *header;    /* the caller releases it */
    const char *bytes; /* mapped */
    size_t size, data_offset;
} safetensors;

safetensors safetensors_open(const char *folder);
json_t *safetensors_find(const safetensors *file, const char *name);

typedef struct stored_tensor {
    quoin_layout layout; /* with the type that it has in the file */
    size_t offset, size; /* in the file's bytes */
} stored_tensor;

/* The tensor must have the layout's shape. */
stored_tensor safetensors_locate(const safetensors *file, const char *name, quoin_layout layout);

/* ---- tokenizer.c ---- */

typedef struct tokenizer {
    json_t *ids, *ranks; /* of each token, and of each pair that merges */
    size_t merge_count;
    const char **spellings;
} tokenizer;

tokenizer tokenizer_load(const char *folder, size_t count);
void tokenizer_release(tokenizer *t);

/* Returns how many tokens the text has. There is at most one for each byte. */
size_t tokenizer_encode(const tokenizer *t, const char *text, int32_t *tokens);
void tokenizer_print(const tokenizer *t, int32_t token, FILE *to);

/* ---- model.c ---- */

typedef struct affine {
    quoin_buffer *weight, *bias;
} affine;

typedef struct block {
    affine norm1, qkv, mix, norm2, expand, contract;
    quoin_buffer *cache; /* each position's query, key and value */
} block;

typedef struct model {
    size_t vocabulary, context, width, heads, depth, inner;
    int32_t last_token; /* that ends a text */
    bool has_own_head;  /* and does not unembed with its words */
    double epsilon;
    quoin_stream *stream;
    quoin_ops *ops;
    quoin_kernel *embed, *add_noise;
    quoin_kernel *norm_linear, *mix_heads, *contract; /* NULL if they do not suit */
    quoin_buffer *mapped; /* the file of weights, where memory is unified */
    quoin_buffer *words, *positions, *unembedding;
    block *blocks;
    affine norm;
    quoin_buffer *tokens, *logits;
    quoin_buffer *x, *spare, *hidden; /* with a row for each position */

    float temperature; /* 0 always takes the likeliest token */
    uint64_t seed;
} model;

model model_load(quoin_device *device, const char *folder);
void model_release(model *m);

/* Enqueues the model on `count` of its tokens, from `first` on. That sets the next one, which
 * is also in *token once the marker is reached. */
quoin_marker *model_step(const model *m, size_t first, size_t count, int32_t *token);

#endif
