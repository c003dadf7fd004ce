/* device.h: the platform and its devices. */
#ifndef QUOIN_OPENCL_DEVICE_H
#define QUOIN_OPENCL_DEVICE_H

#include "driver.h"

struct _cl_platform_id {
    object base;
};

struct _cl_device_id {
    object base;
    quoin_device *device; /* open for the life of the process; see device_make_usable */
    const quoin_device_info *info;
};

/* platform.c */
cl_platform_id the_platform(void);
/* Opens the device again if it was inherited across a fork. False if it does not open here. */
bool device_make_usable(cl_device_id device);

/* device.c */
cl_device_type device_type(cl_device_id device);

#endif
