/* image.h: the types of images and samplers.
 *
 * An image's value is a pointer to its first pixel. It can only be a parameter, and only be passed
 * on, so once calls are inlined, every use names one parameter of the kernel. A sampler is a uint
 * under another name.
 */
#ifndef QUOIN_COMPILER_FRONT_IMAGE_H
#define QUOIN_COMPILER_FRONT_IMAGE_H

#include "compiler/front/parser.h"

/* Gives image2d_t and the others their meanings, which are read_only, and sampler_t its own. */
void quoin_predefine_images(quoin_parser *p);

/* Applies read_only or write_only, which stands at the token. */
const quoin_ctype *quoin_image_with_access(quoin_parser *p, const quoin_ctype *type,
                                           const quoin_token *qualifier);

/* Fails for an image, which cannot be used as `what`: "a member", say. */
void quoin_refuse_image(quoin_parser *p, const quoin_ctype *type, const char *what,
                        quoin_location location);

/* For a call's argument: only an integer may stand for a sampler, and a sampler for nothing else.
 */
static inline bool quoin_misuses_sampler(const quoin_ctype *from, const quoin_ctype *to) {
    return to->is_sampler ? !quoin_c_is_integer(from) : from->is_sampler;
}

/* Completes the description of a kernel's parameter, if it is an image or a sampler. */
void quoin_describe_image_parameter(const quoin_ctype *type, quoin_abi_parameter *parameter);

#endif
