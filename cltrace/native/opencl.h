/* The little of OpenCL that the recorder uses, and the one table of its functions.
 *
 * Every argument of every function here is an integer or a pointer, and on 64-bit Linux each
 * travels in one register or stack word. So one hook serves all, reading them by position. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#if !defined(__linux__) || !(defined(__x86_64__) || defined(__aarch64__)) || !defined(__LP64__)
#error "the recorder needs Linux on x86-64 or aarch64"
#endif

typedef union {
    void *pointer, **handles;
    const char *text;
    const size_t *sizes;
    int32_t *error;
    size_t size;
    uint32_t count; /* the upper half of a 32-bit argument is undefined */
    int32_t code;
} word;

/* X(function, slot in a loader's table, API number, arguments, their roles, before, after)
 *
 * Q queue      C context     P program      K kernel       B blocking    E event    X error
 * R, W memory that is read, written         r, w the same for an SVM pointer
 * o the next one's offset    n bytes        g region       L length of the wait list, then l
 *
 * A function with API_OTHER is recorded only if it fails, or is the last release of a buffer. */
// clang-format off
#define HOOKS(X) \
    X(clGetPlatformIDs, 0, API_OTHER, 3, "...", before_platforms, NULL) \
    X(clGetDeviceIDs, 2, API_OTHER, 5, ".....", NULL, after_devices) \
    X(clCreateContext, 4, API_clCreateContext, 6, ".....X", before_new_context, after_new_context) \
    X(clCreateContextFromType, 5, API_clCreateContext, 5, "....X", NULL, after_new_context) \
    X(clRetainContext, 6, API_OTHER, 1, ".", NULL, after_retain_context) \
    X(clReleaseContext, 7, API_OTHER, 1, ".", before_release_context, NULL) \
    X(clCreateCommandQueue, 9, API_clCreateCommandQueue, 4, "C..X", before_new_queue, after_new_queue) \
    X(clCreateCommandQueueWithProperties, 123, API_clCreateCommandQueue, 4, "C..X", before_new_queue_with_list, after_new_queue) \
    X(clRetainCommandQueue, 10, API_OTHER, 1, ".", NULL, after_retain_queue) \
    X(clReleaseCommandQueue, 11, API_OTHER, 1, ".", before_release_queue, NULL) \
    X(clCreateBuffer, 14, API_clCreateBuffer, 5, "C.n.X", before_new_buffer, after_new_buffer) \
    X(clCreateBufferWithProperties, 146, API_clCreateBuffer, 6, "C..n.X", before_new_buffer, after_new_buffer) \
    X(clCreateSubBuffer, 82, API_clCreateSubBuffer, 5, "....X", before_new_sub_buffer, after_new_buffer) \
    X(clCreateImage, 96, API_clCreateImage, 6, "C....X", before_new_image, after_new_buffer) \
    X(clCreateImageWithProperties, 147, API_clCreateImage, 7, "C.....X", before_new_image, after_new_buffer) \
    X(clCreateImage2D, 15, API_clCreateImage, 8, "C......X", before_new_image, after_new_buffer) \
    X(clCreateImage3D, 16, API_clCreateImage, 10, "C........X", before_new_image, after_new_buffer) \
    X(clCreatePipe, 124, API_clCreatePipe, 6, "C....X", before_new_pipe, after_new_buffer) \
    X(clRetainMemObject, 17, API_OTHER, 1, ".", NULL, after_retain_buffer) \
    X(clReleaseMemObject, 18, API_OTHER, 1, ".", before_release_buffer, NULL) \
    X(clGetMemObjectInfo, 20, API_OTHER, 5, ".....", NULL, NULL) \
    X(clSVMAlloc, 126, API_clSVMAlloc, 4, "C.n.", before_new_buffer, after_new_svm) \
    X(clSVMFree, 127, API_clSVMFree, 2, "C.", before_free_svm, NULL) \
    X(clCreateProgramWithSource, 26, API_OTHER, 5, "....X", NULL, after_program_from_source) \
    X(clCreateProgramWithBinary, 27, API_OTHER, 7, "......X", NULL, after_program_from_binary) \
    X(clCreateProgramWithIL, 138, API_OTHER, 4, "...X", NULL, after_program_from_il) \
    X(clRetainProgram, 28, API_OTHER, 1, ".", NULL, after_retain_program) \
    X(clReleaseProgram, 29, API_OTHER, 1, ".", before_release_program, NULL) \
    X(clBuildProgram, 30, API_clBuildProgram, 6, "P.....", NULL, after_build) \
    X(clCompileProgram, 98, API_clCompileProgram, 9, "P........", NULL, NULL) \
    X(clLinkProgram, 99, API_clLinkProgram, 9, "C.......X", NULL, NULL) \
    X(clCreateKernel, 34, API_OTHER, 3, "..X", NULL, after_new_kernel) \
    X(clCreateKernelsInProgram, 35, API_OTHER, 4, "....", before_new_kernels, after_new_kernels) \
    X(clCloneKernel, 137, API_OTHER, 2, ".X", NULL, after_clone_kernel) \
    X(clRetainKernel, 36, API_OTHER, 1, ".", NULL, after_retain_kernel) \
    X(clReleaseKernel, 37, API_OTHER, 1, ".", before_release_kernel, NULL) \
    X(clSetKernelArg, 38, API_OTHER, 4, "....", NULL, after_set_argument) \
    X(clSetKernelArgSVMPointer, 134, API_OTHER, 3, "...", NULL, after_set_svm_argument) \
    X(clCreateUserEvent, 84, API_clCreateUserEvent, 2, "CX", NULL, after_new_user_event) \
    X(clSetUserEventStatus, 85, API_clSetUserEventStatus, 2, "..", before_set_status, after_set_status) \
    X(clRetainEvent, 43, API_OTHER, 1, ".", NULL, after_retain_event) \
    X(clReleaseEvent, 44, API_OTHER, 1, ".", before_release_event, NULL) \
    X(clGetEventInfo, 42, API_OTHER, 5, ".....", NULL, after_event_query) \
    X(clGetEventProfilingInfo, 45, API_OTHER, 5, ".....", NULL, after_profiling_query) \
    X(clSetEventCallback, 81, API_OTHER, 4, "....", before_callback, NULL) \
    X(clWaitForEvents, 41, API_clWaitForEvents, 2, "Ll", before_wait, NULL) \
    X(clFlush, 46, API_clFlush, 1, "Q", before_flush, NULL) \
    X(clFinish, 47, API_clFinish, 1, "Q", before_finish, NULL) \
    X(clEnqueueNDRangeKernel, 59, API_clEnqueueNDRangeKernel, 9, "QK....LlE", before_launch, NULL) \
    X(clEnqueueTask, 60, API_clEnqueueNDRangeKernel, 5, "QKLlE", before_task, NULL) \
    X(clEnqueueNativeKernel, 61, API_clEnqueueNativeKernel, 10, "Q......LlE", NULL, NULL) \
    X(clEnqueueReadBuffer, 48, API_clEnqueueReadBuffer, 9, "QRBon.LlE", NULL, NULL) \
    X(clEnqueueWriteBuffer, 49, API_clEnqueueWriteBuffer, 9, "QWBon.LlE", NULL, NULL) \
    X(clEnqueueCopyBuffer, 50, API_clEnqueueCopyBuffer, 9, "QRWoonLlE", NULL, NULL) \
    X(clEnqueueCopyBufferP2PAMD, 149, API_clEnqueueCopyBufferP2PAMD, 9, "QRWoonLlE", NULL, NULL) \
    X(clEnqueueReadBufferRect, 86, API_clEnqueueReadBufferRect, 14, "QRB..g.....LlE", NULL, NULL) \
    X(clEnqueueWriteBufferRect, 87, API_clEnqueueWriteBufferRect, 14, "QWB..g.....LlE", NULL, NULL) \
    X(clEnqueueCopyBufferRect, 88, API_clEnqueueCopyBufferRect, 13, "QRW..g....LlE", NULL, NULL) \
    X(clEnqueueFillBuffer, 102, API_clEnqueueFillBuffer, 9, "QW..onLlE", NULL, NULL) \
    X(clEnqueueReadImage, 51, API_clEnqueueReadImage, 11, "QRB.g...LlE", NULL, NULL) \
    X(clEnqueueWriteImage, 52, API_clEnqueueWriteImage, 11, "QWB.g...LlE", NULL, NULL) \
    X(clEnqueueCopyImage, 53, API_clEnqueueCopyImage, 9, "QRW..gLlE", NULL, NULL) \
    X(clEnqueueCopyImageToBuffer, 54, API_clEnqueueCopyImageToBuffer, 9, "QRW.g.LlE", before_image_to_buffer, NULL) \
    X(clEnqueueCopyBufferToImage, 55, API_clEnqueueCopyBufferToImage, 9, "QRW..gLlE", before_buffer_to_image, NULL) \
    X(clEnqueueFillImage, 103, API_clEnqueueFillImage, 8, "QW..gLlE", NULL, NULL) \
    X(clEnqueueMapBuffer, 56, API_clEnqueueMapBuffer, 10, "QRB.onLlEX", before_map, after_map_buffer) \
    X(clEnqueueMapImage, 57, API_clEnqueueMapImage, 12, "QRB..g..LlEX", before_map, NULL) \
    X(clEnqueueUnmapMemObject, 58, API_clEnqueueUnmapMemObject, 6, "QR.LlE", before_unmap, after_unmap) \
    X(clEnqueueMigrateMemObjects, 104, API_clEnqueueMigrateMemObjects, 7, "Q...LlE", before_migrate, NULL) \
    X(clEnqueueAcquireGLObjects, 72, API_clEnqueueAcquireGLObjects, 6, "Q..LlE", before_sharing, NULL) \
    X(clEnqueueReleaseGLObjects, 73, API_clEnqueueReleaseGLObjects, 6, "Q..LlE", before_sharing, NULL) \
    X(clEnqueueSVMMemcpy, 129, API_clEnqueueSVMMemcpy, 8, "QBwrnLlE", NULL, NULL) \
    X(clEnqueueSVMMemFill, 130, API_clEnqueueSVMMemFill, 8, "Qw..nLlE", NULL, NULL) \
    X(clEnqueueSVMMap, 131, API_clEnqueueSVMMap, 8, "QB.rnLlE", before_map, NULL) \
    X(clEnqueueSVMUnmap, 132, API_clEnqueueSVMUnmap, 5, "QrLlE", before_unmap, NULL) \
    X(clEnqueueSVMMigrateMem, 139, API_clEnqueueSVMMigrateMem, 8, "Q....LlE", before_svm_list, NULL) \
    X(clEnqueueSVMFree, 128, API_clEnqueueSVMFree, 8, "Q....LlE", before_svm_list, NULL) \
    X(clEnqueueMarker, 62, API_clEnqueueMarker, 2, "QE", NULL, NULL) \
    X(clEnqueueMarkerWithWaitList, 105, API_clEnqueueMarkerWithWaitList, 4, "QLlE", NULL, NULL) \
    X(clEnqueueBarrier, 64, API_clEnqueueBarrier, 1, "Q", NULL, NULL) \
    X(clEnqueueBarrierWithWaitList, 106, API_clEnqueueBarrierWithWaitList, 4, "QLlE", NULL, NULL) \
    X(clEnqueueWaitForEvents, 63, API_clEnqueueWaitForEvents, 3, "QLl", NULL, NULL) \
    X(clGetExtensionFunctionAddress, 65, API_OTHER, 1, ".", NULL, after_extension_lookup) \
    X(clGetExtensionFunctionAddressForPlatform, 107, API_OTHER, 2, "..", NULL, after_extension_lookup)

/* X(function, slot): those that the recorder calls, but does not hook. */
#define QUERIES(X) \
    X(clGetPlatformInfo, 1) X(clGetDeviceInfo, 3) X(clGetContextInfo, 8) \
    X(clGetCommandQueueInfo, 12) X(clGetImageInfo, 21) X(clGetSamplerInfo, 25) \
    X(clGetProgramInfo, 32) X(clGetProgramBuildInfo, 33) X(clGetKernelInfo, 39) \
    X(clGetKernelWorkGroupInfo, 40) X(clSetMemObjectDestructorCallback, 83) \
    X(clGetKernelArgInfo, 101)
// clang-format on

#define AS_SLOT(name, slot, ...) SLOT_##name = (slot),
#define AS_QUERY_SLOT(name, slot) SLOT_##name = (slot),
enum slot {
    HOOKS(AS_SLOT) QUERIES(AS_QUERY_SLOT)
    /* Later slots are the recorder's own, for extensions. */
    LOADER_SLOTS = 149,
    SLOT_COUNT = 150,
};

enum {
    CL_DEVICE_NOT_FOUND = -1,
    CL_MEM_OBJECT_ALLOCATION_FAILURE = -4,
    CL_OUT_OF_RESOURCES = -5,
    CL_OUT_OF_HOST_MEMORY = -6,
    CL_INVALID_VALUE = -30,
    CL_INVALID_COMMAND_QUEUE = -36,
    NVIDIA_ILLEGAL_ACCESS = -9999,

    CL_COMPLETE = 0,
    CL_RUNNING = 1,
    CL_QUEUED = 3,

    CL_DEVICE_TYPE_CPU = 2,
    CL_DEVICE_TYPE_GPU = 4,
    CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE = 1,
    CL_QUEUE_PROFILING_ENABLE = 2,
    CL_MEM_READ_WRITE = 1,
    CL_MEM_WRITE_ONLY = 2,
    CL_MEM_READ_ONLY = 4,
    CL_MEM_USE_HOST_PTR = 8,
    CL_MEM_ALLOC_HOST_PTR = 16,
    CL_MEM_COPY_HOST_PTR = 32,
    CL_MEM_HOST_WRITE_ONLY = 128,
    CL_MEM_HOST_READ_ONLY = 256,
    CL_MEM_HOST_NO_ACCESS = 512,
    CL_KERNEL_ARG_TYPE_CONST = 1,
    CL_MAP_READ = 1,
    CL_MAP_WRITE = 2,
    CL_MAP_WRITE_INVALIDATE_REGION = 4,

    CL_PLATFORM_NAME = 0x0902,
    CL_DEVICE_TYPE = 0x1000,
    CL_DEVICE_MAX_COMPUTE_UNITS = 0x1002,
    CL_DEVICE_MAX_WORK_GROUP_SIZE = 0x1004,
    CL_DEVICE_MAX_WORK_ITEM_SIZES = 0x1005,
    CL_DEVICE_MAX_MEM_ALLOC_SIZE = 0x1010,
    CL_DEVICE_GLOBAL_MEM_SIZE = 0x101F,
    CL_DEVICE_LOCAL_MEM_SIZE = 0x1023,
    CL_DEVICE_NAME = 0x102B,
    CL_DEVICE_VENDOR = 0x102C,
    CL_DRIVER_VERSION = 0x102D,
    CL_DEVICE_VERSION = 0x102F,
    CL_DEVICE_EXTENSIONS = 0x1030,
    CL_DEVICE_PLATFORM = 0x1031,
    CL_CONTEXT_DEVICES = 0x1081,
    CL_QUEUE_CONTEXT = 0x1090,
    CL_QUEUE_DEVICE = 0x1091,
    CL_QUEUE_PROPERTIES = 0x1093,
    CL_MEM_OBJECT_BUFFER = 0x10F0,
    CL_MEM_OBJECT_IMAGE2D = 0x10F1,
    CL_MEM_OBJECT_IMAGE3D = 0x10F2,
    CL_MEM_OBJECT_IMAGE2D_ARRAY = 0x10F3,
    CL_MEM_OBJECT_IMAGE1D_ARRAY = 0x10F5,
    CL_MEM_OBJECT_PIPE = 0x10F7,
    CL_MEM_TYPE = 0x1100,
    CL_MEM_FLAGS = 0x1101,
    CL_MEM_SIZE = 0x1102,
    CL_MEM_CONTEXT = 0x1106,
    CL_MEM_ASSOCIATED_MEMOBJECT = 0x1107,
    CL_MEM_OFFSET = 0x1108,
    CL_IMAGE_FORMAT = 0x1110,
    CL_IMAGE_ELEMENT_SIZE = 0x1111,
    CL_IMAGE_WIDTH = 0x1114,
    CL_IMAGE_HEIGHT = 0x1115,
    CL_IMAGE_DEPTH = 0x1116,
    CL_IMAGE_ARRAY_SIZE = 0x1117,
    CL_SAMPLER_NORMALIZED_COORDS = 0x1152, /* then the addressing mode and the filter */
    CL_PROGRAM_CONTEXT = 0x1161,
    CL_PROGRAM_DEVICES = 0x1163,
    CL_PROGRAM_SOURCE = 0x1164,
    CL_PROGRAM_BUILD_OPTIONS = 0x1182,
    CL_PROGRAM_BUILD_LOG = 0x1183,
    CL_KERNEL_FUNCTION_NAME = 0x1190,
    CL_KERNEL_NUM_ARGS = 0x1191,
    CL_KERNEL_PROGRAM = 0x1194,
    CL_KERNEL_ARG_ADDRESS_QUALIFIER = 0x1196,
    CL_KERNEL_ARG_ACCESS_QUALIFIER = 0x1197,
    CL_KERNEL_ARG_TYPE_NAME = 0x1198,
    CL_KERNEL_ARG_TYPE_QUALIFIER = 0x1199,
    CL_KERNEL_ARG_NAME = 0x119A,
    CL_KERNEL_ARG_ADDRESS_GLOBAL = 0x119B, /* then local, constant and private */
    CL_KERNEL_ARG_ADDRESS_CONSTANT = 0x119D,
    CL_KERNEL_ARG_ACCESS_READ_ONLY = 0x11A0,
    CL_KERNEL_WORK_GROUP_SIZE = 0x11B0,
    CL_KERNEL_COMPILE_WORK_GROUP_SIZE = 0x11B1,
    CL_KERNEL_LOCAL_MEM_SIZE = 0x11B2,
    CL_KERNEL_PRIVATE_MEM_SIZE = 0x11B4,
    CL_EVENT_COMMAND_EXECUTION_STATUS = 0x11D3,
    CL_BUFFER_CREATE_TYPE_REGION = 0x1220,
    CL_PROFILING_COMMAND_QUEUED = 0x1280, /* then submitted, started and ended */
    CL_DEVICE_UUID_KHR = 0x106A,
    CL_DEVICE_PCI_BUS_ID_NV = 0x4008,
    CL_DEVICE_PCI_SLOT_ID_NV = 0x4009,
    CL_DEVICE_PCI_DOMAIN_ID_NV = 0x400A,
    CL_DEVICE_TOPOLOGY_AMD = 0x4037,
    CL_DEVICE_PCI_BUS_INFO_KHR = 0x410F,
    CL_LAYER_API_VERSION = 0x4240,
    CL_LAYER_NAME = 0x4241,
};
