/* registry.c: IOKit's entry for each GPU, and NSNumber. */
#include "sim.h"

typedef struct sim_number {
    sim_object base;
    int64_t value;
} sim_number;

static int64_t number_value(sim_number *self) {
    return self->value;
}

const sim_class sim_number_class = {
    "NSNumber", sizeof(sim_number),
    (const sim_method[]){SIM_METHOD("longLongValue", number_value, 10, 0), {0}}, NULL, NULL};

static const sim_class dictionary_class = {"CFDictionary", sizeof(sim_number), NULL, NULL, NULL};
static const sim_class entry_class = {"io_object_t", sizeof(sim_object), NULL, NULL, NULL};

/* Only the default GPU has an entry. Its references count as the program's. */
enum { ENTRY_PORT = 0x1703 };
static sim_object entry = {.class = &entry_class, .references = 1};

SIM_EXPORT void *IORegistryEntryIDMatching(uint64_t id);
void *IORegistryEntryIDMatching(uint64_t id) {
    sim_number *dictionary = sim_create(&dictionary_class);
    dictionary->value = (int64_t)id;
    return sim_give(dictionary);
}

SIM_EXPORT uint32_t IOServiceGetMatchingService(uint32_t port, void *matching);
uint32_t IOServiceGetMatchingService(uint32_t port, void *matching) {
    SIM_REQUIRE(port == 0, "only IOKit's default port is simulated");
    sim_number *dictionary = sim_expect(matching, &dictionary_class, "IOServiceGetMatchingService");
    bool is_found = dictionary->value == SIM_REGISTRY_ID;
    sim_release(&dictionary->base);
    if (is_found)
        sim_give(sim_hold(&entry));
    return is_found ? ENTRY_PORT : 0;
}

SIM_EXPORT void *IORegistryEntryCreateCFProperty(uint32_t port, void *key, const void *allocator,
                                                 uint32_t options);
void *IORegistryEntryCreateCFProperty(uint32_t port, void *key, const void *allocator,
                                      uint32_t options) {
    SIM_REQUIRE(port == ENTRY_PORT && entry.owned > 0, "a property of an entry that is not held");
    SIM_REQUIRE(!allocator && !options, "a property's allocator and options are not simulated");
    const sim_string *name = sim_expect(key, &sim_string_class, "IORegistryEntryCreateCFProperty");
    if (strcmp(name->text, "gpu-core-count") != 0 || sim.profile->apple_family < 7)
        return NULL;
    sim_number *cores = sim_create(&sim_number_class);
    cores->value = 1; /* the simulator runs one threadgroup at a time */
    return sim_give(cores);
}

SIM_EXPORT int IOObjectRelease(uint32_t port);
int IOObjectRelease(uint32_t port) {
    SIM_REQUIRE(port == ENTRY_PORT, "IOObjectRelease of no object");
    sim_release(&entry);
    return 0;
}
