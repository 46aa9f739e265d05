/* Contexts and queues: making them, and finishing and flushing. */
#include "layer.h"

static cl_context clCreateContext(const void *properties, cl_uint device_count,
                                  const cl_device *devices, void *notify, void *notify_data,
                                  cl_int *error) {
    cl_int refusal = new_context_error();
    if (refusal) return fail_with(refusal, error);
    note_new_context();
    return DRIVER(clCreateContext)(properties, device_count, devices, notify, notify_data, error);
}

static cl_context clCreateContextFromType(const void *properties, cl_ulong device_type,
                                          void *notify, void *notify_data, cl_int *error) {
    cl_int refusal = new_context_error();
    if (refusal) return fail_with(refusal, error);
    note_new_context();
    return DRIVER(clCreateContextFromType)(properties, device_type, notify, notify_data, error);
}

static cl_queue count_if_profiling(cl_queue queue) {
    cl_ulong flags = 0;
    if (!queue) return NULL;
    DRIVER(clGetCommandQueueInfo)(queue, CL_QUEUE_PROPERTIES, sizeof flags, &flags, NULL);
    if (flags & CL_QUEUE_PROFILING_ENABLE) count_call(COUNT_PROFILING_QUEUES);
    return queue;
}

static cl_queue clCreateCommandQueue(cl_context context, cl_device device, cl_ulong flags,
                                     cl_int *error) {
    return count_if_profiling(DRIVER(clCreateCommandQueue)(context, device, flags, error));
}

static cl_queue clCreateCommandQueueWithProperties(cl_context context, cl_device device,
                                                   const cl_ulong *properties, cl_int *error) {
    return count_if_profiling(
        DRIVER(clCreateCommandQueueWithProperties)(context, device, properties, error));
}

static cl_int clFlush(cl_queue queue) {
    count_call(COUNT_FLUSHES);
    cl_int refusal = after_fork_error();
    return refusal ? refusal : DRIVER(clFlush)(queue);
}

static cl_int clFinish(cl_queue queue) {
    count_call(COUNT_FINISHES);
    cl_int code = after_fork_error();
    if (!code) code = DRIVER(clFinish)(queue);
    return code ? code : finish_error();
}

void hook_contexts(void) {
    HOOK(clCreateContext);
    HOOK(clCreateContextFromType);
    HOOK(clCreateCommandQueue);
    HOOK(clCreateCommandQueueWithProperties);
    HOOK(clFlush);
    HOOK(clFinish);
}
