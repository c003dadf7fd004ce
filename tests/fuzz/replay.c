/* replay.c: stands in for libFuzzer, and runs a target once on each file that it is given. */
#include <stdio.h>

#include "base/text.h"
#include "fuzz.h"

int main(int argc, char **argv) {
    for (int i = 1; i < argc; i++) {
        FILE *file = fopen(argv[i], "rb");
        if (!file) {
            perror(argv[i]);
            return 1;
        }
        quoin_text bytes = {0};
        char buffer[4096];
        for (size_t size; (size = fread(buffer, 1, sizeof buffer, file)) > 0;)
            quoin_text_append(&bytes, buffer, size);
        fclose(file);
        fprintf(stderr, "%s\n", argv[i]);
        LLVMFuzzerTestOneInput((const uint8_t *)quoin_text_string(&bytes), bytes.size);
        quoin_text_release(&bytes);
    }
    return argc > 1 ? 0 : 2;
}
