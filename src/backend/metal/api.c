/* api.c: loads Apple's libraries, and checks which selectors they respond to. */
#include "backend/metal/api.h"
#include "base/fork.h"
#include "base/library.h"
#include "base/os.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const quoin_metal_row quoin_metal_rows[QUOIN_METAL_SELECTOR_COUNT] = {
#define X(receiver, name, since, selector, result, parameters) \
    {#receiver, selector, #result, #parameters, since},
    QUOIN_METAL_SELECTORS(X)
#undef X
};

quoin_metal_api quoin_metal;

static char load_failure[512];

#define FRAMEWORK(name) "/System/Library/Frameworks/" name ".framework/" name

static const char *override_path(void) {
    const char *path = quoin_getenv("QUOIN_METAL_LIBRARY");
    return path && *path ? path : NULL;
}

static void *open_library(const char *path) {
    void *library = quoin_library_open(path, RTLD_LAZY | RTLD_LOCAL);
    if (!library)
        snprintf(load_failure, sizeof load_failure, "cannot load Metal: %s", dlerror());
    return library;
}

/* The libraries stay for the life of the process: Objective-C classes cannot be unloaded. */
static bool open_libraries(void **objc, void **metal, void **io_kit) {
    const char *override = override_path();
    if (override) {
        *objc = *metal = *io_kit = open_library(override);
        return *metal != NULL;
    }
#ifdef __APPLE__
    /* Without CoreGraphics a command-line program has no default device, but can still list all. */
    (void)quoin_library_open(FRAMEWORK("CoreGraphics"), RTLD_LAZY | RTLD_LOCAL);
    *io_kit = quoin_library_open(FRAMEWORK("IOKit"), RTLD_LAZY | RTLD_LOCAL);
    *objc = open_library("/usr/lib/libobjc.A.dylib");
    *metal = open_library(FRAMEWORK("Metal"));
    return *objc && *metal && open_library(FRAMEWORK("Foundation"));
#else
    snprintf(load_failure, sizeof load_failure, "Metal needs macOS");
    return false;
#endif
}

static bool found(const void *address, const char *name) {
    if (!address)
        snprintf(load_failure, sizeof load_failure, "this system's Metal lacks %s", name);
    return address != NULL;
}

/* Copies the address, because ISO C has no cast from dlsym's result to a function. */
static void *look_up(void *library, const char *name, void *pointer) {
    void *address = dlsym(library, name);
    if (!address)
        address = dlsym(RTLD_DEFAULT, name);
    memcpy(pointer, &address, sizeof address);
    return address;
}

static bool find(void *library, const char *name, void *pointer) {
    return found(look_up(library, name, pointer), name);
}

static void look_up_registry(void *io_kit, quoin_metal_registry *registry) {
    if (io_kit && look_up(io_kit, "IORegistryEntryIDMatching", &registry->match) &&
        look_up(io_kit, "IOServiceGetMatchingService", &registry->find) &&
        look_up(io_kit, "IORegistryEntryCreateCFProperty", &registry->copy_property))
        look_up(io_kit, "IOObjectRelease", &registry->release);
}

static bool find_class(id (*get_class)(const char *), const char *name, id *class) {
    *class = get_class(name);
    return found(*class, name);
}

static void load(void) {
#if defined(__x86_64__)
    const char *send_struct_name = "objc_msgSend_stret";
#else
    const char *send_struct_name = "objc_msgSend";
#endif
    quoin_metal_api *api = &quoin_metal;
    void *objc, *metal, *io_kit;
    void (*send)(void), (*send_struct)(void);
    SEL (*register_name)(const char *);
    id (*get_class)(const char *);
    if (!open_libraries(&objc, &metal, &io_kit) || !find(objc, "objc_msgSend", &send) ||
        !find(objc, send_struct_name, &send_struct) ||
        !find(objc, "sel_registerName", &register_name) ||
        !find(objc, "objc_getClass", &get_class) ||
        !find(objc, "class_respondsToSelector", &api->class_responds) ||
        !find(objc, "objc_autoreleasePoolPush", &api->pool_push) ||
        !find(objc, "objc_autoreleasePoolPop", &api->pool_pop) ||
        !find(objc, "_NSConcreteStackBlock", &api->stack_block_class) ||
        !find(metal, "MTLCreateSystemDefaultDevice", &api->default_device) ||
        !find(metal, "MTLCopyAllDevices", &api->all_devices) ||
        !find_class(get_class, "NSString", &api->string_class) ||
        !find_class(get_class, "NSArray", &api->array_class) ||
        !find_class(get_class, "NSNumber", &api->number_class) ||
        !find_class(get_class, "NSError", &api->error_class) ||
        !find_class(get_class, "MTLCompileOptions", &api->options_class))
        return;
    look_up_registry(io_kit, &api->registry);

    for (size_t i = 0; i < QUOIN_METAL_SELECTOR_COUNT; i++) {
        const quoin_metal_row *row = &quoin_metal_rows[i];
        api->calls[i].send = strcmp(row->result, "MTLSize") == 0 ? send_struct : send;
        api->calls[i].selector = register_name(row->selector + (row->selector[0] == '+'));
    }
}

quoin_error *quoin_metal_load(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static _Atomic uint32_t owner; /* 1 + the fork depth of the first process to come here */
    uint32_t first = 0, self = quoin_fork_depth + 1;
    if (atomic_compare_exchange_strong(&owner, &first, self) || first == self)
        pthread_once(&once, load);
    else if (!load_failure[0])
        return quoin_error_create(QUOIN_NO_DEVICE,
                                  "this process was forked after Metal had started, and Metal does "
                                  "not work in such a child. Fork before listing or opening "
                                  "devices, or call exec");
    return load_failure[0] ? quoin_error_create(QUOIN_NO_DEVICE, "%s", load_failure) : NULL;
}

/* Probes the object or, if a class is given, that class and its instances. */
static quoin_error *probe(id object, id class, const char *receiver) {
    for (size_t i = 0; i < QUOIN_METAL_SELECTOR_COUNT; i++) {
        const quoin_metal_row *row = &quoin_metal_rows[i];
        if (row->since > QUOIN_METAL_OLDEST_MACOS || strcmp(row->receiver, receiver) != 0)
            continue;
        SEL selector = quoin_metal.calls[i].selector;
        bool is_class_method = row->selector[0] == '+';
        if (class && !is_class_method ? quoin_metal.class_responds(class, selector)
                                      : SEND_WITH(class ? class : object, responds, selector))
            continue;
        return quoin_error_create(QUOIN_UNSUPPORTED,
                                  "this system lacks %c[%s %s]; Quoin needs macOS %d or later",
                                  is_class_method ? '+' : '-', receiver,
                                  row->selector + is_class_method, QUOIN_METAL_OLDEST_MACOS);
    }
    return NULL;
}

quoin_error *quoin_metal_probe(id object, const char *receiver) {
    if (!object)
        return quoin_error_create(QUOIN_RESOURCE_LIMIT, "Metal gave no %s", receiver);
    return probe(object, NULL, receiver);
}

quoin_error *quoin_metal_probe_foundation(void) {
    const struct {
        id class;
        const char *receiver;
    } classes[] = {{quoin_metal.options_class, "NSObject"},
                   {quoin_metal.string_class, "NSString"},
                   {quoin_metal.array_class, "NSArray"},
                   {quoin_metal.number_class, "NSNumber"},
                   {quoin_metal.error_class, "NSError"}};
    quoin_error *error = NULL;
    for (size_t i = 0; i < QUOIN_COUNT(classes) && !error; i++)
        error = probe(NULL, classes[i].class, classes[i].receiver);
    return error;
}

id quoin_metal_string(const char *text) {
    return text ? SEND_WITH(quoin_metal.string_class, string_create, text) : NULL;
}

const char *quoin_metal_text(id string) {
    const char *text = SEND(string, string_text);
    return text ? text : "";
}

const char *quoin_metal_reason(id error) {
    const char *text = quoin_metal_text(SEND(error, error_text));
    return *text ? text : "Metal gave no reason";
}
