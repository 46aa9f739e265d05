/* The driver's answers. Scenarios never ask, so every question is the recorder's. */
#include "objects.h"

#include <string.h>
#include <unistd.h>

enum { CL_SUBMITTED = 2, CL_PROFILING_INFO_NOT_AVAILABLE = -7 };

static char devices[DEVICE_COUNT];

void *driver_device(size_t number) { return &devices[number]; }

static int32_t give(const void *value, size_t needed, size_t room, void *answer, size_t *size) {
    if (!value || (answer && room < needed)) return CL_INVALID_VALUE;
    if (answer) memcpy(answer, value, needed);
    if (size) *size = needed;
    return 0;
}

static struct object copy_of(void *handle, enum type type) {
    enter();
    struct object copy = *object_asked(handle, type);
    leave();
    return copy;
}

int32_t stub_clGetDeviceInfo(void *handle, uint32_t name, size_t room, void *answer, size_t *size) {
    enter();
    leave();
    ptrdiff_t number = (char *)handle - devices;
    uint64_t type = number == SOME_CPU ? CL_DEVICE_TYPE_CPU : CL_DEVICE_TYPE_GPU;
    if (name == CL_DEVICE_TYPE) return give(&type, sizeof type, room, answer, size);
    static const char *const vendors[] = {"NVIDIA Corporation", "Advanced Micro Devices, Inc.",
                                          "Intel(R) Corporation", "Some"};
    const char *vendor = vendors[number <= SOME_CPU ? number : NVIDIA_GPU];
    bool is_known = name == CL_DEVICE_VENDOR || name == CL_DEVICE_NAME;
    return give(is_known ? vendor : NULL, strlen(vendor) + 1, room, answer, size);
}

int32_t stub_clGetContextInfo(void *handle, uint32_t name, size_t room, void *answer,
                              size_t *size) {
    struct object context = copy_of(handle, CONTEXT);
    return give(name == CL_CONTEXT_DEVICES ? &context.device : NULL, 8, room, answer, size);
}

int32_t stub_clGetCommandQueueInfo(void *handle, uint32_t name, size_t room, void *answer,
                                   size_t *size) {
    struct object queue = copy_of(handle, QUEUE);
    const void *value = NULL;
    if (name == CL_QUEUE_CONTEXT) value = &queue.parent;
    if (name == CL_QUEUE_DEVICE) value = &queue.device;
    if (name == CL_QUEUE_PROPERTIES) value = &queue.flags;
    return give(value, 8, room, answer, size);
}

int32_t stub_clGetMemObjectInfo(void *handle, uint32_t name, size_t room, void *answer,
                                size_t *size) {
    struct object buffer = copy_of(handle, BUFFER);
    const uint32_t type = CL_MEM_OBJECT_BUFFER;
    if (name == CL_MEM_TYPE) return give(&type, sizeof type, room, answer, size);
    const struct object *whole = buffer.parent->type == BUFFER ? buffer.parent : NULL;
    const void *value = NULL;
    if (name == CL_MEM_SIZE) value = &buffer.size;
    if (name == CL_MEM_FLAGS) value = &buffer.flags;
    if (name == CL_MEM_CONTEXT) value = whole ? &whole->parent : &buffer.parent;
    if (name == CL_MEM_ASSOCIATED_MEMOBJECT) value = &whole;
    return give(value, 8, room, answer, size);
}

int32_t stub_clGetKernelInfo(void *handle, uint32_t name, size_t room, void *answer, size_t *size) {
    const char *text = copy_of(handle, KERNEL).name;
    if (name == CL_KERNEL_NUM_ARGS) return give(&(uint32_t){1}, 4, room, answer, size);
    if (name == CL_KERNEL_PROGRAM) return give(&handle, sizeof handle, room, answer, size);
    return give(name == CL_KERNEL_FUNCTION_NAME ? text : NULL, strlen(text) + 1, room, answer,
                size);
}

int32_t stub_clGetProgramInfo(void *handle, uint32_t name, size_t room, void *answer,
                              size_t *size) {
    static const char source[] = "#include \"a.h\"\r\n#include <none.h>\n#include \"";
    copy_of(handle, KERNEL);
    return give(name == CL_PROGRAM_SOURCE ? source : NULL, sizeof source, room, answer, size);
}

/* Never CL_QUEUED or CL_RUNNING: the recorder must know by itself which command is held. */
int32_t stub_clGetEventInfo(void *handle, uint32_t name, size_t room, void *answer, size_t *size) {
    if (driver.queries_hang)
        for (driver.hung_queries++;;) pause();
    enter();
    struct object *event = object_asked(handle, EVENT);
    int32_t status = has_ended(event) ? CL_COMPLETE : CL_SUBMITTED;
    event->queries++;
    driver.status_queries++;
    leave();
    void (*after)(int32_t) = driver.after_status_query;
    if (after) after(status);
    bool is_known = name == CL_EVENT_COMMAND_EXECUTION_STATUS;
    return give(is_known ? &status : NULL, sizeof status, room, answer, size);
}

/* Every command runs for 5 microseconds. */
int32_t stub_clGetEventProfilingInfo(void *handle, uint32_t name, size_t room, void *answer,
                                     size_t *size) {
    static const uint64_t times[][4] = {{1000, 1500, 2000, 7000}, {0, 1, 2, 3}};
    if (!(copy_of(handle, EVENT).parent->flags & CL_QUEUE_PROFILING_ENABLE))
        return CL_PROFILING_INFO_NOT_AVAILABLE;
    const uint64_t *time = &times[driver.makes_times_up][name - CL_PROFILING_COMMAND_QUEUED];
    return give(time, sizeof *time, room, answer, size);
}
