/* The driver's functions that make objects and run commands. Nothing is ever computed. */
#include "objects.h"

#include <string.h>

#pragma GCC diagnostic ignored "-Wunused-parameter" /* OpenCL fixes them */

_Thread_local void (*driver_callback)(void);

static int32_t done(int32_t code) {
    leave();
    void (*callback)(void) = driver_callback;
    driver_callback = NULL;
    if (callback) callback();
    return code;
}

static void *made(struct object *object, int32_t *error) {
    if (error) *error = 0;
    done(0);
    return object;
}

static int32_t count(void *handle, enum type type, int change) {
    enter();
    if (!handle) return done(type == QUEUE ? CL_INVALID_COMMAND_QUEUE : CL_INVALID_VALUE);
    struct object *object = type == EVENT ? object_asked(handle, type) : object_at(handle, type);
    if (change > 0) object->references++;
    if (change < 0) object_release(object);
    if (type != EVENT) return done(0);
    leave();
    return 0;
}

#define COUNTS(kind, type)                                                                         \
    static int32_t stub_clRetain##kind(void *handle) { return count(handle, type, 1); }            \
    static int32_t stub_clRelease##kind(void *handle) { return count(handle, type, -1); }
COUNTS(Context, CONTEXT)
COUNTS(CommandQueue, QUEUE)
COUNTS(MemObject, BUFFER)
COUNTS(Kernel, KERNEL)
COUNTS(Event, EVENT)

static void *stub_clCreateContext(void *properties, uint32_t device_count, void **devices,
                                  void *notify, void *data, int32_t *error) {
    enter();
    struct object *context = object_new(CONTEXT, NULL);
    context->device = devices[0];
    return made(context, error);
}

static void *stub_clCreateCommandQueue(void *context, void *device, uint64_t flags,
                                       int32_t *error) {
    enter();
    struct object *queue = object_new(QUEUE, object_at(context, CONTEXT));
    queue->device = device;
    queue->flags = flags;
    return made(queue, error);
}

static void *stub_clCreateBuffer(void *context, uint64_t flags, size_t size, void *host,
                                 int32_t *error) {
    enter();
    struct object *buffer = object_new(BUFFER, object_at(context, CONTEXT));
    buffer->size = size;
    return made(buffer, error);
}

static void *stub_clCreateSubBuffer(void *whole, uint64_t flags, uint32_t kind,
                                    const size_t *region, int32_t *error) {
    enter();
    struct object *buffer = object_new(BUFFER, object_at(whole, BUFFER));
    buffer->size = region[1];
    return made(buffer, error);
}

/* The memory is the object itself, so only a few bytes can be had. */
static void *stub_clSVMAlloc(void *context, uint64_t flags, size_t size, uint32_t alignment) {
    enter();
    return made(object_new(SVM, object_at(context, CONTEXT)), NULL);
}

static int32_t stub_clSVMFree(void *context, void *memory) { return count(memory, SVM, -1); }

/* A kernel is its own program. The name must outlive the kernel. */
static void *stub_clCreateKernel(void *program, const char *name, int32_t *error) {
    enter();
    struct object *kernel = object_new(KERNEL, NULL);
    kernel->name = name;
    return made(kernel, error);
}

static int32_t stub_clSetKernelArg(void *kernel, uint32_t index, size_t size, const void *value) {
    return count(kernel, KERNEL, 0);
}

static void *stub_clCreateUserEvent(void *context, int32_t *error) {
    enter();
    struct object *event = object_new(EVENT, object_at(context, CONTEXT));
    event->ends_at = next_step();
    return made(event, error);
}

static int32_t stub_clSetUserEventStatus(void *event, int32_t status) {
    enter();
    if (!has_ended(object_at(event, EVENT))) take_step();
    return done(0);
}

static void wait_until_step(uint64_t step) {
    if (next_step() <= step && !driver.waits_last) take_step();
    driver.waiting_threads++;
    while (next_step() <= step) leave(), yield(), enter();
    driver.waiting_threads--;
}

static uint64_t last_end(uint64_t step, uint32_t event_count, void **events) {
    for (uint32_t i = 0; i < event_count; i++)
        if (object_at(events[i], EVENT)->ends_at > step)
            step = object_at(events[i], EVENT)->ends_at;
    return step;
}

static int32_t stub_clWaitForEvents(uint32_t event_count, void **events) {
    enter();
    wait_until_step(last_end(0, event_count, events));
    return done(0);
}

static int32_t stub_clFlush(void *queue) {
    enter();
    object_at(queue, QUEUE);
    return done(driver.flush_code);
}

static int32_t stub_clFinish(void *queue) {
    enter();
    wait_until_step(object_at(queue, QUEUE)->ends_at);
    return done(0);
}

/* Gives the step at which the command ends. */
static uint64_t enqueue(struct object *queue, uint64_t ends_at, void **event) {
    bool is_in_order = !(queue->flags & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    if (is_in_order && ends_at < queue->ends_at) ends_at = queue->ends_at;
    if (ends_at > queue->ends_at) queue->ends_at = ends_at;
    if (!event) return ends_at;
    struct object *own = object_new(EVENT, queue);
    own->ends_at = ends_at;
    *event = own;
    return ends_at;
}

static int32_t stub_clEnqueueNDRangeKernel(void *queue, void *kernel, uint32_t dimensions,
                                           const size_t *offset, const size_t *global,
                                           const size_t *local, uint32_t wait_count, void **waits,
                                           void **event) {
    enter();
    bool is_slow = strncmp(object_at(kernel, KERNEL)->name, "slow", 4) == 0;
    enqueue(object_at(queue, QUEUE), last_end(is_slow ? next_step() : 0, wait_count, waits), event);
    return done(0);
}

static int32_t stub_clEnqueueReadBuffer(void *queue, void *buffer, uint32_t blocks, size_t offset,
                                        size_t size, void *host, uint32_t wait_count, void **waits,
                                        void **event) {
    enter();
    /* Now and then a guard zone reads as damaged. */
    static unsigned reads;
    const void *written = object_at(buffer, BUFFER)->written;
    if (host) memset(host, 0, size);
    if (host && written && size == 4096 && ++reads % 499) memcpy(host, written, size);
    uint64_t ends_at = enqueue(object_at(queue, QUEUE), last_end(0, wait_count, waits), event);
    if (blocks) wait_until_step(ends_at);
    return done(0);
}

static int32_t stub_clEnqueueWriteBuffer(void *queue, void *buffer, uint32_t blocks, size_t offset,
                                         size_t size, const void *host, uint32_t wait_count,
                                         void **waits, void **event) {
    enter();
    object_at(buffer, BUFFER)->written = host;
    uint64_t ends_at = last_end(driver.writes_are_slow ? next_step() : 0, wait_count, waits);
    enqueue(object_at(queue, QUEUE), ends_at, event);
    return done(0);
}

/* The address is the buffer's own, and good only for passing on. */
static void *stub_clEnqueueMapBuffer(void *queue, void *buffer, uint32_t blocks, uint64_t flags,
                                     size_t offset, size_t size, uint32_t wait_count, void **waits,
                                     void **event, int32_t *error) {
    enter();
    enqueue(object_at(queue, QUEUE), 0, event);
    return made(object_at(buffer, BUFFER), error);
}

static int32_t stub_clEnqueueUnmapMemObject(void *queue, void *buffer, void *mapped,
                                            uint32_t wait_count, void **waits, void **event) {
    enter();
    enqueue(object_at(queue, QUEUE), 0, event);
    return done(0);
}

static int32_t stub_clSetMemObjectDestructorCallback(void *buffer, void (*callback)(void *, void *),
                                                     void *data) {
    enter();
    object_at(buffer, BUFFER)->destructor = callback;
    object_at(buffer, BUFFER)->data = data;
    return done(0);
}

#define AS_ENTRY(result, name, ...) [SLOT_##name] = stub_##name,
void *const driver_table[LOADER_SLOTS] = {FUNCTIONS(AS_ENTRY)};
