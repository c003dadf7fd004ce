/* model.c: GPT-2, on Quoin's operations and the kernels of gpt2.cl.
 *
 * Nothing here waits, or checks for errors: a failure follows the data to the token that is read.
 */
#include <string.h>

#include "gpt2.h"

#define FLOATS(...) ((quoin_layout){QUOIN_SHAPE(__VA_ARGS__), .type = QUOIN_TYPE_FLOAT})
#define NEW_FLOATS(m, ...)           \
    quoin_tensor_create((m)->stream, \
                        &(quoin_tensor_desc){QUOIN_TYPE_FLOAT, QUOIN_SHAPE(__VA_ARGS__)})

/* The form with tanh, as x / (1 + e^-2u). */
#define GELU "x*native_recip(1+native_exp2(x*(-2.3022082f-0.10294324f*x*x)))"

extern const struct quoin_embedded_file {
    const char *name, *text;
    size_t size;
} gpt2_files[];

/* A tensor that begins at one of the buffer's elements. */
static quoin_buffer *slice(quoin_buffer *buffer, size_t first, quoin_layout layout) {
    size_t offset = first * quoin_type_size(layout.type);
    quoin_buffer *rest = quoin_buffer_view(buffer, offset, quoin_buffer_size(buffer) - offset);
    quoin_buffer *tensor = quoin_buffer_tensor(rest, &layout);
    quoin_buffer_release(rest);
    return tensor;
}

/* ---- Loading ---- */

static bool runs_on(const model *m, const char *backend) {
    return strcmp(quoin_device_describe(quoin_stream_device(m->stream))->backend, backend) == 0;
}

/* With the type that it has in the file. */
static quoin_buffer *load_as_stored(const model *m, const safetensors *file, const char *name,
                                    quoin_layout layout) {
    stored_tensor at = safetensors_locate(file, name, layout);
    quoin_buffer_desc copy = {at.size, .data = file->bytes + at.offset};
    quoin_buffer *bytes = m->mapped ? quoin_buffer_view(m->mapped, at.offset, at.size)
                                    : quoin_buffer_create(m->stream, &copy);
    quoin_buffer *tensor = quoin_buffer_tensor(bytes, &at.layout);
    quoin_buffer_release(bytes);
    return tensor;
}

/* A weight stays where it was loaded if that serves. A matrix need not be aligned, except on
 * CUDA. One that is turned gets a copy whose columns run along memory. */
static quoin_buffer *load(const model *m, const safetensors *file, const char *name,
                          quoin_layout layout, bool turns) {
    quoin_buffer *stored = load_as_stored(m, file, name, layout);
    if (quoin_buffer_layout(stored).type == QUOIN_TYPE_FLOAT && !turns &&
        (quoin_buffer_alignment(stored) >= 4 || (layout.rank == 2 && !runs_on(m, "cuda"))))
        return stored;
    if (turns)
        layout.strides[0] = 1, layout.strides[1] = layout.shape[0];
    quoin_buffer *room = NEW_FLOATS(m, layout.shape[0], layout.rank == 2 ? layout.shape[1] : 1);
    quoin_buffer *copy = quoin_buffer_tensor(room, &layout);
    quoin_ops_convert(m->ops, m->stream, copy, stored);
    QUOIN_RELEASE(room, stored);
    return copy;
}

/* A layer norm, if there are no inputs. */
static affine load_affine(const model *m, const safetensors *file, const char *prefix,
                          const char *name, size_t inputs, size_t outputs) {
    char weight[64], bias[64];
    snprintf(weight, sizeof weight, "%s%s.weight", prefix, name);
    snprintf(bias, sizeof bias, "%s%s.bias", prefix, name);
    return (affine){load(m, file, weight, inputs ? FLOATS(inputs, outputs) : FLOATS(outputs),
                         inputs && !m->mapped),
                    load(m, file, bias, FLOATS(outputs), false)};
}

model model_load(quoin_device *device, const char *folder) {
    model m = read_config(folder);
    m.stream = quoin_device_stream(device);
    m.ops = quoin_ops_create(device, NULL);
    safetensors file = safetensors_open(folder);
    if (quoin_device_describe(device)->features & QUOIN_FEATURE_UNIFIED_MEMORY)
        m.mapped = quoin_buffer_import(
            device,
            &(quoin_import_desc){file.bytes, file.size, .read_only = true, .label = "weights"});
    m.words = load(&m, &file, "wte.weight", FLOATS(m.vocabulary, m.width), false);
    m.positions = load(&m, &file, "wpe.weight", FLOATS(m.context, m.width), false);
    m.norm = load_affine(&m, &file, "", "ln_f", 0, m.width);
    m.blocks = allocate(m.depth, sizeof *m.blocks);
    char prefix[32], name[64];
    for (size_t i = 0; i < m.depth; i++) {
        snprintf(prefix, sizeof prefix, "h.%zu.", i);
        m.blocks[i] = (block){load_affine(&m, &file, prefix, "ln_1", 0, m.width),
                              load_affine(&m, &file, prefix, "attn.c_attn", m.width, 3 * m.width),
                              load_affine(&m, &file, prefix, "attn.c_proj", m.width, m.width),
                              load_affine(&m, &file, prefix, "ln_2", 0, m.width),
                              load_affine(&m, &file, prefix, "mlp.c_fc", m.width, m.inner),
                              load_affine(&m, &file, prefix, "mlp.c_proj", m.inner, m.width),
                              NEW_FLOATS(&m, m.context, 3 * m.width)};
    }
    snprintf(name, sizeof name, "h.%zu.ln_1.weight", m.depth);
    if (safetensors_find(&file, name))
        die("%s has more layers than config.json gives it", file.name.text);
    quoin_buffer *head =
        m.has_own_head || safetensors_find(&file, "lm_head.weight")
            ? load(&m, &file, "lm_head.weight", FLOATS(m.vocabulary, m.width), false)
            : quoin_buffer_retain(m.words);
    m.unembedding = slice(head, 0,
                          (quoin_layout){QUOIN_SHAPE(m.width, m.vocabulary),
                                         .strides = {1, m.width}, .type = QUOIN_TYPE_FLOAT});
    m.tokens = quoin_tensor_create(
        m.stream, &(quoin_tensor_desc){QUOIN_TYPE_INT, QUOIN_SHAPE(m.context + 1)});
    m.logits = NEW_FLOATS(&m, m.vocabulary);
    m.x = NEW_FLOATS(&m, m.context, m.width);
    m.spare = NEW_FLOATS(&m, m.context, m.width);
    m.hidden = NEW_FLOATS(&m, m.context, m.inner);

    bool fused = runs_on(&m, "cuda") && !m.mapped && m.width % 128 == 0 && m.width <= 2048 &&
                 m.inner % 8 == 0 && m.inner <= 8192;
    char options[160];
    snprintf(options, sizeof options, "-D WIDTH=%zu -D INNER=%zu -D FUSED=%d -D GELU=" GELU,
             m.width, m.inner, fused);
    quoin_program *program = quoin_program_create(
        device, &(quoin_program_desc){gpt2_files[0].text, gpt2_files[0].name, .options = options});
    m.embed = quoin_kernel_create(program, "embed");
    m.add_noise = quoin_kernel_create(program, "add_noise");
    if (fused) {
        m.norm_linear = quoin_kernel_create(program, "norm_linear");
        m.mix_heads = quoin_kernel_create(program, "mix_heads");
        m.contract = quoin_kernel_create(program, "contract");
    }
    QUOIN_RELEASE(program, head);
    json_decref(file.header);
    return m;
}

void model_release(model *m) {
    for (block *b = m->blocks; b < m->blocks + m->depth; b++)
        QUOIN_RELEASE(b->norm1.weight, b->norm1.bias, b->qkv.weight, b->qkv.bias, b->mix.weight,
                      b->mix.bias, b->norm2.weight, b->norm2.bias, b->expand.weight, b->expand.bias,
                      b->contract.weight, b->contract.bias, b->cache);
    QUOIN_RELEASE(m->ops, m->embed, m->add_noise, m->norm_linear, m->mix_heads, m->contract,
                  m->words, m->positions, m->unembedding, m->norm.weight, m->norm.bias, m->tokens,
                  m->logits, m->x, m->spare, m->hidden, m->mapped);
    deallocate(m->blocks);
}

/* ---- Running ---- */

static void normalize(const model *m, quoin_buffer *y, quoin_buffer *x, affine norm) {
    quoin_ops_layer_norm(m->ops, m->stream, y, x,
                         &(quoin_layer_norm_desc){norm.weight, norm.bias, .epsilon = m->epsilon});
}

static bool is_one_row(const model *m, quoin_buffer *x) {
    return quoin_buffer_size(x) == m->width * sizeof(float);
}

/* y = layer_norm(x) w + bias, and its GELU if asked. `spare` has x's shape. */
static void norm_linear(const model *m, quoin_buffer *y, quoin_buffer *x, quoin_buffer *spare,
                        affine norm, affine linear, bool activates) {
    if (m->norm_linear && is_one_row(m, x)) {
        size_t columns = quoin_buffer_size(y) / sizeof(float);
        quoin_launch(
            m->stream, m->norm_linear,
            &(quoin_launch_desc){QUOIN_GROUPS(columns / 8),
                                 QUOIN_ARGS(quoin_out(y), x, norm.weight, norm.bias, linear.weight,
                                            linear.bias, m->epsilon, activates)});
        return;
    }
    normalize(m, spare, x, norm);
    quoin_ops_matmul(m->ops, m->stream, y, spare, linear.weight,
                     &(quoin_matmul_desc){linear.bias, .epilogue = activates ? GELU : NULL});
}

/* x += input w + bias. The kernel, if there is one, does that for a single row. */
static void add_linear(const model *m, quoin_buffer *x, quoin_buffer *input, affine linear,
                       quoin_kernel *kernel) {
    if (kernel && is_one_row(m, x)) {
        quoin_launch(m->stream, kernel,
                     &(quoin_launch_desc){QUOIN_GROUPS(128),
                                          QUOIN_ARGS(x, input, linear.weight, linear.bias)});
        return;
    }
    quoin_ops_matmul(m->ops, m->stream, x, input, linear.weight,
                     &(quoin_matmul_desc){linear.bias, .accumulate = true});
}

/* So many rows as [heads][rows][head size], with no copy. */
static quoin_layout in_heads(const model *m, size_t rows, size_t row_stride) {
    size_t size = m->width / m->heads;
    return (quoin_layout){QUOIN_SHAPE(m->heads, rows, size), .strides = {size, row_stride, 1},
                          .type = QUOIN_TYPE_FLOAT};
}

quoin_marker *model_step(const model *m, size_t first, size_t count, int32_t *token) {
    size_t width = m->width, row = 3 * width, end = first + count;
    quoin_buffer *x = slice(m->x, 0, FLOATS(count, width));
    quoin_buffer *spare = slice(m->spare, 0, FLOATS(count, width));
    quoin_buffer *attended = slice(m->spare, 0, in_heads(m, count, width));
    quoin_buffer *hidden = slice(m->hidden, 0, FLOATS(count, m->inner));
    quoin_launch(
        m->stream, m->embed,
        &(quoin_launch_desc){QUOIN_ITEMS(count * width),
                             QUOIN_ARGS(quoin_out(x), m->tokens, m->words, m->positions, first)});
    for (const block *b = m->blocks; b < m->blocks + m->depth; b++) {
        quoin_buffer *qkv = slice(b->cache, first * row, FLOATS(count, row));
        quoin_buffer *q = slice(qkv, 0, in_heads(m, count, row));
        quoin_buffer *k = slice(b->cache, width, in_heads(m, end, row));
        quoin_buffer *v = slice(b->cache, 2 * width, in_heads(m, end, row));
        norm_linear(m, qkv, x, spare, b->norm1, b->qkv, false);
        quoin_ops_attention(m->ops, m->stream, attended, q, k, v,
                            &(quoin_attention_desc){.causal = true});
        add_linear(m, x, spare, b->mix, m->mix_heads);
        norm_linear(m, hidden, x, spare, b->norm2, b->expand, true);
        add_linear(m, x, hidden, b->contract, m->contract);
        QUOIN_RELEASE(qkv, q, k, v);
        if (count > 1) /* a prompt's layers are long, so the device starts on each at once */
            quoin_stream_flush(m->stream);
    }

    quoin_buffer *last = slice(x, (count - 1) * width, FLOATS(width));
    quoin_buffer *next = slice(m->tokens, end, (quoin_layout){.type = QUOIN_TYPE_INT});
    normalize(m, last, last, m->norm);
    quoin_ops_matmul(m->ops, m->stream, m->logits, last, m->unembedding, NULL);
    if (m->temperature > 0)
        quoin_launch(m->stream, m->add_noise,
                     &(quoin_launch_desc){QUOIN_ITEMS(m->vocabulary),
                                          QUOIN_ARGS(m->logits, m->temperature, m->seed, end)});
    quoin_ops_reduce(m->ops, m->stream, next, m->logits, QUOIN_REDUCE_ARGMAX, 0);
    quoin_marker *done = quoin_read_async(m->stream, next, 0, token, sizeof *token, NULL);
    quoin_stream_flush(
        m->stream); /* so decoding a token is one batch, and a GPU can reuse its graph */
    QUOIN_RELEASE(x, spare, attended, hidden, last, next);
    return done;
}
