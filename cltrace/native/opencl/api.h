/* The little of OpenCL that the recorder uses, and the one table of its functions.
 *
 * Every argument of every function here is an integer or a pointer, and on 64-bit Linux each
 * travels in one register or stack word. So one hook serves all, reading them by position. */
#pragma once

#include "base/common.h"
#include "file/format.h"

/* X(function, slot in a loader's table, API number, arguments, their roles)
 *
 * Q queue      C context     P program      K kernel       B blocking    E event    X error
 * R, W memory that is read, written         r, w the same for a pointer of SVM or USM
 * M command buffer, and so its queue
 * o the next one's offset    n bytes        g region       L length of the wait list, then l
 *
 * A function with API_OTHER is recorded only if it fails, or is the last release of a buffer. */
// clang-format off
#define HOOKS(X) \
    X(clGetPlatformIDs, 0, API_OTHER, 3, "...") \
    X(clGetDeviceIDs, 2, API_OTHER, 5, ".....") \
    X(clCreateContext, 4, API_clCreateContext, 6, ".....X") \
    X(clCreateContextFromType, 5, API_clCreateContext, 5, "....X") \
    X(clRetainContext, 6, API_OTHER, 1, ".") \
    X(clReleaseContext, 7, API_OTHER, 1, ".") \
    X(clCreateCommandQueue, 9, API_clCreateCommandQueue, 4, "C..X") \
    X(clCreateCommandQueueWithProperties, 123, API_clCreateCommandQueue, 4, "C..X") \
    X(clRetainCommandQueue, 10, API_OTHER, 1, ".") \
    X(clReleaseCommandQueue, 11, API_OTHER, 1, ".") \
    X(clCreateBuffer, 14, API_clCreateBuffer, 5, "C.n.X") \
    X(clCreateBufferWithProperties, 146, API_clCreateBuffer, 6, "C..n.X") \
    X(clCreateSubBuffer, 82, API_clCreateSubBuffer, 5, "....X") \
    X(clCreateImage, 96, API_clCreateImage, 6, "C....X") \
    X(clCreateImageWithProperties, 147, API_clCreateImage, 7, "C.....X") \
    X(clCreateImage2D, 15, API_clCreateImage, 8, "C......X") \
    X(clCreateImage3D, 16, API_clCreateImage, 10, "C........X") \
    X(clCreatePipe, 124, API_clCreatePipe, 6, "C....X") \
    X(clRetainMemObject, 17, API_OTHER, 1, ".") \
    X(clReleaseMemObject, 18, API_OTHER, 1, ".") \
    X(clGetMemObjectInfo, 20, API_OTHER, 5, ".....") \
    X(clGetImageInfo, 21, API_OTHER, 5, ".....") \
    X(clSVMAlloc, 126, API_clSVMAlloc, 4, "C.n.") \
    X(clSVMFree, 127, API_clSVMFree, 2, "C.") \
    X(clCreateProgramWithSource, 26, API_OTHER, 5, "....X") \
    X(clCreateProgramWithBinary, 27, API_OTHER, 7, "......X") \
    X(clCreateProgramWithIL, 138, API_OTHER, 4, "...X") \
    X(clRetainProgram, 28, API_OTHER, 1, ".") \
    X(clReleaseProgram, 29, API_OTHER, 1, ".") \
    X(clBuildProgram, 30, API_clBuildProgram, 6, "P.....") \
    X(clCompileProgram, 98, API_clCompileProgram, 9, "P........") \
    X(clLinkProgram, 99, API_clLinkProgram, 9, "C.......X") \
    X(clCreateKernel, 34, API_OTHER, 3, "..X") \
    X(clCreateKernelsInProgram, 35, API_OTHER, 4, "....") \
    X(clCloneKernel, 137, API_OTHER, 2, ".X") \
    X(clRetainKernel, 36, API_OTHER, 1, ".") \
    X(clReleaseKernel, 37, API_OTHER, 1, ".") \
    X(clSetKernelArg, 38, API_OTHER, 4, "....") \
    X(clSetKernelArgSVMPointer, 134, API_OTHER, 3, "...") \
    X(clCreateUserEvent, 84, API_clCreateUserEvent, 2, "CX") \
    X(clSetUserEventStatus, 85, API_clSetUserEventStatus, 2, "..") \
    X(clRetainEvent, 43, API_OTHER, 1, ".") \
    X(clReleaseEvent, 44, API_OTHER, 1, ".") \
    X(clGetEventInfo, 42, API_OTHER, 5, ".....") \
    X(clGetEventProfilingInfo, 45, API_OTHER, 5, ".....") \
    X(clSetEventCallback, 81, API_OTHER, 4, "....") \
    X(clWaitForEvents, 41, API_clWaitForEvents, 2, "Ll") \
    X(clFlush, 46, API_clFlush, 1, "Q") \
    X(clFinish, 47, API_clFinish, 1, "Q") \
    X(clEnqueueNDRangeKernel, 59, API_clEnqueueNDRangeKernel, 9, "QK....LlE") \
    X(clEnqueueTask, 60, API_clEnqueueNDRangeKernel, 5, "QKLlE") \
    X(clEnqueueNativeKernel, 61, API_clEnqueueNativeKernel, 10, "Q......LlE") \
    X(clEnqueueReadBuffer, 48, API_clEnqueueReadBuffer, 9, "QRBon.LlE") \
    X(clEnqueueWriteBuffer, 49, API_clEnqueueWriteBuffer, 9, "QWBon.LlE") \
    X(clEnqueueCopyBuffer, 50, API_clEnqueueCopyBuffer, 9, "QRWoonLlE") \
    X(clEnqueueCopyBufferP2PAMD, 149, API_clEnqueueCopyBufferP2PAMD, 9, "QRWoonLlE") \
    X(clEnqueueReadBufferRect, 86, API_clEnqueueReadBufferRect, 14, "QRB..g.....LlE") \
    X(clEnqueueWriteBufferRect, 87, API_clEnqueueWriteBufferRect, 14, "QWB..g.....LlE") \
    X(clEnqueueCopyBufferRect, 88, API_clEnqueueCopyBufferRect, 13, "QRW..g....LlE") \
    X(clEnqueueFillBuffer, 102, API_clEnqueueFillBuffer, 9, "QW..onLlE") \
    X(clEnqueueReadImage, 51, API_clEnqueueReadImage, 11, "QRB.g...LlE") \
    X(clEnqueueWriteImage, 52, API_clEnqueueWriteImage, 11, "QWB.g...LlE") \
    X(clEnqueueCopyImage, 53, API_clEnqueueCopyImage, 9, "QRW..gLlE") \
    X(clEnqueueCopyImageToBuffer, 54, API_clEnqueueCopyImageToBuffer, 9, "QRW.g.LlE") \
    X(clEnqueueCopyBufferToImage, 55, API_clEnqueueCopyBufferToImage, 9, "QRW..gLlE") \
    X(clEnqueueFillImage, 103, API_clEnqueueFillImage, 8, "QW..gLlE") \
    X(clEnqueueMapBuffer, 56, API_clEnqueueMapBuffer, 10, "QRB.onLlEX") \
    X(clEnqueueMapImage, 57, API_clEnqueueMapImage, 12, "QRB..g..LlEX") \
    X(clEnqueueUnmapMemObject, 58, API_clEnqueueUnmapMemObject, 6, "QR.LlE") \
    X(clEnqueueMigrateMemObjects, 104, API_clEnqueueMigrateMemObjects, 7, "Q...LlE") \
    X(clEnqueueAcquireGLObjects, 72, API_clEnqueueAcquireGLObjects, 6, "Q..LlE") \
    X(clEnqueueReleaseGLObjects, 73, API_clEnqueueReleaseGLObjects, 6, "Q..LlE") \
    X(clEnqueueSVMMemcpy, 129, API_clEnqueueSVMMemcpy, 8, "QBwrnLlE") \
    X(clEnqueueSVMMemFill, 130, API_clEnqueueSVMMemFill, 8, "Qw..nLlE") \
    X(clEnqueueSVMMap, 131, API_clEnqueueSVMMap, 8, "QB.rnLlE") \
    X(clEnqueueSVMUnmap, 132, API_clEnqueueSVMUnmap, 5, "QrLlE") \
    X(clEnqueueSVMMigrateMem, 139, API_clEnqueueSVMMigrateMem, 8, "Q....LlE") \
    X(clEnqueueSVMFree, 128, API_clEnqueueSVMFree, 8, "Q....LlE") \
    X(clEnqueueMarker, 62, API_clEnqueueMarker, 2, "QE") \
    X(clEnqueueMarkerWithWaitList, 105, API_clEnqueueMarkerWithWaitList, 4, "QLlE") \
    X(clEnqueueBarrier, 64, API_clEnqueueBarrier, 1, "Q") \
    X(clEnqueueBarrierWithWaitList, 106, API_clEnqueueBarrierWithWaitList, 4, "QLlE") \
    X(clEnqueueWaitForEvents, 63, API_clEnqueueWaitForEvents, 3, "QLl") \
    X(clHostMemAllocINTEL, 150, API_clHostMemAllocINTEL, 5, "C.n.X") \
    X(clDeviceMemAllocINTEL, 151, API_clDeviceMemAllocINTEL, 6, "C..n.X") \
    X(clSharedMemAllocINTEL, 152, API_clSharedMemAllocINTEL, 6, "C..n.X") \
    X(clMemFreeINTEL, 153, API_clMemFreeINTEL, 2, "C.") \
    X(clMemBlockingFreeINTEL, 154, API_clMemBlockingFreeINTEL, 2, "C.") \
    X(clSetKernelArgMemPointerINTEL, 155, API_OTHER, 3, "...") \
    X(clEnqueueMemcpyINTEL, 156, API_clEnqueueMemcpyINTEL, 8, "QBwrnLlE") \
    X(clEnqueueMemFillINTEL, 157, API_clEnqueueMemFillINTEL, 8, "Qw..nLlE") \
    X(clEnqueueMemsetINTEL, 158, API_clEnqueueMemFillINTEL, 7, "Qw.nLlE") \
    X(clEnqueueMigrateMemINTEL, 159, API_clEnqueueMigrateMemINTEL, 7, "Q.n.LlE") \
    X(clEnqueueMemAdviseINTEL, 160, API_clEnqueueMemAdviseINTEL, 7, "Q...LlE") \
    X(clCreateCommandBufferKHR, 161, API_OTHER, 4, "...X") \
    X(clRetainCommandBufferKHR, 162, API_OTHER, 1, ".") \
    X(clReleaseCommandBufferKHR, 163, API_OTHER, 1, ".") \
    X(clEnqueueCommandBufferKHR, 164, API_clEnqueueCommandBufferKHR, 6, "..MLlE") \
    X(clGetExtensionFunctionAddress, 65, API_OTHER, 1, ".") \
    X(clGetExtensionFunctionAddressForPlatform, 107, API_OTHER, 2, "..")

#define EACH_1(F) F(0)
#define EACH_2(F) EACH_1(F), F(1)
#define EACH_3(F) EACH_2(F), F(2)
#define EACH_4(F) EACH_3(F), F(3)
#define EACH_5(F) EACH_4(F), F(4)
#define EACH_6(F) EACH_5(F), F(5)
#define EACH_7(F) EACH_6(F), F(6)
#define EACH_8(F) EACH_7(F), F(7)
#define EACH_9(F) EACH_8(F), F(8)
#define EACH_10(F) EACH_9(F), F(9)
#define EACH_11(F) EACH_10(F), F(10)
#define EACH_12(F) EACH_11(F), F(11)
#define EACH_13(F) EACH_12(F), F(12)
#define EACH_14(F) EACH_13(F), F(13)
#define PARAMETER(n) word arg##n

/* X(function, slot): those that the recorder calls, but does not hook. */
#define QUERIES(X) \
    X(clGetPlatformInfo, 1) X(clGetDeviceInfo, 3) X(clGetContextInfo, 8) \
    X(clGetCommandQueueInfo, 12) X(clGetSamplerInfo, 25) \
    X(clGetProgramInfo, 32) X(clGetProgramBuildInfo, 33) X(clGetKernelInfo, 39) \
    X(clGetKernelWorkGroupInfo, 40) X(clSetMemObjectDestructorCallback, 83) \
    X(clGetKernelArgInfo, 101) X(clSetKernelExecInfo, 135)
// clang-format on

#define AS_SLOT(name, slot, ...) SLOT_##name = (slot),
#define AS_QUERY_SLOT(name, slot) SLOT_##name = (slot),
enum slot {
    HOOKS(AS_SLOT) QUERIES(AS_QUERY_SLOT)
    /* Later slots are the recorder's own, for extensions. */
    LOADER_SLOTS = 149,
    SLOT_COUNT = 165,
};

struct signature {
    const char *name, *roles; /* no roles, for a function that is not hooked */
    enum api api;
    size_t count;
};
extern const struct signature signatures[SLOT_COUNT];
enum slot slot_named(const char *name); /* SLOT_COUNT if there is none */
word call_function(void *function, size_t count, const word *args);

/* What is particular to a function, before or after the driver. It may unlock. */
struct call;
typedef void step(struct call *call);

enum {
    CL_DEVICE_NOT_FOUND = -1,
    CL_MEM_OBJECT_ALLOCATION_FAILURE = -4,
    CL_OUT_OF_RESOURCES = -5,
    CL_OUT_OF_HOST_MEMORY = -6,
    CL_INVALID_VALUE = -30,
    CL_INVALID_COMMAND_QUEUE = -36,
    CL_INVALID_BUFFER_SIZE = -61,
    NVIDIA_ILLEGAL_ACCESS = -9999,

    CL_COMPLETE = 0,
    CL_RUNNING = 1,
    CL_QUEUED = 3,

    CL_DEVICE_TYPE_CPU = 2,
    CL_DEVICE_TYPE_GPU = 4,
    CL_DEVICE_SVM_FINE_GRAIN_SYSTEM = 4,
    CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE = 1,
    CL_QUEUE_PROFILING_ENABLE = 2,
    CL_QUEUE_ON_DEVICE = 4,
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
    CL_DEVICE_SVM_CAPABILITIES = 0x1053,
    CL_CONTEXT_DEVICES = 0x1081,
    CL_QUEUE_CONTEXT = 0x1090,
    CL_QUEUE_DEVICE = 0x1091,
    CL_QUEUE_REFERENCE_COUNT = 0x1092,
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
    CL_MEM_HOST_PTR = 0x1103,
    CL_MEM_CONTEXT = 0x1106,
    CL_MEM_ASSOCIATED_MEMOBJECT = 0x1107,
    CL_MEM_OFFSET = 0x1108,
    CL_IMAGE_FORMAT = 0x1110,
    CL_IMAGE_ELEMENT_SIZE = 0x1111,
    CL_IMAGE_WIDTH = 0x1114,
    CL_IMAGE_HEIGHT = 0x1115,
    CL_IMAGE_DEPTH = 0x1116,
    CL_IMAGE_ARRAY_SIZE = 0x1117,
    CL_IMAGE_BUFFER = 0x1118,
    CL_SAMPLER_NORMALIZED_COORDS = 0x1152, /* then the addressing mode and the filter */
    CL_PROGRAM_CONTEXT = 0x1161,
    CL_PROGRAM_DEVICES = 0x1163,
    CL_PROGRAM_SOURCE = 0x1164,
    CL_PROGRAM_BUILD_OPTIONS = 0x1182,
    CL_PROGRAM_BUILD_LOG = 0x1183,
    CL_KERNEL_FUNCTION_NAME = 0x1190,
    CL_KERNEL_NUM_ARGS = 0x1191,
    CL_KERNEL_REFERENCE_COUNT = 0x1192,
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
    CL_KERNEL_EXEC_INFO_SVM_PTRS = 0x11B6,
    CL_EVENT_COMMAND_TYPE = 0x11D1,
    CL_EVENT_COMMAND_EXECUTION_STATUS = 0x11D3,
    CL_COMMAND_USER = 0x1204,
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
