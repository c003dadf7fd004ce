/* worker.h: a thread that calls one function on an object, each time that it is woken.
 *
 * Invariant: the thread holds a reference to the object from a wake to the end of the call, and
 * none while it sleeps. So the object may be destroyed on any thread, this one included.
 */
#ifndef QUOIN_OPENCL_WORKER_H
#define QUOIN_OPENCL_WORKER_H

#include "driver.h"

typedef struct worker worker;

/* Does nothing if *self is set already. False if the host has no memory or thread for it. */
bool worker_start(worker **self, void (*function)(void *handle), void *handle);

/* The function is called at least once after this. Does not wait. */
void worker_wake(worker *self);

/* For the object's destructor. Does not wait. NULL is fine. */
void worker_end(worker *self);

/* Whether the calling thread is any worker's. */
bool is_worker_thread(void);

#endif
