/* CLTRACE_DEBUG's start, and the calls that it changes on their way to the driver. */
#include "debug/debug.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/recorder.h"
#include "base/settings.h"
#include "debug/check.h"
#include "debug/checks.h"
#include "debug/copies.h"
#include "debug/crashed_builds.h"
#include "debug/guards.h"
#include "debug/histories.h"
#include "debug/host_arrays.h"
#include "debug/images.h"
#include "debug/scanners.h"
#include "debug/sources.h"
#include "debug/suspects.h"
#include "debug/twins.h"
#include "debug/types.h"
#include "opencl/api.h"
#include "opencl/call.h"
#include "opencl/kernels.h"
#include "opencl/routes.h"
#include "opencl/scalars.h"

#define ARGUMENT_INFO " -cl-kernel-arg-info"

/* Drivers tell of a kernel's arguments only after a build with this option. */
static word build(const struct route *route, word *args) {
    const char *given = args[3].text ? args[3].text : "";
    size_t size = 0;
    DRIVE(route, clGetProgramInfo, args[0], {.size = CL_PROGRAM_SOURCE}, {0}, {0}, {&size});
    char *options = NULL;
    if (size <= 1 || asprintf(&options, "%s" ARGUMENT_INFO, given) < 0) options = NULL;
    word changed[] = {args[0], args[1], args[2], {options}, args[4], args[5]};
    word result = options ? build_with_source_saved(route, SLOT_clBuildProgram, 6, changed)
                          : route_forward(route, SLOT_clBuildProgram, 6, args);
    free(options);
    /* Now, since the headers may be gone by the launch. */
    if (!result.code && checks_take_turn()) {
        source_capture(route, args[0].pointer, given);
        checks_end_turn();
    }
    return result;
}

/* They would keep alive a context that the program has given up. */
static void release_own_objects(void) {
    if (!(twins_have_unwanted() || scanners_have_unwanted()) || !checks_take_turn()) return;
    twins_release_unwanted();
    scanners_release_unwanted();
    checks_end_turn();
}

static word forward(const struct route *route, enum slot slot, size_t count, word *args) {
    switch (slot) {
    case SLOT_clCreateBuffer:
    case SLOT_clCreateBufferWithProperties:
        return guards_make_buffer(route, slot, count, args);
    case SLOT_clCreateSubBuffer:
        return guards_make_sub_buffer(route, args);
    case SLOT_clGetMemObjectInfo:
    case SLOT_clGetImageInfo:
        return guards_answer(route, slot, args);
    case SLOT_clCreateImage:
    case SLOT_clCreateImageWithProperties:
        return images_make(route, slot, count, args);
    case SLOT_clEnqueueCopyBufferRect:
    case SLOT_clEnqueueCopyBufferToImage:
    case SLOT_clEnqueueCopyImageToBuffer:
        return copies_forward(route, slot, count, args);
    case SLOT_clEnqueueNDRangeKernel:
    case SLOT_clEnqueueTask:
        return twin_forward(route, slot, count, args);
    case SLOT_clBuildProgram:
        return build(route, args);
    case SLOT_clCompileProgram:
        return build_with_source_saved(route, slot, count, args);
    default:
        break;
    }
    word result = route_forward(route, slot, count, args);
    if (slot == SLOT_clReleaseMemObject) guards_release_unused();
    if (slot == SLOT_clReleaseContext || slot == SLOT_clReleaseCommandQueue) release_own_objects();
    return result;
}

void debug_configure(void) {
    if (recorder.debugs || !setting_is_on("CLTRACE_DEBUG")) return;
    routes_interpose(forward);
    recorder.debugs = suspects_choose(getenv("CLTRACE_DEBUG"));
}

static void keep_argument(const struct call *call, size_t size, const void *value) {
    struct scalar given = {size, (char *)value, true, types_of_array_at(value), call->slot};
    scalars_put(kernel_find(call->args[0].pointer), call->args[1].count, given);
}

void debug_note_call(const struct call *call) {
    histories_note_call(call);
    host_arrays_note_call(call);
    if (call->slot == SLOT_clSetKernelArg)
        keep_argument(call, call->args[2].size, call->args[3].pointer);
    else if (call->slot == SLOT_clSetKernelArgSVMPointer ||
             call->slot == SLOT_clSetKernelArgMemPointerINTEL)
        keep_argument(call, sizeof(word), &call->args[2]);
    else
        types_note_call(call);
}
