/* install.h: puts copies of the stand-in NVRTC in a temporary folder. */
#ifndef QUOIN_TESTS_CUDA_STAND_IN_INSTALL_H
#define QUOIN_TESTS_CUDA_STAND_IN_INSTALL_H

#include <stdbool.h>

/* Make and remove the folder. The first also clears the variables that the search reads. */
int install_begin(void **state);
int install_end(void **state);

/* Makes a folder in there, with its parents. The path lasts until the next call. */
const char *given_folder(const char *folder);

/* The capabilities are separated by spaces: "80 90". */
void given_nvrtc(const char *folder, int major, int minor, const char *capabilities,
                 bool has_builtins);

#endif
