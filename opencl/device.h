/* device.h: the platform and its devices. */
#ifndef QUOIN_OPENCL_DEVICE_H
#define QUOIN_OPENCL_DEVICE_H

#include "driver.h"

struct _cl_platform_id {
    object base;
};

struct _cl_device_id {
    object base;
    quoin_device *device; /* opened by its first context, for the life of the process */
    /* Points to `listed`. It never changes, so it has only what is known without opening the
     * device. Its max_buffer_bytes is CL_DEVICE_MAX_MEM_ALLOC_SIZE. */
    const quoin_device_info *info;
    quoin_device_info listed;
    char text[512];
};

/* platform.c */
cl_platform_id the_platform(void);
/* Opens the device, unless this process has done so already. */
QUOIN_MUST_USE quoin_error *device_open(cl_device_id device);
/* False for a GPU in a child of the process that listed it. */
bool device_is_available(cl_device_id device);

/* device.c */
/* Fills in a device that is not yet listed, without opening it. */
QUOIN_MUST_USE quoin_error *device_describe(cl_device_id device, const char *name);
cl_device_type device_type(cl_device_id device);

#endif
