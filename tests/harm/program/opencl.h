/* The little of OpenCL that these programs need, so that they build without its headers. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define WAITS uint32_t count, void **waits, void **event

enum { ALL_DEVICES = 0xFFFFFFF, OUT_OF_ORDER = 1, READ_ONLY = 4, COPY_HOST_MEMORY = 32 };

int clGetPlatformIDs(uint32_t room, void **platforms, uint32_t *count);
int clGetDeviceIDs(void *platform, uint64_t type, uint32_t room, void **devices, uint32_t *count);
void *clGetExtensionFunctionAddressForPlatform(void *platform, const char *name);
void *clCreateContext(void *list, uint32_t count, void **devices, void *call, void *data,
                      int *code);
int clSetContextDestructorCallback(void *context, void (*call)(void *, void *), void *data);
void *clCreateCommandQueue(void *context, void *device, uint64_t flags, int *code);
void *clCreateCommandQueueWithProperties(void *context, void *device, uint64_t *list, int *code);
void *clCreateBuffer(void *context, uint64_t flags, size_t size, void *host, int *code);
void *clCreateImage(void *context, uint64_t flags, uint32_t *format, void *description, void *host,
                    int *code);
int clGetMemObjectInfo(void *memory, uint32_t name, size_t room, void *answer, size_t *size);
int clGetImageInfo(void *image, uint32_t name, size_t room, void *answer, size_t *size);
void *clCreateProgramWithSource(void *context, uint32_t count, const char **parts, size_t *sizes,
                                int *code);
int clBuildProgram(void *program, uint32_t count, void **devices, const char *options, void *call,
                   void *data);
void *clCreateKernel(void *program, const char *name, int *code);
int clSetKernelArg(void *kernel, uint32_t position, size_t size, const void *value);
void *clCreateUserEvent(void *context, int *code);
int clSetUserEventStatus(void *event, int status);
int clEnqueueNDRangeKernel(void *queue, void *kernel, uint32_t dimensions, size_t *offset,
                           size_t *global, size_t *local, WAITS);
int clEnqueueFillBuffer(void *queue, void *buffer, void *pattern, size_t period, size_t offset,
                        size_t size, WAITS);
int clEnqueueReadBuffer(void *queue, void *buffer, uint32_t blocks, size_t offset, size_t size,
                        void *host, WAITS);
int clEnqueueWriteBuffer(void *queue, void *buffer, uint32_t blocks, size_t offset, size_t size,
                         void *host, WAITS);
int clEnqueueBarrierWithWaitList(void *queue, WAITS);
int clEnqueueWaitForEvents(void *queue, uint32_t count, void **waits);
int clFlush(void *queue);
int clFinish(void *queue);
int clReleaseEvent(void *event);
int clReleaseMemObject(void *buffer);
int clReleaseCommandQueue(void *queue);
int clReleaseContext(void *context);
