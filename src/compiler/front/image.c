#include "compiler/front/image.h"

#include "base/abi/image.h"

static const struct {
    const char *name;
    quoin_abi_image_kind kind;
    uint32_t coordinates;
} images[] = {
    {"image1d_t", QUOIN_ABI_IMAGE_1D, 1},
    {"image1d_buffer_t", QUOIN_ABI_IMAGE_1D, 1},
    {"image1d_array_t", QUOIN_ABI_IMAGE_1D_ARRAY, 2},
    {"image2d_t", QUOIN_ABI_IMAGE_2D, 2},
    {"image2d_array_t", QUOIN_ABI_IMAGE_2D_ARRAY, 4},
    {"image3d_t", QUOIN_ABI_IMAGE_3D, 4},
};

/* These names let builtins/images.cl define a function once for all its forms. */
static void predefine_for_library(quoin_parser *p) {
    quoin_predefine(p, "__color_f", quoin_ctype_basic(&p->types, QUOIN_C_FLOAT, 4));
    quoin_predefine(p, "__color_h", quoin_ctype_basic(&p->types, QUOIN_C_HALF, 4));
    quoin_predefine(p, "__color_i", quoin_ctype_basic(&p->types, QUOIN_C_INT, 4));
    quoin_predefine(p, "__color_ui", quoin_ctype_basic(&p->types, QUOIN_C_UINT, 4));
    for (size_t i = 0; i < QUOIN_COUNT(images); i++) {
        quoin_predefine(p, quoin_arena_format(p->arena, "__int_in_%s", images[i].name),
                        quoin_ctype_basic(&p->types, QUOIN_C_INT, images[i].coordinates));
        quoin_predefine(p, quoin_arena_format(p->arena, "__float_in_%s", images[i].name),
                        quoin_ctype_basic(&p->types, QUOIN_C_FLOAT, images[i].coordinates));
    }
}

static quoin_ctype *copy_type(quoin_parser *p, const quoin_ctype *type, const char *name) {
    quoin_ctype *copy = quoin_arena_copy(p->arena, type, sizeof *type);
    copy->name = name;
    return copy;
}

void quoin_predefine_images(quoin_parser *p) {
    for (size_t i = 0; i < QUOIN_COUNT(images); i++) {
        const char *name = images[i].name;
        quoin_ctype *read = copy_type(p, quoin_scalar_type(p, QUOIN_C_IMAGE), name);
        read->image = (uint8_t)images[i].kind;
        quoin_ctype *written =
            copy_type(p, read, quoin_arena_format(p->arena, "write_only %s", name));
        written->is_write_only = true;
        written->target.type = read;
        read->target.type = written;
        quoin_predefine(p, name, read);
    }
    quoin_ctype *sampler = copy_type(p, quoin_scalar_type(p, QUOIN_C_UINT), "sampler_t");
    sampler->is_sampler = true;
    quoin_predefine(p, sampler->name, sampler);
    predefine_for_library(p);
}

const quoin_ctype *quoin_image_with_access(quoin_parser *p, const quoin_ctype *type,
                                           const quoin_token *qualifier) {
    quoin_keyword access = quoin_keyword_of(p, qualifier);
    if (type->kind != QUOIN_C_IMAGE)
        QUOIN_RAISE(p, qualifier->location, "'%s' is only for images, and not for '%s'",
                    qualifier->name->text, QUOIN_SPELL(p, type));
    if (access == QUOIN_KEYWORD_READ_WRITE ||
        (access == QUOIN_KEYWORD_READ_ONLY && type->is_write_only))
        QUOIN_RAISE(p, qualifier->location, "an image is either read_only or write_only");
    return access == QUOIN_KEYWORD_WRITE_ONLY && !type->is_write_only ? type->target.type : type;
}

void quoin_refuse_image(quoin_parser *p, const quoin_ctype *type, const char *what,
                        quoin_location location) {
    if (type->kind == QUOIN_C_IMAGE)
        QUOIN_RAISE(p, location, "an image cannot be %s; it can only be passed to a function",
                    what);
}

void quoin_describe_image_parameter(const quoin_ctype *type, quoin_abi_parameter *parameter) {
    if (type->is_sampler)
        parameter->qualifiers = QUOIN_ABI_SAMPLER;
    if (type->kind != QUOIN_C_IMAGE)
        return;
    parameter->type_name = (type->is_write_only ? type->target.type : type)->name;
    parameter->kind = QUOIN_ABI_GLOBAL;
    parameter->size = parameter->alignment = 1;
    parameter->qualifiers = type->is_write_only ? QUOIN_ABI_WRITE_ONLY : 0;
    parameter->image = type->image;
}
