/* Every command but a launch. They differ only in their parameters, so most come from a table. */
#include "layer.h"

struct command {
    enum counter counter;
    bool blocking;
    cl_mem buffers[2];
};

static cl_int before_command(struct command command) {
    count_call(command.counter);
    cl_int refusal = after_fork_error();
    if (!refusal && command.blocking) refusal = blocking_transfer_error();
    return refusal ? refusal : use_buffers(command.buffers, 2);
}

/* The device may have failed while the call was blocked. */
static cl_int after_command(cl_int code, bool blocking, EVENT_PARAMS) {
    if (code) return code;
    if (blocking) code = blocking_transfer_error();
    if (blocking && !code) code = wait_list_error(wait_count, wait_list);
    if (!code)
        number_command(event ? *event : NULL, wait_count, wait_list);
    else if (event)
        DRIVER(clReleaseEvent)(*event);
    return code;
}

#define RECT_PARAMS                                                                                \
    const size_t *origin_a, const size_t *origin_b, const size_t *region, size_t row_a,            \
        size_t slice_a, size_t row_b, size_t slice_b
#define RECT_ARGS origin_a, origin_b, region, row_a, slice_a, row_b, slice_b
#define IMAGE_PARAMS const size_t *origin, const size_t *region, size_t row, size_t slice
#define IMAGE_ARGS origin, region, row, slice

/* Name; its struct command; its parameters between the queue and the events; their names. */
#define COMMAND_TABLE(X)                                                                           \
    X(clEnqueueReadBuffer, (COUNT_READS, blocking, {mem}),                                         \
      (cl_mem mem, cl_bool blocking, size_t offset, size_t size, void *host),                      \
      (mem, blocking, offset, size, host))                                                         \
    X(clEnqueueWriteBuffer, (COUNT_WRITES, blocking, {mem}),                                       \
      (cl_mem mem, cl_bool blocking, size_t offset, size_t size, void *host),                      \
      (mem, blocking, offset, size, host))                                                         \
    X(clEnqueueCopyBuffer, (UNCOUNTED, false, {from, to}),                                         \
      (cl_mem from, cl_mem to, size_t from_offset, size_t to_offset, size_t size),                 \
      (from, to, from_offset, to_offset, size))                                                    \
    X(clEnqueueFillBuffer, (UNCOUNTED, false, {mem}),                                              \
      (cl_mem mem, void *pattern, size_t pattern_size, size_t offset, size_t size),                \
      (mem, pattern, pattern_size, offset, size))                                                  \
    X(clEnqueueReadBufferRect, (UNCOUNTED, blocking, {mem}),                                       \
      (cl_mem mem, cl_bool blocking, RECT_PARAMS, void *host), (mem, blocking, RECT_ARGS, host))   \
    X(clEnqueueWriteBufferRect, (UNCOUNTED, blocking, {mem}),                                      \
      (cl_mem mem, cl_bool blocking, RECT_PARAMS, void *host), (mem, blocking, RECT_ARGS, host))   \
    X(clEnqueueCopyBufferRect, (UNCOUNTED, false, {from, to}),                                     \
      (cl_mem from, cl_mem to, RECT_PARAMS), (from, to, RECT_ARGS))                                \
    X(clEnqueueReadImage, (UNCOUNTED, blocking, {NULL}),                                           \
      (cl_mem mem, cl_bool blocking, IMAGE_PARAMS, void *host), (mem, blocking, IMAGE_ARGS, host)) \
    X(clEnqueueWriteImage, (UNCOUNTED, blocking, {NULL}),                                          \
      (cl_mem mem, cl_bool blocking, IMAGE_PARAMS, void *host), (mem, blocking, IMAGE_ARGS, host)) \
    X(clEnqueueCopyImage, (UNCOUNTED, false, {NULL}),                                              \
      (cl_mem from, cl_mem to, size_t *from_origin, size_t *to_origin, size_t *region),            \
      (from, to, from_origin, to_origin, region))                                                  \
    X(clEnqueueCopyImageToBuffer, (UNCOUNTED, false, {to}),                                        \
      (cl_mem from, cl_mem to, size_t *origin, size_t *region, size_t offset),                     \
      (from, to, origin, region, offset))                                                          \
    X(clEnqueueCopyBufferToImage, (UNCOUNTED, false, {from}),                                      \
      (cl_mem from, cl_mem to, size_t offset, size_t *origin, size_t *region),                     \
      (from, to, offset, origin, region))                                                          \
    X(clEnqueueFillImage, (UNCOUNTED, false, {NULL}),                                              \
      (cl_mem mem, void *colour, size_t *origin, size_t *region), (mem, colour, origin, region))   \
    X(clEnqueueUnmapMemObject, (UNCOUNTED, false, {NULL}), (cl_mem mem, void *host), (mem, host))  \
    X(clEnqueueSVMFree, (UNCOUNTED, false, {NULL}),                                                \
      (cl_uint count, void **pointers, void *callback, void *callback_data),                       \
      (count, pointers, callback, callback_data))                                                  \
    X(clEnqueueSVMMemcpy, (UNCOUNTED, blocking, {NULL}),                                           \
      (cl_bool blocking, void *to, void *from, size_t size), (blocking, to, from, size))           \
    X(clEnqueueSVMMemFill, (UNCOUNTED, false, {NULL}),                                             \
      (void *to, void *pattern, size_t pattern_size, size_t size),                                 \
      (to, pattern, pattern_size, size))                                                           \
    X(clEnqueueSVMMap, (UNCOUNTED, blocking, {NULL}),                                              \
      (cl_bool blocking, cl_ulong flags, void *pointer, size_t size),                              \
      (blocking, flags, pointer, size))                                                            \
    X(clEnqueueSVMUnmap, (UNCOUNTED, false, {NULL}), (void *pointer), (pointer))                   \
    X(clEnqueueSVMMigrateMem, (UNCOUNTED, false, {NULL}),                                          \
      (cl_uint count, void **pointers, size_t *sizes, cl_ulong flags),                             \
      (count, pointers, sizes, flags))

#define UNWRAP(...) __VA_ARGS__
#define DEFINE_HOOK(name, fields, params, args)                                                    \
    static cl_int name(cl_queue queue, UNWRAP params, EVENT_PARAMS) {                              \
        struct command command = {UNWRAP fields};                                                  \
        cl_int code = before_command(command);                                                     \
        if (!code) code = DRIVER(name)(queue, UNWRAP args, EVENT_ARGS);                            \
        return after_command(code, command.blocking, EVENT_ARGS);                                  \
    }
COMMAND_TABLE(DEFINE_HOOK)

cl_int clEnqueueMarkerWithWaitList(cl_queue queue, EVENT_PARAMS) {
    cl_int code = after_fork_error();
    if (!code) code = DRIVER(clEnqueueMarkerWithWaitList)(queue, EVENT_ARGS);
    return after_command(code, false, EVENT_ARGS);
}

static cl_int clEnqueueBarrierWithWaitList(cl_queue queue, EVENT_PARAMS) {
    cl_int code = after_fork_error();
    if (!code) code = DRIVER(clEnqueueBarrierWithWaitList)(queue, EVENT_ARGS);
    return after_command(code, false, EVENT_ARGS);
}

static cl_int clEnqueueMigrateMemObjects(cl_queue queue, cl_uint count, const cl_mem *buffers,
                                         cl_ulong flags, EVENT_PARAMS) {
    cl_int code = after_fork_error();
    if (!code && buffers) code = use_buffers(buffers, count);
    if (!code) code = DRIVER(clEnqueueMigrateMemObjects)(queue, count, buffers, flags, EVENT_ARGS);
    return after_command(code, false, EVENT_ARGS);
}

static void *after_map(void *host, cl_int code, bool blocking, EVENT_PARAMS, cl_int *error) {
    code = after_command(code, blocking, EVENT_ARGS);
    if (error) *error = code;
    return code ? NULL : host;
}

static void *clEnqueueMapBuffer(cl_queue queue, cl_mem mem, cl_bool blocking, cl_ulong flags,
                                size_t offset, size_t size, EVENT_PARAMS, cl_int *error) {
    cl_int code = before_command((struct command){UNCOUNTED, blocking, {mem}});
    if (code) return fail_with(code, error);
    void *host =
        DRIVER(clEnqueueMapBuffer)(queue, mem, blocking, flags, offset, size, EVENT_ARGS, &code);
    return after_map(host, code, blocking, EVENT_ARGS, error);
}

static void *clEnqueueMapImage(cl_queue queue, cl_mem mem, cl_bool blocking, cl_ulong flags,
                               const size_t *origin, const size_t *region, size_t *row,
                               size_t *slice, EVENT_PARAMS, cl_int *error) {
    cl_int code = before_command((struct command){UNCOUNTED, blocking, {NULL}});
    if (code) return fail_with(code, error);
    void *host =
        DRIVER(clEnqueueMapImage)(queue, mem, blocking, flags, IMAGE_ARGS, EVENT_ARGS, &code);
    return after_map(host, code, blocking, EVENT_ARGS, error);
}

void hook_commands(void) {
#define INSTALL_HOOK(name, ...) HOOK(name);
    COMMAND_TABLE(INSTALL_HOOK)
    HOOK(clEnqueueMarkerWithWaitList);
    HOOK(clEnqueueBarrierWithWaitList);
    HOOK(clEnqueueMigrateMemObjects);
    HOOK(clEnqueueMapBuffer);
    HOOK(clEnqueueMapImage);
}
