/* Linked into each of a release's examples. Ends the program before main unless its calls go to
 * the file that LIBRARY names, so that an installed copy of Quoin cannot pass in its place. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

__attribute__((constructor)) static void check_library(void) {
    void *library = dlopen(LIBRARY, RTLD_LAZY | RTLD_NOLOAD);
    if (!library || dlsym(library, "quoin_launch") != dlsym(RTLD_DEFAULT, "quoin_launch")) {
        fputs("the program did not load " LIBRARY "\n", stderr);
        exit(EXIT_FAILURE);
    }
    dlclose(library);
}
