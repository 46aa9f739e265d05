/* What each hook does beyond what its roles say. It is here so that the compiler sees through it.
 */
#pragma once

#include "hazards/builds.h"
#include "hazards/ordering.h"
#include "hazards/remade_kernels.h"
#include "hooks/extensions.h"
#include "hooks/life.h"
#include "opencl/api.h"
#include "opencl/buffers.h"
#include "opencl/command_buffers.h"
#include "opencl/commands.h"
#include "opencl/contexts.h"
#include "opencl/events.h"
#include "opencl/gates.h"
#include "opencl/kernels.h"
#include "opencl/probes.h"
#include "opencl/programs.h"
#include "opencl/staging.h"
#include "opencl/transfers.h"

struct steps {
    step *before, *after;
};

static const struct steps steps[SLOT_COUNT] = {
    [SLOT_clGetPlatformIDs] = {before_platforms, NULL},
    [SLOT_clGetDeviceIDs] = {NULL, after_devices},
    [SLOT_clCreateContext] = {before_new_context, after_new_context},
    [SLOT_clCreateContextFromType] = {NULL, after_new_context},
    [SLOT_clRetainContext] = {NULL, after_retain_context},
    [SLOT_clReleaseContext] = {before_release_context, NULL},
    [SLOT_clCreateCommandQueue] = {before_new_queue, after_new_queue},
    [SLOT_clCreateCommandQueueWithProperties] = {before_new_queue_with_list, after_new_queue},
    [SLOT_clRetainCommandQueue] = {NULL, after_retain_queue},
    [SLOT_clReleaseCommandQueue] = {before_release_queue, NULL},
    [SLOT_clCreateBuffer] = {before_new_buffer, after_new_buffer},
    [SLOT_clCreateBufferWithProperties] = {before_new_buffer, after_new_buffer},
    [SLOT_clCreateSubBuffer] = {before_new_sub_buffer, after_new_buffer},
    [SLOT_clCreateImage] = {before_new_image, after_new_buffer},
    [SLOT_clCreateImageWithProperties] = {before_new_image, after_new_buffer},
    [SLOT_clCreateImage2D] = {before_new_image, after_new_buffer},
    [SLOT_clCreateImage3D] = {before_new_image, after_new_buffer},
    [SLOT_clCreatePipe] = {before_new_pipe, after_new_buffer},
    [SLOT_clRetainMemObject] = {NULL, after_retain_buffer},
    [SLOT_clReleaseMemObject] = {before_release_buffer, NULL},
    [SLOT_clSVMAlloc] = {before_new_buffer, after_new_svm},
    [SLOT_clSVMFree] = {before_free_svm, NULL},
    [SLOT_clCreateProgramWithSource] = {NULL, after_program_from_source},
    [SLOT_clCreateProgramWithBinary] = {NULL, after_program_from_binary},
    [SLOT_clCreateProgramWithIL] = {NULL, after_program_from_il},
    [SLOT_clRetainProgram] = {NULL, after_retain_program},
    [SLOT_clReleaseProgram] = {before_release_program, NULL},
    [SLOT_clBuildProgram] = {NULL, after_build},
    [SLOT_clCreateKernel] = {before_making_kernel, after_making_kernel},
    [SLOT_clCreateKernelsInProgram] = {before_making_kernels, after_making_kernels},
    [SLOT_clCloneKernel] = {NULL, after_clone_kernel},
    [SLOT_clRetainKernel] = {NULL, after_retain_kernel},
    [SLOT_clReleaseKernel] = {before_release_kernel, NULL},
    [SLOT_clSetKernelArg] = {NULL, after_set_argument},
    [SLOT_clSetKernelArgSVMPointer] = {NULL, after_set_svm_argument},
    [SLOT_clCreateUserEvent] = {NULL, after_new_user_event},
    [SLOT_clSetUserEventStatus] = {before_set_status, after_set_status},
    [SLOT_clRetainEvent] = {NULL, after_retain_event},
    [SLOT_clReleaseEvent] = {before_release_event, NULL},
    [SLOT_clGetEventInfo] = {NULL, after_event_query},
    [SLOT_clGetEventProfilingInfo] = {NULL, after_profiling_query},
    [SLOT_clSetEventCallback] = {before_callback, NULL},
    [SLOT_clWaitForEvents] = {before_wait, NULL},
    [SLOT_clFlush] = {before_flush, NULL},
    [SLOT_clFinish] = {before_finish, NULL},
    [SLOT_clEnqueueNDRangeKernel] = {before_launch, NULL},
    [SLOT_clEnqueueTask] = {before_task, NULL},
    [SLOT_clEnqueueCopyImageToBuffer] = {before_image_to_buffer, NULL},
    [SLOT_clEnqueueCopyBufferToImage] = {before_buffer_to_image, NULL},
    [SLOT_clEnqueueMapBuffer] = {before_map, after_map_buffer},
    [SLOT_clEnqueueMapImage] = {before_map, NULL},
    [SLOT_clEnqueueUnmapMemObject] = {before_unmap, after_unmap},
    [SLOT_clEnqueueMigrateMemObjects] = {before_migrate, NULL},
    [SLOT_clEnqueueAcquireGLObjects] = {before_sharing, NULL},
    [SLOT_clEnqueueReleaseGLObjects] = {before_sharing, NULL},
    [SLOT_clEnqueueSVMMap] = {before_map, NULL},
    [SLOT_clEnqueueSVMUnmap] = {before_unmap, NULL},
    [SLOT_clEnqueueSVMMigrateMem] = {before_svm_list, NULL},
    [SLOT_clEnqueueSVMFree] = {before_svm_list, NULL},
    [SLOT_clHostMemAllocINTEL] = {before_new_buffer, after_new_svm},
    [SLOT_clDeviceMemAllocINTEL] = {before_new_buffer, after_new_svm},
    [SLOT_clSharedMemAllocINTEL] = {before_new_buffer, after_new_svm},
    [SLOT_clMemFreeINTEL] = {before_free_svm, NULL},
    [SLOT_clMemBlockingFreeINTEL] = {before_free_svm, after_blocking_free},
    [SLOT_clSetKernelArgMemPointerINTEL] = {NULL, after_set_svm_argument},
    [SLOT_clCreateCommandBufferKHR] = {NULL, after_new_command_buffer},
    [SLOT_clRetainCommandBufferKHR] = {NULL, after_retain_command_buffer},
    [SLOT_clReleaseCommandBufferKHR] = {before_release_command_buffer, NULL},
    [SLOT_clGetExtensionFunctionAddress] = {NULL, after_extension_lookup},
    [SLOT_clGetExtensionFunctionAddressForPlatform] = {NULL, after_extension_lookup},
};
