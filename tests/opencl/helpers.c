#include "helpers.h"

cl_int status_of(cl_event event) {
    cl_int status;
    expect_ok(
        clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL));
    return status;
}
