/* memory.c: roots, and the accesses to them.
 *
 * Each access is split into pieces of up to 16 bytes, which move as unsigned integers. One that
 * tolerates misalignment has a second form, which moves words or bytes, for when it fails that
 * check.
 */
#include <inttypes.h>

#include "compiler/emit/gpu/gpu.h"

enum { WORD = 4, WIDEST_PIECE = 16 };

uint32_t quoin_gpu_span(const quoin_gpu_writer *writer, const quoin_ir_root *root) {
    return writer->program->manifest->parameters[root->parameter].offset;
}

/* ---- Pieces ---- */

static uint32_t widest_piece(const quoin_ir_node *node) {
    const quoin_ir_access *access = &node->access;
    const quoin_ir_root *root = node->root;
    if (access->is_volatile || root->kind == QUOIN_ROOT_TABLE || root->kind == QUOIN_ROOT_PRIVATE)
        return access->element_size;
    /* The emitter lays out local memory itself, and aligns it for the widest piece. */
    uint32_t base = root->space == QUOIN_SPACE_LOCAL ? WIDEST_PIECE : root->alignment;
    uint32_t proved = QUOIN_MIN(base, 1U << QUOIN_MIN(node->operands[0]->interval.low_zeros, 4));
    uint32_t alignment = QUOIN_MAX(QUOIN_MAX(proved, access->alignment), access->element_size);
    return QUOIN_MIN(alignment, WIDEST_PIECE);
}

/* The size of the piece that begins this many bytes into the access. */
static uint32_t piece_at(const quoin_ir_node *node, uint32_t at) {
    uint32_t left = node->access.lanes * node->access.element_size - at, size = widest_piece(node);
    while (size > left)
        size /= 2;
    return size;
}

static bool is_vector(uint32_t piece, uint32_t element_size) {
    return piece > 4 && piece > element_size;
}

static const char *piece_type(uint32_t piece, uint32_t element_size) {
    switch (piece) {
    case 1: return "uchar";
    case 2: return "ushort";
    case 8: return element_size == 8 ? "ulong" : "uint2";
    case 16: return "uint4";
    default: return "uint";
    }
}

uint32_t quoin_gpu_scalar_pieces(const quoin_ir_node *node) {
    uint32_t element = node->access.element_size, sizes = 0;
    for (uint32_t at = 0, piece; at < node->access.lanes * element; at += piece) {
        piece = piece_at(node, at);
        sizes |= is_vector(piece, element) ? 0 : piece;
    }
    return sizes;
}

void quoin_gpu_survey_access(quoin_gpu_writer *writer, const quoin_ir_node *node) {
    quoin_gpu_root *root = &writer->roots[node->root->index];
    uint32_t piece = piece_at(node, 0);
    if (quoin_ir_is(node, QUOIN_CLASS_TILE))
        piece = node->root->kind == QUOIN_ROOT_TABLE ? sizeof(uint64_t) : WIDEST_PIECE;
    quoin_gpu_root *family = &writer->roots[quoin_ir_family_of(node->root)->index];
    family->unit_bytes = QUOIN_MAX(family->unit_bytes, piece);
    root->is_checked |= (node->access.checks & QUOIN_IR_CHECK_BOUNDS) != 0;
}

/* ---- Roots ---- */

static uint32_t unit_bytes(const quoin_gpu_writer *writer, const quoin_ir_root *root) {
    return QUOIN_MAX(writer->roots[root->index].unit_bytes, 1);
}

static uint64_t unit_count(const quoin_ir_root *root, uint32_t unit) {
    return QUOIN_MAX((root->size + unit - 1) / unit, 1);
}

void quoin_gpu_array(quoin_gpu_writer *writer, const char *prefix, const quoin_ir_root *root) {
    uint32_t unit = unit_bytes(writer, root);
    quoin_gpu_line(writer, "%s%s r%u[%" PRIu64 "];", prefix, piece_type(unit, unit), root->index,
                   unit_count(root, unit));
}

void quoin_gpu_table(quoin_gpu_writer *writer, const quoin_ir_root *root) {
    uint32_t unit = unit_bytes(writer, root);
    uint64_t count = unit_count(root, unit);
    quoin_text_format(&writer->text, "%s%s r%u[%" PRIu64 "] = {", writer->dialect->table_prefix,
                      piece_type(unit, unit), root->index, count);
    for (uint64_t i = 0; i < count; i++) {
        uint64_t word = 0;
        for (uint32_t byte = 0; root->bytes && byte < unit && i * unit + byte < root->size; byte++)
            word |= (uint64_t)root->bytes[i * unit + byte] << (8 * byte);
        quoin_text_format(&writer->text, "%s0x%" PRIx64 "%s,", i % 8 ? " " : "\n  ", word,
                          unit == 8 ? "UL" : "u");
    }
    quoin_text_add(&writer->text, "\n};\n\n");
}

/* ---- Pointers ---- */

static bool is_volatile(const quoin_gpu_writer *writer, const quoin_ir_node *node) {
    return node->access.is_volatile || writer->roots[node->root->index].is_volatile;
}

static const char *piece_pointer(quoin_gpu_writer *writer, const quoin_ir_node *node, uint32_t at) {
    const char *bytes = quoin_gpu_byte_pointer(writer, node, at);
    if (writer->dialect->assume_aligned && !at && node->root->kind == QUOIN_ROOT_BUFFER &&
        node->access.alignment > piece_at(node, 0))
        bytes = QUOIN_GPU_FORMAT(writer, "%s(%s, %u)", writer->dialect->assume_aligned, bytes,
                                 node->access.alignment);
    return QUOIN_GPU_FORMAT(writer, "(%s%s%s *)(%s)", is_volatile(writer, node) ? "volatile " : "",
                            writer->dialect->qualifier(node->root),
                            piece_type(piece_at(node, at), node->access.element_size), bytes);
}

/* ---- Misaligned accesses ---- */

/* Whether only the vector can be misaligned, and not its words. */
static bool has_aligned_words(const quoin_ir_node *node) {
    return node->access.element_size == WORD && node->root->alignment >= WORD &&
           node->operands[0]->interval.low_zeros >= 2;
}

static const char *word_pointer(quoin_gpu_writer *writer, const quoin_ir_node *node, uint32_t at) {
    return QUOIN_GPU_FORMAT(
        writer, "(%s%suint *)(%s)", is_volatile(writer, node) ? "volatile " : "",
        writer->dialect->qualifier(node->root), quoin_gpu_byte_pointer(writer, node, at));
}

/* The first arguments of q_read_bytes and q_write_bytes. */
static const char *loose_bytes(quoin_gpu_writer *writer, const quoin_ir_node *node, uint32_t at) {
    const char *place = quoin_gpu_base_and_offset(writer, node, at);
    return is_volatile(writer, node)
               ? QUOIN_GPU_FORMAT(writer, "(volatile %suchar *)%s",
                                  writer->dialect->qualifier(node->root), place)
               : place;
}

/* Up to a word, as a uint. */
static const char *read_loosely(quoin_gpu_writer *writer, const quoin_ir_node *node, uint32_t at,
                                uint32_t size) {
    return has_aligned_words(node) ? QUOIN_GPU_FORMAT(writer, "*%s", word_pointer(writer, node, at))
                                   : QUOIN_GPU_FORMAT(writer, "q_read_bytes<%u>(%s)", size,
                                                      loose_bytes(writer, node, at));
}

static const char *misaligned_piece(quoin_gpu_writer *writer, const quoin_ir_node *node,
                                    uint32_t at, uint32_t piece) {
    const char *first = read_loosely(writer, node, at, QUOIN_MIN(piece, WORD));
    if (piece <= WORD)
        return first;
    if (!is_vector(piece, node->access.element_size))
        return QUOIN_GPU_FORMAT(writer, "(ulong)%s << 32 | %s",
                                read_loosely(writer, node, at + WORD, WORD), first);
    for (uint32_t word = WORD; word < piece; word += WORD)
        first =
            QUOIN_GPU_FORMAT(writer, "%s, %s", first, read_loosely(writer, node, at + word, WORD));
    return QUOIN_GPU_FORMAT(writer, "q_make%u(%s)", piece / WORD, first);
}

/* ---- Loads ---- */

/* The element that lies this many bytes into a loaded piece. */
static const char *unpack(quoin_gpu_writer *writer, const char *name, uint32_t piece,
                          uint32_t element_size, uint32_t at) {
    const char *word = name;
    if (is_vector(piece, element_size))
        word = QUOIN_GPU_FORMAT(writer, "%s.%c", name, "xyzw"[at / 4]);
    if (piece == element_size || element_size == 4)
        return word;
    if (element_size == 8)
        return QUOIN_GPU_FORMAT(writer, "(ulong)%s.%c << 32 | %s", name, "xyzw"[at / 4 + 1], word);
    return QUOIN_GPU_FORMAT(writer, "(uint)%s >> %u & %s", word, at % 4 * 8,
                            element_size == 1 ? "0xffu" : "0xffffu");
}

static void write_load(quoin_gpu_writer *writer, const quoin_ir_node *node,
                       quoin_gpu_guards guards) {
    const quoin_gpu_dialect *dialect = writer->dialect;
    uint32_t element = node->access.element_size, lanes = node->access.lanes;
    bool is_cached = node->access.is_cached && !is_volatile(writer, node);
    for (uint32_t at = 0, piece; at < lanes * element; at += piece) {
        piece = piece_at(node, at);
        const char *type = piece_type(piece, element), *pointer = piece_pointer(writer, node, at);
        const char *name = QUOIN_GPU_FORMAT(writer, "t%u_%u", node->id, at);
        const char *load =
            QUOIN_GPU_FORMAT(writer, "%s(%s)", is_cached ? dialect->invariant_load : "*", pointer);
        if (*guards.passed) {
            quoin_gpu_line(writer, "%s %s = %s;", type, name,
                           !is_vector(piece, element) ? "0"
                           : piece == 8               ? "q_make2(0u, 0u)"
                                                      : "q_make4(0u, 0u, 0u, 0u)");
            quoin_gpu_line(writer, "%s%s = %s;", guards.passed, name, load);
        } else {
            quoin_gpu_line(writer, "%s %s = %s;", type, name, load);
        }
        if (guards.misaligned)
            quoin_gpu_line(writer, "%s%s = %s;", guards.misaligned, name,
                           misaligned_piece(writer, node, at, piece));
        for (uint32_t within = 0; within < piece; within += element) {
            const char *bits = unpack(writer, name, piece, element, within);
            if (quoin_ir_is_float(node->type))
                bits = QUOIN_GPU_FORMAT(writer, "%s(%s)", dialect->bitcasts[node->type], bits);
            const char *lane =
                lanes > 1 ? QUOIN_GPU_FORMAT(writer, "_%u", (at + within) / element) : "";
            quoin_gpu_line(writer, "%s v%u%s = %s;", quoin_gpu_types[node->type], node->id, lane,
                           bits);
        }
    }
}

/* ---- Stores ---- */

static const char *stored_bits(quoin_gpu_writer *writer, const quoin_ir_node *node, uint32_t at) {
    const quoin_ir_node *value = node->operands[1 + at / node->access.element_size];
    const char *text = quoin_gpu_value(writer, value);
    if (!quoin_ir_is_float(value->type))
        return text;
    quoin_ir_type bits = value->type == QUOIN_IR_F32 ? QUOIN_IR_I32 : QUOIN_IR_I64;
    return QUOIN_GPU_FORMAT(writer, "%s(%s)", writer->dialect->bitcasts[bits], text);
}

/* Up to four stored bytes, as a uint. */
static const char *pack(quoin_gpu_writer *writer, const quoin_ir_node *node, uint32_t at,
                        uint32_t size) {
    uint32_t element = node->access.element_size;
    if (element == 4)
        return stored_bits(writer, node, at);
    if (element == 8)
        return QUOIN_GPU_FORMAT(writer, "(uint)(%s >> %u)", stored_bits(writer, node, at),
                                at % 8 * 8);
    quoin_text text = {.arena = &writer->context->arena};
    for (uint32_t within = 0; within < size; within += element)
        quoin_text_format(&text, "%s(%s & %s) << %u", within ? " | " : "",
                          stored_bits(writer, node, at + within),
                          element == 1 ? "0xffu" : "0xffffu", within * 8);
    return text.data;
}

static void write_store(quoin_gpu_writer *writer, const quoin_ir_node *node, const char *guard) {
    uint32_t element = node->access.element_size;
    for (uint32_t at = 0, piece; at < node->access.lanes * element; at += piece) {
        piece = piece_at(node, at);
        quoin_text value = {.arena = &writer->context->arena};
        if (is_vector(piece, element)) {
            quoin_text_format(&value, "q_make%u(", piece / 4);
            for (uint32_t word = 0; word < piece; word += 4)
                quoin_text_format(&value, "%s%s", word ? ", " : "",
                                  pack(writer, node, at + word, 4));
        } else {
            quoin_text_format(&value, "(%s)(%s", piece_type(piece, element),
                              piece == element ? stored_bits(writer, node, at)
                                               : pack(writer, node, at, piece));
        }
        quoin_gpu_line(writer, "%s*%s = %s);", guard, piece_pointer(writer, node, at), value.data);
    }
}

static void write_misaligned_store(quoin_gpu_writer *writer, const quoin_ir_node *node,
                                   const char *guard) {
    uint32_t bytes = (uint32_t)node->access.lanes * node->access.element_size;
    quoin_gpu_line(writer, "%s{", guard);
    for (uint32_t at = 0; at < bytes; at += WORD) {
        uint32_t size = QUOIN_MIN(bytes - at, WORD);
        const char *value = pack(writer, node, at, size);
        if (has_aligned_words(node))
            quoin_gpu_line(writer, "  *%s = %s;", word_pointer(writer, node, at), value);
        else
            quoin_gpu_line(writer, "  q_write_bytes<%u>(%s, %s);", size,
                           loose_bytes(writer, node, at), value);
    }
    quoin_gpu_line(writer, "}");
}

/* ---- Any access ---- */

/* An atomic or a tile: the dialect's expression, under the guard. */
static void write_special(quoin_gpu_writer *writer, const quoin_ir_node *node, const char *guard) {
    const quoin_gpu_dialect *dialect = writer->dialect;
    const char *pointer = quoin_gpu_byte_pointer(writer, node, 0);
    const char *text = node->access.is_reduction     ? dialect->reduction(writer, node, pointer)
                       : node->op == QUOIN_OP_ATOMIC ? dialect->atomic(writer, node, pointer)
                                                     : dialect->tile(writer, node, pointer);
    if (node->type == QUOIN_IR_VOID || node->access.is_reduction) {
        quoin_gpu_line(writer, "%s%s;", guard, text);
        return;
    }
    quoin_gpu_line(writer, "%s v%u = %s;", quoin_gpu_type(writer, node), node->id,
                   *guard ? quoin_gpu_zero(writer, node) : text);
    if (*guard)
        quoin_gpu_line(writer, "%sv%u = %s;", guard, node->id, text);
}

void quoin_gpu_access(quoin_gpu_writer *writer, const quoin_ir_node *node) {
    quoin_gpu_guards guards = quoin_gpu_write_checks(writer, node);
    if (node->op == QUOIN_OP_LOAD) {
        write_load(writer, node, guards);
    } else if (node->op == QUOIN_OP_STORE) {
        write_store(writer, node, guards.passed);
        if (guards.misaligned)
            write_misaligned_store(writer, node, guards.misaligned);
    } else {
        QUOIN_ASSERT(!guards.misaligned);
        write_special(writer, node, guards.passed);
    }
}
