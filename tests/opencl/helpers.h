/* helpers.h: what the tests of the OpenCL driver share. */
#ifndef QUOIN_TESTS_OPENCL_HELPERS_H
#define QUOIN_TESTS_OPENCL_HELPERS_H

#define CL_TARGET_OPENCL_VERSION 120
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#include <CL/cl.h>

#include "testing.h"

#define expect_ok(call) assert_int_equal(call, CL_SUCCESS)

cl_int status_of(cl_event event);

#endif
