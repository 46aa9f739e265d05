/* The kernels that cltrace builds in the program's context: twins, scans and questions. */
#include "debug/own_kernels.h"

#include "debug/check.h"
#include "opencl/api.h"
#include "opencl/routes.h"

bool own_kernels_can_run(const struct route *route) {
    static const enum slot needed[] = {
        SLOT_clCreateProgramWithSource,
        SLOT_clBuildProgram,
        SLOT_clReleaseProgram,
        SLOT_clCreateKernel,
        SLOT_clReleaseKernel,
        SLOT_clSetKernelArg,
        SLOT_clCreateBuffer,
        SLOT_clRetainMemObject,
        SLOT_clReleaseMemObject,
        SLOT_clEnqueueNDRangeKernel,
        SLOT_clEnqueueReadBuffer,
        SLOT_clEnqueueWriteBuffer,
        SLOT_clEnqueueCopyBuffer,
        SLOT_clEnqueueCopyImageToBuffer,
    };
    for (size_t i = 0; i < LENGTH(needed); i++)
        if (!route->next[needed[i]]) return false;
    return true;
}

void *own_kernel_build(const struct check *check, const char *head, const char *source,
                       const char *options, const char *name) {
    const struct route *route = check->route;
    const char *texts[] = {head, source};
    void *device = check->device;
    word program = DRIVE(route, clCreateProgramWithSource, {check->context}, {.size = 2},
                         {(void *)texts}, {NULL}, {NULL});
    if (!program.pointer) return NULL;
    word kernel = {NULL};
    if (!DRIVE(route, clBuildProgram, program, {.size = 1}, {(void *)&device}, {.text = options},
               {NULL}, {NULL})
             .code)
        kernel = DRIVE(route, clCreateKernel, program, {.text = name}, {NULL});
    DRIVE(route, clReleaseProgram, program);
    return kernel.pointer;
}
