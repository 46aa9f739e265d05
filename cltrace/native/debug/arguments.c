/* All that a check needs to know of a launch's arguments, copied so that the lock can be let go. */
#include "debug/arguments.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "debug/check.h"
#include "debug/guards.h"
#include "file/format.h"
#include "opencl/api.h"
#include "opencl/buffers.h"
#include "opencl/call.h"
#include "opencl/kernels.h"
#include "opencl/routes.h"
#include "opencl/scalars.h"

static word value_of(const struct scalar *scalar) {
    word value = {NULL};
    if (scalar->bytes && scalar->size == sizeof value) memcpy(&value, scalar->bytes, sizeof value);
    return value;
}

static void take_memory(struct checked_argument *argument, const struct argument *given) {
    struct buffer *buffer = argument->buffer = given->buffer, *owner = buffer;
    buffer->mentions++;
    argument->handle = value_of(&argument->scalar).pointer;
    argument->is_svm = buffer->is_svm;
    if (buffer->is_svm)
        argument->origin = (uintptr_t)argument->handle - (uintptr_t)buffer->object.handle;
    for (; owner->parent; owner = owner->parent) argument->origin += owner->offset;
    argument->allocation = owner->number;
    argument->size = buffer->uses_slack && !buffer->is_svm ? buffer->size : given->size;
    argument->is_writable = buffer->access & ACCESS_WRITE;
    argument->flags = buffer->access == ACCESS_READ    ? CL_MEM_READ_ONLY
                      : buffer->access == ACCESS_WRITE ? CL_MEM_WRITE_ONLY
                                                       : 0;
    argument->padded = buffer->is_svm ? NULL : guards_around(argument->handle);
}

/* NULL where the launch is best left as it is: it is about to fail, or its kernel is unknown. */
struct check *arguments_gather(struct call *call) {
    void *handle = call->args[1].pointer;
    if (!kernel_find(handle)) return NULL;
    uint32_t count = ask_word(call->route, SLOT_clGetKernelInfo, handle, CL_KERNEL_NUM_ARGS).count;
    const struct kernel *kernel = kernel_find(handle);
    if (!kernel || count > MAX_ARGUMENTS) return NULL;
    for (uint32_t i = 0; i < kernel->argument_count; i++)
        if (kernel->arguments[i].buffer && !kernel->arguments[i].buffer->pins) return NULL;
    struct check *check = calloc(1, sizeof *check + count * sizeof *check->arguments);
    if (check) check->effects = calloc(MAX_ARGUMENTS, sizeof *check->effects);
    if (!check || !check->effects) {
        free(check);
        return NULL;
    }
    check->count = count;
    for (uint32_t i = 0; i < count; i++) {
        check->arguments[i].scalar = scalar_copy(kernel, i);
        if (i < kernel->argument_count && kernel->arguments[i].buffer)
            take_memory(&check->arguments[i], &kernel->arguments[i]);
    }
    return check;
}

static void ask_text(const struct check *check, size_t position, uint32_t name, char *text,
                     size_t room) {
    char *answer = ask_all(check->route, SLOT_clGetKernelArgInfo, check->call->args[1].pointer,
                           (word){.size = position}.pointer, name);
    (void)snprintf(text, room, "%s", answer ? answer : "");
    free(answer);
}

static size_t ask_number(const struct check *check, size_t position, uint32_t name) {
    word answer = {NULL};
    ask(check->route, SLOT_clGetKernelArgInfo, check->call->args[1].pointer,
        (word){.size = position}.pointer, name, sizeof answer, &answer);
    return answer.size;
}

static void describe_image(const struct route *route, struct checked_argument *argument,
                           uint32_t type) {
    void *image = argument->handle;
    enum slot slot = SLOT_clGetImageInfo;
    size_t *region = argument->image.region, axis = 0;
    static const uint32_t sides[] = {CL_IMAGE_WIDTH, CL_IMAGE_HEIGHT, CL_IMAGE_DEPTH,
                                     CL_IMAGE_ARRAY_SIZE};
    size_t dimensions = type == CL_MEM_OBJECT_IMAGE3D         ? 3
                        : type <= CL_MEM_OBJECT_IMAGE2D_ARRAY ? 2
                                                              : 1;
    region[0] = region[1] = region[2] = 1;
    for (; axis < dimensions; axis++) region[axis] = ask_word(route, slot, image, sides[axis]).size;
    if (type == CL_MEM_OBJECT_IMAGE2D_ARRAY || type == CL_MEM_OBJECT_IMAGE1D_ARRAY)
        region[axis] = ask_word(route, slot, image, sides[3]).size;
    ask(route, slot, image, NULL, CL_IMAGE_FORMAT, sizeof argument->image.format,
        argument->image.format);
    argument->image.type = type;
    argument->size = region[0] * region[1] * region[2] * argument->buffer->element_size;
}

static void describe_memory(const struct check *check, struct checked_argument *argument) {
    const struct buffer *buffer = argument->buffer;
    uint32_t type = CL_MEM_OBJECT_BUFFER;
    if (!argument->is_svm && !argument->padded)
        type = ask_word(check->route, SLOT_clGetMemObjectInfo, argument->handle, CL_MEM_TYPE).count;
    if (buffer->is_usm) argument->unsaved = "unified shared memory";
    if (type == CL_MEM_OBJECT_PIPE)
        argument->unsaved = "a pipe";
    else if (type != CL_MEM_OBJECT_BUFFER)
        describe_image(check->route, argument, type);
    if (argument->padded) return;
    argument->unguarded = argument->is_svm               ? "svm"
                          : type != CL_MEM_OBJECT_BUFFER ? "image"
                          : buffer->is_view              ? "sub_buffer"
                          : buffer->uses_host_memory     ? "host_memory"
                                                         : "buffer";
}

static void describe_value(const struct check *check, struct checked_argument *argument) {
    void *value = value_of(&argument->scalar).pointer;
    bool is_pointer = argument->space == CL_KERNEL_ARG_ADDRESS_GLOBAL ||
                      argument->space == CL_KERNEL_ARG_ADDRESS_CONSTANT;
    if (!argument->scalar.is_set)
        argument->unsaved = "a value that was set before tracing began";
    else if (is_pointer && value)
        argument->unsaved = "memory that cltrace did not see being made";
    else if (strcmp(argument->type, "queue_t") == 0)
        argument->unsaved = "a queue";
    for (uint32_t i = 0; i < 3 && strcmp(argument->type, "sampler_t") == 0; i++)
        argument->sampler[i] =
            ask_word(check->route, SLOT_clGetSamplerInfo, value, CL_SAMPLER_NORMALIZED_COORDS + i)
                .count;
}

void arguments_identify(struct check *check, struct call *call) {
    check->call = call;
    check->route = call->route;
    check->context = call->context->object.handle;
    check->device = call->queue->device->handle;
    check->queue = call->args[0].pointer;
    char *name = ask_all(check->route, SLOT_clGetKernelInfo, call->args[1].pointer, NULL,
                         CL_KERNEL_FUNCTION_NAME);
    (void)snprintf(check->kernel, sizeof check->kernel, "%s", name ? name : "kernel");
    free(name);
}

void arguments_describe(struct check *check) {
    for (uint32_t i = 0; i < check->count; i++) {
        struct checked_argument *argument = &check->arguments[i];
        ask_text(check, i, CL_KERNEL_ARG_NAME, argument->name, sizeof argument->name);
        ask_text(check, i, CL_KERNEL_ARG_TYPE_NAME, argument->type, sizeof argument->type);
        argument->space = (uint32_t)ask_number(check, i, CL_KERNEL_ARG_ADDRESS_QUALIFIER);
        bool reads_only =
            argument->space == CL_KERNEL_ARG_ADDRESS_CONSTANT ||
            ask_number(check, i, CL_KERNEL_ARG_TYPE_QUALIFIER) & CL_KERNEL_ARG_TYPE_CONST ||
            ask_number(check, i, CL_KERNEL_ARG_ACCESS_QUALIFIER) == CL_KERNEL_ARG_ACCESS_READ_ONLY;
        argument->is_const = argument->buffer && reads_only;
        argument->is_writable &= !reads_only;
        check->effects[i].is_const = reads_only;
        if (argument->buffer)
            describe_memory(check, argument);
        else
            describe_value(check, argument);
    }
}

void arguments_free(struct check *check) {
    for (uint32_t i = 0; i < check->count; i++) {
        free(check->arguments[i].scalar.bytes);
        buffer_unmention(check->arguments[i].buffer);
    }
    free(check->effects);
    free(check);
}
