/* One walk over the fields serves both directions, so that the two cannot disagree. */
#include "runtime/program/cache/entry.h"

#include <string.h>

#include "base/abi/cuda.h"
#include "base/abi/image.h"

typedef struct codec {
    quoin_text *output; /* NULL when decoding */
    const char *next, *end;
    quoin_arena *arena;
    uint32_t version;
    bool failed;
} codec;

static void code_bytes(codec *c, void *field, size_t size) {
    if (c->output) {
        quoin_text_append(c->output, field, size);
    } else if (c->failed || size > (size_t)(c->end - c->next)) {
        c->failed = true;
    } else {
        memcpy(field, c->next, size);
        c->next += size;
    }
}

#define CODE(c, field) code_bytes(c, &(field), sizeof(field))

static void code_string(codec *c, const char **field) {
    if (c->output) {
        const char *string = *field ? *field : "";
        quoin_text_append(c->output, string, strlen(string) + 1);
        return;
    }
    const char *nul = c->failed ? NULL : memchr(c->next, 0, (size_t)(c->end - c->next));
    if (nul && (*field = quoin_arena_string(c->arena, c->next)))
        c->next = nul + 1;
    else
        c->failed = true;
}

/* Returns the array: the one given, or when decoding a new one. */
static void *code_array(codec *c, void *items, uint32_t *count, size_t item_size) {
    CODE(c, *count);
    if (c->output)
        return items;
    if (!c->failed && *count <= (size_t)(c->end - c->next) &&
        (items = quoin_arena_alloc(c->arena, *count + 1, item_size)))
        return items;
    c->failed = true;
    *count = 0;
    return NULL;
}

/* A new field changes one of these sizes. If a launch needs it, it must be added below. */
_Static_assert(sizeof(quoin_abi_parameter) == 64 && sizeof(quoin_abi_site) == 56 &&
                   sizeof(quoin_abi_format) == 16 &&
                   sizeof(quoin_manifest) == sizeof(quoin_arena) + 208 + QUOIN_ABI_MAX_FORMATS,
               "the cache must keep the whole manifest");

static void code_parameter(codec *c, quoin_abi_parameter *parameter) {
    code_string(c, &parameter->name);
    code_string(c, &parameter->type_name);
    CODE(c, parameter->kind);
    CODE(c, parameter->type);
    CODE(c, parameter->lanes);
    CODE(c, parameter->size);
    CODE(c, parameter->alignment);
    CODE(c, parameter->qualifiers);
    CODE(c, parameter->role);
    CODE(c, parameter->offset);
    CODE(c, parameter->layout_offset);
    CODE(c, parameter->binding);
}

static void code_site(codec *c, quoin_abi_site *site) {
    if (c->version < 2)
        code_string(c, &site->file);
    code_string(c, &site->text);
    CODE(c, site->kind);
    if (c->version < 2) {
        CODE(c, site->line);
        CODE(c, site->column);
    } else {
        CODE(c, site->place);
    }
    CODE(c, site->parameter);
    CODE(c, site->access_size);
    CODE(c, site->element_size);
    CODE(c, site->root_size);
}

static void code_variable(codec *c, quoin_abi_variable *variable) {
    code_string(c, &variable->name);
    CODE(c, variable->place);
}

static void code_proof(codec *c, quoin_manifest *m) {
    uint32_t size = (uint32_t)m->proof_size;
    void *proof = code_array(c, (void *)m->proof, &size, 1);
    if (size)
        code_bytes(c, proof, size);
    if (!c->output) {
        m->proof = size ? proof : NULL;
        m->proof_size = size;
    }
}

static void code_products(codec *c, quoin_manifest *m) {
    for (uint32_t i = 0; i < m->parameter_count; i++)
        CODE(c, m->parameters[i].matrices_offset);
    m->maps = code_array(c, m->maps, &m->map_count, sizeof *m->maps);
    for (uint32_t i = 0; i < m->map_count; i++)
        CODE(c, m->maps[i]);
    code_string(c, &m->warning);
    if (!c->output && m->warning && !*m->warning)
        m->warning = NULL;
}

static void code_images(codec *c, quoin_manifest *m) {
    CODE(c, m->variant.formats);
    for (uint32_t i = 0; i < m->parameter_count; i++)
        CODE(c, m->parameters[i].image);
}

static void code_manifest(codec *c, quoin_manifest *m) {
    code_string(c, &m->name);
    CODE(c, m->variant.group_size);
    CODE(c, m->variant.flags);
    CODE(c, m->required_group_size);
    CODE(c, m->flags);
    CODE(c, m->argument_bytes);
    CODE(c, m->binding_count);
    CODE(c, m->local_bytes);
    CODE(c, m->private_bytes);
    CODE(c, m->scratch_bytes);
    m->parameters = code_array(c, m->parameters, &m->parameter_count, sizeof *m->parameters);
    for (uint32_t i = 0; i < m->parameter_count; i++)
        code_parameter(c, &m->parameters[i]);
    m->sites = code_array(c, m->sites, &m->site_count, sizeof *m->sites);
    for (uint32_t i = 0; i < m->site_count; i++)
        code_site(c, &m->sites[i]);
    m->formats = code_array(c, m->formats, &m->format_count, sizeof *m->formats);
    for (uint32_t i = 0; i < m->format_count; i++) {
        code_string(c, &m->formats[i].text);
        code_string(c, &m->formats[i].types);
    }
    if (c->version < 2)
        return;
    CODE(c, m->variant.proved);
    code_variable(c, &m->largest_local);
    code_variable(c, &m->largest_private);
    code_proof(c, m);
    if (m->flags & QUOIN_MANIFEST_PRODUCTS)
        code_products(c, m);
    if (m->flags & QUOIN_MANIFEST_FORMATS)
        code_images(c, m);
}

void quoin_cache_entry_encode(const quoin_cache_entry *entry, quoin_text *bytes) {
    codec c = {.output = bytes, .version = entry->version};
    const char *compiler = entry->compiler;
    code_string(&c, &compiler);
    code_manifest(&c, entry->manifest);
    quoin_text_append(bytes, entry->binary, entry->binary_size);
}

bool quoin_cache_entry_decode(quoin_cache_entry *entry, const quoin_text *bytes) {
    const char *start = quoin_text_string(bytes);
    codec c = {.next = start,
               .end = start + bytes->size,
               .arena = &entry->manifest->arena,
               .version = entry->version};
    code_string(&c, &entry->compiler);
    code_manifest(&c, entry->manifest);
    entry->binary = c.next;
    entry->binary_size = (size_t)(c.end - c.next);
    return !c.failed;
}

static bool block_holds(const quoin_manifest *manifest, uint32_t offset, uint64_t size) {
    return offset >= sizeof(quoin_abi_header) && offset + size <= manifest->argument_bytes;
}

/* An offset of 0 says that there is none. */
static bool metadata_fits(const quoin_manifest *manifest, uint32_t offset, uint64_t size) {
    return !offset || (offset % sizeof(uint64_t) == 0 && block_holds(manifest, offset, size));
}

static bool parameters_fit(const quoin_manifest *manifest, const quoin_abi_parameter *described) {
    uint32_t bindings = 0;
    for (uint32_t i = 0; i < manifest->parameter_count; i++) {
        const quoin_abi_parameter *p = &manifest->parameters[i];
        uint64_t size = quoin_abi_parameter_bytes(p);
        if (p->kind != described[i].kind || p->size != described[i].size ||
            p->image != described[i].image || p->offset != described[i].offset ||
            !block_holds(manifest, p->offset, size))
            return false;
        bool is_buffer = p->kind == QUOIN_ABI_GLOBAL || p->kind == QUOIN_ABI_CONSTANT;
        if (!metadata_fits(manifest, p->layout_offset, sizeof(quoin_abi_layout)) ||
            !metadata_fits(manifest, p->matrices_offset, sizeof(quoin_abi_matrices)) ||
            (p->matrices_offset && !is_buffer))
            return false;
        if (p->role && p->kind != QUOIN_ABI_LOCAL && p->binding != bindings++)
            return false;
    }
    return bindings == manifest->binding_count;
}

static bool map_fits(const quoin_manifest *manifest, const quoin_abi_map *map) {
    if (map->parameter >= manifest->parameter_count ||
        manifest->variant.flags & QUOIN_VARIANT_UNMAPPED)
        return false;
    const quoin_abi_parameter *p = &manifest->parameters[map->parameter];
    return p->matrices_offset && p->size && map->box_rows &&
           map->box_rows <= QUOIN_ABI_CUDA_MAX_BOX_ROWS &&
           map->offset % QUOIN_ABI_CUDA_MAP_ALIGNMENT == 0 &&
           block_holds(manifest, map->offset, QUOIN_ABI_CUDA_MAP_BYTES);
}

bool quoin_cache_entry_fits(const quoin_manifest *manifest, const quoin_manifest *description,
                            const quoin_variant *variant) {
    for (uint32_t i = 0; i < manifest->site_count; i++)
        if (manifest->sites[i].parameter >= (int64_t)manifest->parameter_count)
            return false;
    for (uint32_t i = 0; i < manifest->map_count; i++)
        if (!map_fits(manifest, &manifest->maps[i]))
            return false;
    return !memcmp(&manifest->variant, variant, sizeof *variant) &&
           manifest->argument_bytes >= sizeof(quoin_abi_header) &&
           manifest->argument_bytes % QUOIN_ABI_BLOCK_ALIGNMENT == 0 &&
           manifest->parameter_count == description->parameter_count &&
           parameters_fit(manifest, description->parameters);
}
