/* cores.c: the number of a GPU's cores. Metal does not report it, but Apple's GPUs have it in their
 * entry in the I/O Registry. */
#include "backend/metal/metal.h"

enum { MAIN_PORT = 0, MAX_CORES = 1 << 12 };

uint32_t quoin_metal_core_count(id device) {
    const quoin_metal_registry *registry = &quoin_metal.registry;
    id key = quoin_metal_string("gpu-core-count");
    if (!key || !registry->release)
        return 0;
    /* find consumes the dictionary that match makes. */
    uint32_t entry = registry->find(MAIN_PORT, registry->match(SEND(device, device_registry_id)));
    if (!entry)
        return 0;
    /* A CFString is an NSString, and a CFNumber an NSNumber. */
    id property = registry->copy_property(entry, key, NULL, 0);
    int64_t count = RESPONDS(property, number_value) ? SEND(property, number_value) : 0;
    SEND(property, release);
    registry->release(entry);
    return count > 0 && count <= MAX_CORES ? (uint32_t)count : 0;
}
