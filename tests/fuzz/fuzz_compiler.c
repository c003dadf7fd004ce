/* The whole compiler: options, preprocessor, front end, passes and emitters.
 *
 * The input is a program. If it starts with "//", the rest of that line is its build options. Its
 * length chooses the target, the checks and the variant.
 */
#include <string.h>

#include "fuzz.h"
#include "programs.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    quoin_text source = {0}, options = {0};
    quoin_text_append(&source, data, size);
    const char *text = quoin_text_string(&source);
    if (strncmp(text, "//", 2) == 0)
        quoin_text_append(&options, text + 2, strcspn(text + 2, "\n"));
    quoin_unit_destroy(
        try_program(&(quoin_unit_desc){.source = text, .options = options.data}, 1, size));
    quoin_text_release(&options);
    quoin_text_release(&source);
    return 0;
}
