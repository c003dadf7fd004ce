/* library.h: dlopen and dlclose, kept apart from fork.
 *
 * A child that is forked while another thread loads or unloads a library can hang or abort in its
 * own first dlopen. So fork waits for these calls to return.
 *
 * Threading: any thread.
 */
#ifndef QUOIN_BASE_LIBRARY_H
#define QUOIN_BASE_LIBRARY_H

#include <dlfcn.h>

/* On failure, dlerror gives the reason. */
void *quoin_library_open(const char *path, int flags);
void quoin_library_close(void *library);

#endif
