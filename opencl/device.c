/* device.c: what a device says of itself. */
#include <stdio.h>

#include "device.h"
#include "image_limits.h"

/* The least that OpenCL's full profile allows. */
enum { READ_IMAGES = 128, WRITE_IMAGES = 8, SAMPLERS = 16, PARAMETER_BYTES = 1024 };

enum {
    IMAGE_ARGUMENT_BYTES = 128, /* an image takes no more of a launch's arguments */
    CONSTANT_BYTES = 16 << 20,  /* the limit of a program's own constants; a buffer has none */
    /* For a device that does not tell. Programs rank devices by clock rate, and divide by it. */
    NOMINAL_CLOCK_MHZ = 1000
};

static uint64_t lesser(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}

/* The largest buffer leaves a little of the memory, so that it fits beside small ones. OpenCL
 * requires that it may take a quarter, so no more is offered than four of the device's largest. */
quoin_error *device_describe(cl_device_id self, const char *name) {
    quoin_device_info *info = &self->listed;
    quoin_error *error = quoin_device_query(name, info, self->text, sizeof self->text);
    size_t spare = lesser(info->memory_budget / 8, 256 << 20);
    info->max_buffer_bytes = lesser(info->max_buffer_bytes, info->memory_budget - spare);
    info->max_buffer_bytes -= info->max_buffer_bytes % BASE_ALIGNMENT;
    info->memory_budget = lesser(info->memory_budget, 4 * info->max_buffer_bytes);
    self->info = info;
    return error;
}

/* Every image is bound as a buffer. A kernel can have this many beside those that it writes. */
static cl_uint max_read_images(const quoin_device_info *info) {
    uint64_t images =
        lesser(info->max_buffer_arguments, info->max_argument_bytes / IMAGE_ARGUMENT_BYTES);
    return (cl_uint)lesser(READ_IMAGES, images - WRITE_IMAGES);
}

cl_device_type device_type(cl_device_id device) {
    return strcmp(device->info->backend, "cpu") ? CL_DEVICE_TYPE_GPU : CL_DEVICE_TYPE_CPU;
}

static cl_int put_extensions(info_out to, uint32_t features) {
    char text[512];
    snprintf(text, sizeof text, "%s%s%s",
             "cl_khr_icd cl_khr_byte_addressable_store cl_khr_global_int32_base_atomics "
             "cl_khr_global_int32_extended_atomics cl_khr_local_int32_base_atomics "
             "cl_khr_local_int32_extended_atomics cl_khr_3d_image_writes cl_khr_fp16",
             features & QUOIN_FEATURE_DOUBLE ? " cl_khr_fp64" : "",
             features & QUOIN_FEATURE_ATOMIC64
                 ? " cl_khr_int64_base_atomics cl_khr_int64_extended_atomics"
                 : "");
    return put_text(to, text);
}

/* The vendor's number on the PCI bus, or 0. */
static cl_uint vendor_id(cl_device_id device) {
    const char *vendor = device->info->vendor;
    if (!strcmp(vendor, "AMD"))
        return device_type(device) == CL_DEVICE_TYPE_CPU ? 0x1022 : 0x1002;
    return !strcmp(vendor, "Apple")    ? 0x106b
           : !strcmp(vendor, "Intel")  ? 0x8086
           : !strcmp(vendor, "NVIDIA") ? 0x10de
                                       : 0;
}

static cl_int put_limit(info_out to, cl_device_id self, cl_device_info name) {
    const quoin_device_info *info = self->info;
    switch (name) {
    case CL_DEVICE_MAX_COMPUTE_UNITS: return PUT_INFO(to, cl_uint, info->compute_units);
    case CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS: return PUT_INFO(to, cl_uint, 3);
    case CL_DEVICE_MAX_WORK_GROUP_SIZE: return PUT_INFO(to, size_t, info->max_group_items);
    case CL_DEVICE_MAX_WORK_ITEM_SIZES: {
        size_t sizes[] = {info->max_group_size[0], info->max_group_size[1],
                          info->max_group_size[2]};
        return put_info(to, sizes, sizeof sizes);
    }
    case CL_DEVICE_ADDRESS_BITS: return PUT_INFO(to, cl_uint, 64);
    case CL_DEVICE_GLOBAL_MEM_SIZE: return PUT_INFO(to, cl_ulong, info->memory_budget);
    case CL_DEVICE_MAX_MEM_ALLOC_SIZE: return PUT_INFO(to, cl_ulong, info->max_buffer_bytes);
    case CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE:
        return PUT_INFO(to, cl_ulong, lesser(CONSTANT_BYTES, info->max_buffer_bytes));
    case CL_DEVICE_LOCAL_MEM_SIZE: return PUT_INFO(to, cl_ulong, info->max_local_bytes);
    case CL_DEVICE_MAX_CONSTANT_ARGS: /* beside one buffer for the results */
        return PUT_INFO(
            to, cl_uint,
            (cl_uint)lesser(info->max_buffer_arguments, PARAMETER_BYTES / sizeof(cl_mem)) - 1);
    /* A pointer counts 8 bytes here, and takes 16 in Quoin. */
    case CL_DEVICE_MAX_PARAMETER_SIZE: return PUT_INFO(to, size_t, PARAMETER_BYTES);
    case CL_DEVICE_MEM_BASE_ADDR_ALIGN: return PUT_INFO(to, cl_uint, 8 * BASE_ALIGNMENT);
    case CL_DEVICE_MIN_DATA_TYPE_ALIGN_SIZE: return PUT_INFO(to, cl_uint, BASE_ALIGNMENT);
    case CL_DEVICE_PRINTF_BUFFER_SIZE: return PUT_INFO(to, size_t, info->max_print_bytes);
    case CL_DEVICE_PROFILING_TIMER_RESOLUTION: return PUT_INFO(to, size_t, 1000);
    case CL_DEVICE_GLOBAL_MEM_CACHE_SIZE: return PUT_INFO(to, cl_ulong, info->cache_bytes);
    case CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE: return PUT_INFO(to, cl_uint, info->cache_line_bytes);
    case CL_DEVICE_MAX_CLOCK_FREQUENCY:
        return PUT_INFO(to, cl_uint, info->clock_mhz ? info->clock_mhz : NOMINAL_CLOCK_MHZ);
    case CL_DEVICE_PARTITION_MAX_SUB_DEVICES: return PUT_INFO(to, cl_uint, 0);
    case CL_DEVICE_MAX_READ_IMAGE_ARGS: return PUT_INFO(to, cl_uint, max_read_images(info));
    case CL_DEVICE_MAX_WRITE_IMAGE_ARGS: return PUT_INFO(to, cl_uint, WRITE_IMAGES);
    case CL_DEVICE_MAX_SAMPLERS: return PUT_INFO(to, cl_uint, SAMPLERS);
    case CL_DEVICE_IMAGE2D_MAX_WIDTH:
    case CL_DEVICE_IMAGE2D_MAX_HEIGHT: return PUT_INFO(to, size_t, MAX_IMAGE_2D_EXTENT);
    case CL_DEVICE_IMAGE3D_MAX_WIDTH:
    case CL_DEVICE_IMAGE3D_MAX_HEIGHT:
    case CL_DEVICE_IMAGE3D_MAX_DEPTH: return PUT_INFO(to, size_t, MAX_IMAGE_3D_EXTENT);
    case CL_DEVICE_IMAGE_MAX_BUFFER_SIZE: return PUT_INFO(to, size_t, MAX_IMAGE_BUFFER_PIXELS);
    case CL_DEVICE_IMAGE_MAX_ARRAY_SIZE: return PUT_INFO(to, size_t, MAX_IMAGE_LAYERS);
    /* Work-items fill the vector lanes, so no type gains by being wide. */
    case CL_DEVICE_PREFERRED_VECTOR_WIDTH_CHAR:
    case CL_DEVICE_PREFERRED_VECTOR_WIDTH_SHORT:
    case CL_DEVICE_PREFERRED_VECTOR_WIDTH_INT:
    case CL_DEVICE_PREFERRED_VECTOR_WIDTH_LONG:
    case CL_DEVICE_PREFERRED_VECTOR_WIDTH_HALF:
    case CL_DEVICE_PREFERRED_VECTOR_WIDTH_FLOAT:
    case CL_DEVICE_NATIVE_VECTOR_WIDTH_CHAR:
    case CL_DEVICE_NATIVE_VECTOR_WIDTH_SHORT:
    case CL_DEVICE_NATIVE_VECTOR_WIDTH_INT:
    case CL_DEVICE_NATIVE_VECTOR_WIDTH_LONG:
    case CL_DEVICE_NATIVE_VECTOR_WIDTH_HALF:
    case CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT: return PUT_INFO(to, cl_uint, 1);
    case CL_DEVICE_PREFERRED_VECTOR_WIDTH_DOUBLE:
    case CL_DEVICE_NATIVE_VECTOR_WIDTH_DOUBLE:
        return PUT_INFO(to, cl_uint, (info->features & QUOIN_FEATURE_DOUBLE) != 0);
    default: return CL_INVALID_VALUE;
    }
}

cl_int clGetDeviceInfo(cl_device_id self, cl_device_info name, size_t capacity, void *value,
                       size_t *size) {
    const cl_device_fp_config basic = CL_FP_ROUND_TO_NEAREST | CL_FP_INF_NAN;
    const cl_device_fp_config full =
        basic | CL_FP_FMA | CL_FP_DENORM | CL_FP_ROUND_TO_ZERO | CL_FP_ROUND_TO_INF;
    info_out to = {capacity, value, size};
    if (!object_is(self, KIND_DEVICE))
        return CL_INVALID_DEVICE;
    const quoin_device_info *info = self->info;

    switch (name) {
    case CL_DEVICE_TYPE: return PUT_INFO(to, cl_device_type, device_type(self));
    case CL_DEVICE_PLATFORM: return PUT_INFO(to, cl_platform_id, the_platform());
    case CL_DEVICE_NAME: return put_text(to, info->description);
    case CL_DEVICE_VENDOR: return put_text(to, info->vendor);
    case CL_DEVICE_VENDOR_ID: return PUT_INFO(to, cl_uint, vendor_id(self));
    case CL_DRIVER_VERSION: return put_text(to, quoin_version());
    case CL_DEVICE_PROFILE: return put_text(to, "FULL_PROFILE");
    case CL_DEVICE_VERSION: return put_text(to, "OpenCL 1.2 Quoin");
    case CL_DEVICE_OPENCL_C_VERSION: return put_text(to, "OpenCL C 1.2 Quoin");
    case CL_DEVICE_EXTENSIONS: return put_extensions(to, info->features);
    case CL_DEVICE_BUILT_IN_KERNELS: return put_text(to, "");
    case CL_DEVICE_HALF_FP_CONFIG: return PUT_INFO(to, cl_device_fp_config, basic | CL_FP_DENORM);
    case CL_DEVICE_SINGLE_FP_CONFIG:
        return PUT_INFO(to, cl_device_fp_config,
                        basic | CL_FP_FMA | CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT |
                            (info->features & QUOIN_FEATURE_DENORMALS ? CL_FP_DENORM : 0));
    case CL_DEVICE_DOUBLE_FP_CONFIG:
        return PUT_INFO(to, cl_device_fp_config, info->features & QUOIN_FEATURE_DOUBLE ? full : 0);
    case CL_DEVICE_GLOBAL_MEM_CACHE_TYPE:
        return PUT_INFO(to, cl_uint, info->cache_bytes ? CL_READ_WRITE_CACHE : CL_NONE);
    case CL_DEVICE_LOCAL_MEM_TYPE:
        return PUT_INFO(to, cl_uint,
                        device_type(self) == CL_DEVICE_TYPE_CPU ? CL_GLOBAL : CL_LOCAL);
    case CL_DEVICE_HOST_UNIFIED_MEMORY:
        return PUT_INFO(to, cl_bool, (info->features & QUOIN_FEATURE_UNIFIED_MEMORY) != 0);
    case CL_DEVICE_ERROR_CORRECTION_SUPPORT:
        return PUT_INFO(to, cl_bool, (info->features & QUOIN_FEATURE_ECC) != 0);
    case CL_DEVICE_AVAILABLE: return PUT_INFO(to, cl_bool, device_is_available(self));
    case CL_DEVICE_ENDIAN_LITTLE:
    case CL_DEVICE_COMPILER_AVAILABLE:
    case CL_DEVICE_LINKER_AVAILABLE:
    case CL_DEVICE_IMAGE_SUPPORT:
    case CL_DEVICE_PREFERRED_INTEROP_USER_SYNC: return PUT_INFO(to, cl_bool, CL_TRUE);
    case CL_DEVICE_EXECUTION_CAPABILITIES: return PUT_INFO(to, cl_bitfield, CL_EXEC_KERNEL);
    case CL_DEVICE_QUEUE_PROPERTIES:
        return PUT_INFO(to, cl_bitfield,
                        CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_PROFILING_ENABLE);
    case CL_DEVICE_PARENT_DEVICE: return PUT_INFO(to, cl_device_id, NULL);
    case CL_DEVICE_PARTITION_PROPERTIES:
    case CL_DEVICE_PARTITION_TYPE: return PUT_INFO(to, cl_device_partition_property, 0);
    case CL_DEVICE_PARTITION_AFFINITY_DOMAIN: return PUT_INFO(to, cl_bitfield, 0);
    case CL_DEVICE_REFERENCE_COUNT: return PUT_INFO(to, cl_uint, 1);
    default: return put_limit(to, self, name);
    }
}

/* Root devices have no reference count. */
cl_int clRetainDevice(cl_device_id self) {
    return object_is(self, KIND_DEVICE) ? CL_SUCCESS : CL_INVALID_DEVICE;
}

cl_int clReleaseDevice(cl_device_id self) {
    return clRetainDevice(self);
}
