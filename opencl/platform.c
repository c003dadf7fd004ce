/* platform.c: the one platform, and its devices.
 *
 * With several platforms installed, the loader lists the devices of each when any program starts.
 * So listing and querying open nothing: a device opens with its first context.
 */
#include <stdio.h>

#include "device.h"

static struct _cl_platform_id platform = {{.dispatch = &dispatch_table, .kind = KIND_PLATFORM}};
static struct _cl_device_id devices[MAX_DEVICES];
static cl_uint device_count;
static bool is_list_final;
static pthread_mutex_t list_lock = PTHREAD_MUTEX_INITIALIZER; /* a listed device stays listed */
static pthread_mutex_t open_lock = PTHREAD_MUTEX_INITIALIZER;
unsigned fork_depth;
static unsigned list_fork_depth; /* of the process that listed the first device */

static void start_child(void) {
    list_lock = open_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    fork_depth++;
}

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(NULL, NULL, start_child);
}

cl_platform_id the_platform(void) {
    return &platform;
}

/* An absent device is not listed; `quoin devices` says why. Returns a status only for a shortage,
 * which may pass. */
static cl_int add_device(const char *name) {
    for (cl_uint i = 0; i < device_count; i++)
        if (!strcmp(name, devices[i].info->name))
            return CL_SUCCESS;
    if (device_count == MAX_DEVICES)
        return CL_SUCCESS;
    cl_device_id self = &devices[device_count];
    quoin_error *error = device_describe(self, name);
    quoin_code code = quoin_error_code(error);
    quoin_error_release(error);
    if (code == QUOIN_OK) {
        self->base = (object){.dispatch = &dispatch_table, .kind = KIND_DEVICE};
        if (!device_count++)
            list_fork_depth = fork_depth;
    }
    return code == QUOIN_OUT_OF_MEMORY                               ? CL_OUT_OF_HOST_MEMORY
           : code == QUOIN_RESOURCE_LIMIT || code == QUOIN_IO_FAILED ? CL_OUT_OF_RESOURCES
                                                                     : CL_SUCCESS;
}

static cl_int add_devices(void) {
    const char *chosen = getenv("QUOIN_DEVICE");
    if (chosen && *chosen)
        return device_count ? CL_SUCCESS : add_device(chosen);
    static quoin_device_entry entries[MAX_DEVICES];
    size_t count = quoin_device_list(entries, MAX_DEVICES);
    cl_int shortage = CL_SUCCESS;
    /* An absent entry is asked too, since it does not say whether a shortage is the reason. */
    for (size_t i = 0; i < count && i < MAX_DEVICES; i++) {
        cl_int status = add_device(entries[i].name);
        shortage = shortage ? shortage : status;
    }
    return shortage;
}

/* A device that a shortage kept off the list is tried again at each call, and joins at the end. */
static cl_uint list_devices(cl_int *shortage) {
    pthread_mutex_lock(&list_lock);
    *shortage = is_list_final ? CL_SUCCESS : add_devices();
    is_list_final = !*shortage;
    cl_uint count = device_count;
    pthread_mutex_unlock(&list_lock);
    return count;
}

bool device_is_available(cl_device_id self) {
    if (fork_depth == list_fork_depth)
        return true;
    struct _cl_device_id here;
    quoin_error *absence = device_describe(&here, self->info->name);
    bool is_available = !absence;
    quoin_error_release(absence);
    return is_available;
}

/* A device that was inherited across a fork is left to the inherited objects that point to it. */
quoin_error *device_open(cl_device_id self) {
    pthread_mutex_lock(&open_lock);
    quoin_device *own = NULL;
    quoin_error *error = NULL;
    if (!self->device || self->base.fork_depth != fork_depth)
        error = quoin_device_open(&(quoin_device_desc){.name = self->info->name}, &own);
    if (own) {
        self->device = own;
        self->base.fork_depth = fork_depth;
    }
    pthread_mutex_unlock(&open_lock);
    return error;
}

cl_int clGetPlatformIDs(cl_uint capacity, cl_platform_id *platforms, cl_uint *count) {
    if (platforms ? !capacity : !count)
        return CL_INVALID_VALUE;
    if (platforms)
        platforms[0] = &platform;
    if (count)
        *count = 1;
    return CL_SUCCESS;
}

cl_int clIcdGetPlatformIDsKHR(cl_uint capacity, cl_platform_id *platforms, cl_uint *count) {
    return clGetPlatformIDs(capacity, platforms, count);
}

cl_int clGetPlatformInfo(cl_platform_id self, cl_platform_info name, size_t capacity, void *value,
                         size_t *size) {
    info_out to = {capacity, value, size};
    if (self && self != &platform)
        return CL_INVALID_PLATFORM;
    char version[64];
    snprintf(version, sizeof version, "OpenCL 1.2 Quoin %s", quoin_version());
    switch (name) {
    case CL_PLATFORM_PROFILE: return put_text(to, "FULL_PROFILE");
    case CL_PLATFORM_VERSION: return put_text(to, version);
    case CL_PLATFORM_NAME:
    case CL_PLATFORM_VENDOR:
    case CL_PLATFORM_ICD_SUFFIX_KHR: return put_text(to, "Quoin");
    case CL_PLATFORM_EXTENSIONS: return put_text(to, "cl_khr_icd");
    default: return CL_INVALID_VALUE;
    }
}

cl_int clGetDeviceIDs(cl_platform_id self, cl_device_type type, cl_uint capacity,
                      cl_device_id *found, cl_uint *count) {
    const cl_device_type known = CL_DEVICE_TYPE_DEFAULT | CL_DEVICE_TYPE_CPU | CL_DEVICE_TYPE_GPU |
                                 CL_DEVICE_TYPE_ACCELERATOR | CL_DEVICE_TYPE_CUSTOM;
    if (self && self != &platform)
        return CL_INVALID_PLATFORM;
    if (!type || (type != CL_DEVICE_TYPE_ALL && (type & ~known)))
        return CL_INVALID_DEVICE_TYPE;
    if (found ? !capacity : !count)
        return CL_INVALID_VALUE;

    cl_int shortage;
    cl_uint listed = list_devices(&shortage), matches = 0;
    cl_device_type first = CL_DEVICE_TYPE_DEFAULT;
    for (cl_uint i = 0; i < listed; i++) {
        if (!(type & (device_type(&devices[i]) | first)) || !device_is_available(&devices[i]))
            continue;
        first = 0;
        if (found && matches < capacity)
            found[matches] = &devices[i];
        matches++;
    }
    if (count)
        *count = matches;
    return matches ? CL_SUCCESS : shortage ? shortage : CL_DEVICE_NOT_FOUND;
}

void *clGetExtensionFunctionAddress(const char *name) {
    /* ISO C has no cast from a function to void *. */
    union {
        cl_int (*function)(cl_uint, cl_platform_id *, cl_uint *);
        void *address;
    } entry = {clIcdGetPlatformIDsKHR};
    return name && !strcmp(name, "clIcdGetPlatformIDsKHR") ? entry.address : NULL;
}

void *clGetExtensionFunctionAddressForPlatform(cl_platform_id self, const char *name) {
    return self == &platform ? clGetExtensionFunctionAddress(name) : NULL;
}

cl_int clUnloadCompiler(void) {
    return CL_SUCCESS;
}

cl_int clUnloadPlatformCompiler(cl_platform_id self) {
    return self == &platform ? CL_SUCCESS : CL_INVALID_PLATFORM;
}
