/* Programs that order their work in the rarer ways. */
#include "program.h"

#define MAKE_ODD "kernel void work(global int *a) { a[0] |= 1; }"

/* The read is enqueued first, but runs after the write. */
void scenario_behind_barrier(void) {
    bool is_old = has_option("wait_for_events");
    void *held = is_old ? queue : new_queue(OUT_OF_ORDER), *buffer = new_buffer(4);
    void *gate = clCreateUserEvent(context, NULL), *kernel = new_kernel(MAKE_ODD);
    OK(is_old ? clEnqueueWaitForEvents(held, 1, &gate)
              : clEnqueueBarrierWithWaitList(held, 1, &gate, NULL));
    OK(clSetKernelArg(kernel, 0, sizeof buffer, &buffer));
    launch(held, kernel, 1);
    if (!is_old) OK(clEnqueueBarrierWithWaitList(held, NO_WAITS));
    int value = 0;
    OK(clEnqueueReadBuffer(held, buffer, false, 0, sizeof value, &value, NO_WAITS));
    void *other = new_queue(0);
    OK(clEnqueueWriteBuffer(other, buffer, true, 0, sizeof value, &(int){41}, NO_WAITS));
    if (is_old) OK(clFinish(other)); /* on Intel, a blocking write may return before it lands */
    OK(clSetUserEventStatus(gate, 0));
    OK(clFinish(held));
    printf("read %d\n", value);
}

void scenario_halves(void) {
    void *buffer = new_buffer(8192), *queues[] = {queue, new_queue(0)};
    for (size_t i = 0; i < 2; i++) {
        void *kernel = new_kernel(
            "kernel void work(global int *a, ulong at) { a[at + get_global_id(0)] = 1; }");
        uint64_t offset = 1024 * i;
        if (has_option("offset_first")) OK(clSetKernelArg(kernel, 1, sizeof offset, &offset));
        OK(clSetKernelArg(kernel, 0, sizeof buffer, &buffer));
        if (!has_option("offset_first")) OK(clSetKernelArg(kernel, 1, sizeof offset, &offset));
        launch(queues[i], kernel, 1024);
    }
    OK(clFinish(queues[0]) || clFinish(queues[1]));
}

void scenario_device_queue(void) {
    enum { PROPERTIES = 0x1093, ON_DEVICE = 4, DEFAULT = 8 };
    uint64_t list[] = {PROPERTIES, OUT_OF_ORDER | ON_DEVICE | DEFAULT, 0};
    printf("%d\n", clFinish(clCreateCommandQueueWithProperties(context, device, list, NULL)));
    fill(queue, new_buffer(4));
    OK(clFinish(queue));
}
