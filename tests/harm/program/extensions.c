/* Programs that fetch functions by address. */
#include "program.h"

// NOLINTBEGIN(bugprone-macro-parentheses): this is a declaration
#define FETCH(result, name, parameters)                                                            \
    result(*name) parameters = clGetExtensionFunctionAddressForPlatform(platform, #name);          \
    CHECK(name)
// NOLINTEND(bugprone-macro-parentheses)

enum { MIB = 1 << 20, ITEMS = 1024 };

void scenario_command_buffer(void) {
    FETCH(void *, clCreateCommandBufferKHR, (uint32_t, void **, void *, int *));
    FETCH(int, clCommandNDRangeKernelKHR,
          (void *, void *, void *, void *, uint32_t, size_t *, size_t *, size_t *, uint32_t, void *,
           void *, void *));
    FETCH(int, clFinalizeCommandBufferKHR, (void *));
    FETCH(int, clEnqueueCommandBufferKHR, (uint32_t, void **, void *, WAITS));
    FETCH(int, clReleaseCommandBufferKHR, (void *));
    void *buffer = new_buffer(4), *commands = clCreateCommandBufferKHR(1, &queue, NULL, NULL);
    void *kernel = new_kernel("kernel void work(volatile global int *a) {"
                              "  for (int i = 0; i <= 200000000; i++) *a = i; }");
    OK(clSetKernelArg(kernel, 0, sizeof buffer, &buffer));
    OK(clCommandNDRangeKernelKHR(commands, NULL, NULL, kernel, 1, NULL, &(size_t){1}, NULL, 0, NULL,
                                 NULL, NULL));
    OK(clFinalizeCommandBufferKHR(commands));
    if (has_option("gated")) {
        void *gate = clCreateUserEvent(context, NULL);
        OK(clEnqueueCommandBufferKHR(0, NULL, commands, 1, &gate, NULL));
        launch(queue, kernel, 1);
        OK(clSetUserEventStatus(gate, 0) || clFinish(queue));
    }
    for (uint32_t named = 0; named < 2; named++) {
        int value = 0;
        OK(clEnqueueCommandBufferKHR(named, named ? &queue : NULL, commands, NO_WAITS));
        OK(clEnqueueReadBuffer(queue, buffer, true, 0, sizeof value, &value, NO_WAITS));
        printf("read %d\n", value);
    }
    OK(clReleaseCommandBufferKHR(commands));
}

/* With `racing`, the last copy does not wait for the fill. */
void scenario_usm(void) {
    FETCH(void *, clHostMemAllocINTEL, (void *, void *, size_t, uint32_t, int *));
    FETCH(void *, clDeviceMemAllocINTEL, (void *, void *, void *, size_t, uint32_t, int *));
    FETCH(void *, clSharedMemAllocINTEL, (void *, void *, void *, size_t, uint32_t, int *));
    FETCH(int, clSetKernelArgMemPointerINTEL, (void *, uint32_t, void *));
    FETCH(int, clEnqueueMemFillINTEL, (void *, void *, void *, size_t, size_t, WAITS));
    FETCH(int, clEnqueueMemcpyINTEL, (void *, uint32_t, void *, void *, size_t, WAITS));
    FETCH(int, clMemFreeINTEL, (void *, void *));
    FETCH(int, clMemBlockingFreeINTEL, (void *, void *));
    int *host = clHostMemAllocINTEL(context, NULL, 2UL * MIB, 0, NULL);
    int *on_device = clDeviceMemAllocINTEL(context, device, NULL, 4UL * MIB, 0, NULL);
    int *shared = clSharedMemAllocINTEL(context, device, NULL, 8UL * MIB, 0, NULL);
    void *kernel = new_kernel("kernel void work(global const int *in, global int *out) {"
                              "  out[get_global_id(0)] = in[get_global_id(0)] + 1; }");
    static int zeros[ITEMS];
    void *input = clCreateBuffer(context, READ_ONLY | COPY_HOST_MEMORY, sizeof zeros, zeros, NULL);
    void *passing = new_buffer(sizeof zeros), *other = new_queue(0);
    OK(clSetKernelArg(kernel, 0, sizeof input, &input));
    OK(clSetKernelArg(kernel, 1, sizeof passing, &passing));
    launch(queue, kernel, ITEMS);
    OK(clFinish(queue) || clReleaseMemObject(passing));
    OK(clSetKernelArgMemPointerINTEL(kernel, 1, shared));
    launch(queue, kernel, ITEMS);
    OK(clSetKernelArgMemPointerINTEL(kernel, 1, on_device));
    launch(other, kernel, ITEMS);
    OK(clEnqueueMemcpyINTEL(other, true, host, on_device, sizeof zeros, NO_WAITS));
    OK(clFinish(queue));
    printf("%d %d\n", shared[5], host[5]);
    OK(clEnqueueMemFillINTEL(queue, on_device, &(int){7}, sizeof(int), 64, NO_WAITS));
    OK(clEnqueueMemcpyINTEL(has_option("racing") ? other : queue, true, zeros, on_device, 32,
                            NO_WAITS));
    OK(clFinish(queue));
    OK(clMemFreeINTEL(context, host) || clMemBlockingFreeINTEL(context, on_device));
}
