/* A stub OpenCL loader and driver, and what a scenario can ask of them besides OpenCL.
 *
 * The device's time moves in steps. A kernel whose name starts with "slow" runs until the next
 * step; every other command ends with what it waits for. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

#include "opencl/api.h"

/* X(result, name, parameters, arguments), with OpenCL's own widths. */
// clang-format off
#define COUNTED(X, kind) \
    X(int32_t, clRetain##kind, (void *a), (a)) X(int32_t, clRelease##kind, (void *a), (a))
#define QUERY(X, name) \
    X(int32_t, name, (void *a, uint32_t b, size_t c, void *d, size_t *e), (a, b, c, d, e))
#define FUNCTIONS(X) \
    COUNTED(X, Context) COUNTED(X, CommandQueue) COUNTED(X, MemObject) COUNTED(X, Kernel) \
    COUNTED(X, Event) \
    QUERY(X, clGetDeviceInfo) QUERY(X, clGetContextInfo) QUERY(X, clGetCommandQueueInfo) \
    QUERY(X, clGetMemObjectInfo) QUERY(X, clGetKernelInfo) QUERY(X, clGetEventInfo) \
    QUERY(X, clGetEventProfilingInfo) QUERY(X, clGetProgramInfo) \
    X(int32_t, clSetMemObjectDestructorCallback, (void *a, void (*b)(void *, void *), void *c), (a, b, c)) \
    X(int32_t, clEnqueueWriteBuffer, (void *a, void *b, uint32_t c, size_t d, size_t e, const void *f, uint32_t g, void **h, void **i), (a, b, c, d, e, f, g, h, i)) \
    X(void *, clCreateContext, (void *a, uint32_t b, void **c, void *d, void *e, int32_t *f), (a, b, c, d, e, f)) \
    X(void *, clCreateCommandQueue, (void *a, void *b, uint64_t c, int32_t *d), (a, b, c, d)) \
    X(void *, clCreateBuffer, (void *a, uint64_t b, size_t c, void *d, int32_t *e), (a, b, c, d, e)) \
    X(void *, clCreateSubBuffer, (void *a, uint64_t b, uint32_t c, const size_t *d, int32_t *e), (a, b, c, d, e)) \
    X(void *, clSVMAlloc, (void *a, uint64_t b, size_t c, uint32_t d), (a, b, c, d)) \
    X(int32_t, clSVMFree, (void *a, void *b), (a, b)) \
    X(void *, clCreateKernel, (void *a, const char *b, int32_t *c), (a, b, c)) \
    X(int32_t, clSetKernelArg, (void *a, uint32_t b, size_t c, const void *d), (a, b, c, d)) \
    X(void *, clCreateUserEvent, (void *a, int32_t *b), (a, b)) \
    X(int32_t, clSetUserEventStatus, (void *a, int32_t b), (a, b)) \
    X(int32_t, clWaitForEvents, (uint32_t a, void **b), (a, b)) \
    X(void *, clEnqueueMapBuffer, (void *a, void *b, uint32_t c, uint64_t d, size_t e, size_t f, uint32_t g, void **h, void **i, int32_t *j), (a, b, c, d, e, f, g, h, i, j)) \
    X(int32_t, clEnqueueUnmapMemObject, (void *a, void *b, void *c, uint32_t d, void **e, void **f), (a, b, c, d, e, f)) \
    X(int32_t, clFlush, (void *a), (a)) \
    X(int32_t, clFinish, (void *a), (a)) \
    X(int32_t, clEnqueueNDRangeKernel, (void *a, void *b, uint32_t c, const size_t *d, const size_t *e, const size_t *f, uint32_t g, void **h, void **i), (a, b, c, d, e, f, g, h, i)) \
    X(int32_t, clEnqueueReadBuffer, (void *a, void *b, uint32_t c, size_t d, size_t e, void *f, uint32_t g, void **h, void **i), (a, b, c, d, e, f, g, h, i))
// clang-format on

#define AS_DECLARATION(result, name, parameters, arguments) result name parameters;
FUNCTIONS(AS_DECLARATION)

/* Further devices are NVIDIA's too. */
enum { NVIDIA_GPU, AMD_GPU, INTEL_GPU, SOME_CPU, DEVICE_COUNT = 100 };

struct driver {
    atomic_bool reuses_handles; /* at once; else never, which shows every use after a release */
    atomic_bool waits_last;     /* else a wait takes a step itself */
    atomic_bool writes_are_slow;
    _Atomic(void (*)(int32_t status)) after_status_query;
    atomic_bool queries_hang, makes_times_up, is_torn_down;
    atomic_int flush_code;
    atomic_long live_objects, status_queries, hung_queries, waiting_threads;
};
extern struct driver driver;
extern void *const driver_table[LOADER_SLOTS];
/* Run once, by the thread's next call that is no query, just before the driver returns. */
extern _Thread_local void (*driver_callback)(void);

void *driver_device(size_t number);
void driver_step(void);
long driver_queries_of(void *event);

void loader_add_layer(void *library);
_Noreturn void fail(const char *format, ...) __attribute__((format(printf, 1, 2)));
void yield(void);
