/* loaded.h: for tests that open a device on the stand-ins. */
#ifndef QUOIN_TESTS_CUDA_STAND_IN_LOADED_H
#define QUOIN_TESTS_CUDA_STAND_IN_LOADED_H

#include "conformance/fixture.h"
#include "gpu.h"
#include "install.h"

extern stand_in_gpu *gpu;

#define SET(field, value)                 \
    do {                                  \
        pthread_mutex_lock(&gpu->lock);   \
        gpu->settings.field = (value);    \
        pthread_mutex_unlock(&gpu->lock); \
    } while (0)

/* A group's setup, which install_end undoes. It gives two GPUs of compute capability 9.0. */
int load_the_stand_ins(void **state);

#endif
