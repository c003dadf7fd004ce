#include "loaded.h"

#include <dlfcn.h>
#include <stdlib.h>

stand_in_gpu *gpu;

int load_the_stand_ins(void **state) {
    if (install_begin(state))
        return 1;
    given_nvrtc("lib", STAND_IN_MAJOR, 0, "80 90", true);
    setenv("CUDA_HOME", given_folder("."), 1);
    void *driver = dlopen(DRIVER_PATH, RTLD_NOW);
    gpu = driver ? dlsym(driver, "stand_in") : NULL;
    if (gpu)
        gpu->settings = (stand_in_settings){.capabilities = {90, 90}, .total_bytes = 64 << 20};
    return !gpu;
}
