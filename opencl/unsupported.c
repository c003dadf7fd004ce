/* unsupported.c: sub-devices, native and built-in kernels, sharing with OpenGL, and the calls of
 * later versions. The loader does not check the table for NULL, so each needs a function that
 * returns an error. */
#include "driver.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

#define REFUSE(name, code, ...) \
    cl_int name(__VA_ARGS__) {  \
        return code;            \
    }
#define REFUSE_TO_CREATE(type, name, code, ...) \
    type name(__VA_ARGS__, cl_int *result) {    \
        return created(NULL, code, result);     \
    }

void *clSVMAlloc(cl_context context, cl_svm_mem_flags flags, size_t size, cl_uint alignment) {
    return NULL;
}

void clSVMFree(cl_context context, void *pointer) {}

REFUSE(clEnqueueNativeKernel, CL_INVALID_OPERATION, cl_command_queue a, void (*b)(void *), void *c,
       size_t d, cl_uint e, const cl_mem *f, const void **g, cl_uint h, const cl_event *i,
       cl_event *j)
REFUSE_TO_CREATE(cl_mem, clCreateFromGLBuffer, CL_INVALID_OPERATION, cl_context a, cl_mem_flags b,
                 cl_GLuint c)
REFUSE_TO_CREATE(cl_mem, clCreateFromGLTexture2D, CL_INVALID_OPERATION, cl_context a,
                 cl_mem_flags b, cl_GLenum c, cl_GLint d, cl_GLuint e)
REFUSE_TO_CREATE(cl_mem, clCreateFromGLTexture3D, CL_INVALID_OPERATION, cl_context a,
                 cl_mem_flags b, cl_GLenum c, cl_GLint d, cl_GLuint e)
REFUSE_TO_CREATE(cl_mem, clCreateFromGLRenderbuffer, CL_INVALID_OPERATION, cl_context a,
                 cl_mem_flags b, cl_GLuint c)
REFUSE(clGetGLObjectInfo, CL_INVALID_OPERATION, cl_mem a, cl_gl_object_type *b, cl_GLuint *c)
REFUSE(clGetGLTextureInfo, CL_INVALID_OPERATION, cl_mem a, cl_gl_texture_info b, size_t c, void *d,
       size_t *e)
REFUSE(clEnqueueAcquireGLObjects, CL_INVALID_OPERATION, cl_command_queue a, cl_uint b,
       const cl_mem *c, cl_uint d, const cl_event *e, cl_event *f)
REFUSE(clEnqueueReleaseGLObjects, CL_INVALID_OPERATION, cl_command_queue a, cl_uint b,
       const cl_mem *c, cl_uint d, const cl_event *e, cl_event *f)
REFUSE(clGetGLContextInfoKHR, CL_INVALID_OPERATION, const cl_context_properties *a,
       cl_gl_context_info b, size_t c, void *d, size_t *e)
REFUSE_TO_CREATE(cl_event, clCreateEventFromGLsyncKHR, CL_INVALID_OPERATION, cl_context a,
                 cl_GLsync b)
REFUSE(clCreateSubDevices, CL_INVALID_VALUE, cl_device_id a, const cl_device_partition_property *b,
       cl_uint c, cl_device_id *d, cl_uint *e)
REFUSE_TO_CREATE(cl_program, clCreateProgramWithBuiltInKernels, CL_INVALID_VALUE, cl_context a,
                 cl_uint b, const cl_device_id *c, const char *d)
REFUSE_TO_CREATE(cl_mem, clCreateFromGLTexture, CL_INVALID_OPERATION, cl_context a, cl_mem_flags b,
                 cl_GLenum c, cl_GLint d, cl_GLuint e)
REFUSE_TO_CREATE(cl_mem, clCreatePipe, CL_INVALID_OPERATION, cl_context a, cl_mem_flags b,
                 cl_uint c, cl_uint d, const cl_pipe_properties *e)
REFUSE(clGetPipeInfo, CL_INVALID_OPERATION, cl_mem a, cl_pipe_info b, size_t c, void *d, size_t *e)
REFUSE(clEnqueueSVMFree, CL_INVALID_OPERATION, cl_command_queue a, cl_uint b, void *c[],
       void (*d)(cl_command_queue, cl_uint, void **, void *), void *e, cl_uint f, const cl_event *g,
       cl_event *h)
REFUSE(clEnqueueSVMMemcpy, CL_INVALID_OPERATION, cl_command_queue a, cl_bool b, void *c,
       const void *d, size_t e, cl_uint f, const cl_event *g, cl_event *h)
REFUSE(clEnqueueSVMMemFill, CL_INVALID_OPERATION, cl_command_queue a, void *b, const void *c,
       size_t d, size_t e, cl_uint f, const cl_event *g, cl_event *h)
REFUSE(clEnqueueSVMMap, CL_INVALID_OPERATION, cl_command_queue a, cl_bool b, cl_map_flags c,
       void *d, size_t e, cl_uint f, const cl_event *g, cl_event *h)
REFUSE(clEnqueueSVMUnmap, CL_INVALID_OPERATION, cl_command_queue a, void *b, cl_uint c,
       const cl_event *d, cl_event *e)
REFUSE_TO_CREATE(cl_sampler, clCreateSamplerWithProperties, CL_INVALID_OPERATION, cl_context a,
                 const cl_sampler_properties *b)
REFUSE(clSetKernelArgSVMPointer, CL_INVALID_OPERATION, cl_kernel a, cl_uint b, const void *c)
REFUSE(clSetKernelExecInfo, CL_INVALID_OPERATION, cl_kernel a, cl_kernel_exec_info b, size_t c,
       const void *d)
REFUSE_TO_CREATE(cl_kernel, clCloneKernel, CL_INVALID_OPERATION, cl_kernel a)
REFUSE_TO_CREATE(cl_program, clCreateProgramWithIL, CL_INVALID_OPERATION, cl_context a,
                 const void *b, size_t c)
REFUSE(clEnqueueSVMMigrateMem, CL_INVALID_OPERATION, cl_command_queue a, cl_uint b, const void **c,
       const size_t *d, cl_mem_migration_flags e, cl_uint f, const cl_event *g, cl_event *h)
REFUSE(clGetDeviceAndHostTimer, CL_INVALID_OPERATION, cl_device_id a, cl_ulong *b, cl_ulong *c)
REFUSE(clGetHostTimer, CL_INVALID_OPERATION, cl_device_id a, cl_ulong *b)
REFUSE(clGetKernelSubGroupInfo, CL_INVALID_OPERATION, cl_kernel a, cl_device_id b,
       cl_kernel_sub_group_info c, size_t d, const void *e, size_t f, void *g, size_t *h)
REFUSE(clSetDefaultDeviceCommandQueue, CL_INVALID_OPERATION, cl_context a, cl_device_id b,
       cl_command_queue c)
REFUSE(clSetProgramReleaseCallback, CL_INVALID_OPERATION, cl_program a,
       void (*b)(cl_program, void *), void *c)
REFUSE(clSetProgramSpecializationConstant, CL_INVALID_OPERATION, cl_program a, cl_uint b, size_t c,
       const void *d)
REFUSE_TO_CREATE(cl_mem, clCreateBufferWithProperties, CL_INVALID_OPERATION, cl_context a,
                 const cl_mem_properties *b, cl_mem_flags c, size_t d, void *e)
REFUSE_TO_CREATE(cl_mem, clCreateImageWithProperties, CL_INVALID_OPERATION, cl_context a,
                 const cl_mem_properties *b, cl_mem_flags c, const cl_image_format *d,
                 const cl_image_desc *e, void *f)
REFUSE(clSetContextDestructorCallback, CL_INVALID_OPERATION, cl_context a,
       void (*b)(cl_context, void *), void *c)
REFUSE(clSetCommandQueueProperty, CL_INVALID_OPERATION, cl_command_queue a,
       cl_command_queue_properties b, cl_bool c, cl_command_queue_properties *d)
