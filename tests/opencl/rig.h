/* rig.h: runs a test's cases on each device in turn, in a context of that device alone. */
#ifndef QUOIN_TESTS_OPENCL_RIG_H
#define QUOIN_TESTS_OPENCL_RIG_H

#include <stdbool.h>

#include "helpers.h"

enum { RIG_MAX_DEVICES = 8 };

typedef struct rig {
    cl_device_id device;
    cl_context context;
    cl_command_queue queue; /* in order, and not profiled */
    cl_program program;     /* NULL until a case asks for a kernel */
} rig;

/* Where the Metal simulator is in use, it has two GPUs, and the second is a discrete one. */
cl_uint rig_list_devices(cl_device_id devices[RIG_MAX_DEVICES]);

/* Each case's state is a rig. Returns the program's exit status. */
int rig_run(const struct CMUnitTest *tests, size_t count);

cl_kernel given_kernel(rig *t, const char *source, const char *name);
cl_command_queue given_queue(const rig *t, cl_command_queue_properties properties);
/* Of zeros. */
cl_mem given_buffer(const rig *t, size_t size);
cl_uint word_at(cl_command_queue queue, cl_mem buffer, size_t index);
bool has_unified_memory(const rig *t);

/* grind(x, turns) adds 1 to x[0], after a time that grows with the turns. With none, it fails. */
extern const char grind_source[];
void when_grinding(cl_command_queue queue, cl_kernel grind, cl_mem x, cl_uint turns,
                   cl_event *event);

#endif
