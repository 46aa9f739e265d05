/* Each kernel's name and memory arguments, ready for its next launch. */
#include "opencl/kernels.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/table.h"
#include "file/format.h"
#include "file/holdings.h"
#include "file/names.h"
#include "opencl/api.h"
#include "opencl/buffers.h"
#include "opencl/call.h"
#include "opencl/calls.h"
#include "opencl/routes.h"
#include "opencl/scalars.h"
#include "process/origin.h"

static struct table kernels = TABLE(1024, 1 << 16, "kernels");

/* Programs set the same buffers before every launch, which is not worth taking the lock for. */
static _Atomic uint64_t settled[256], epoch;

void arguments_unsettle(void) {
    uint64_t next = atomic_load_explicit(&epoch, memory_order_relaxed) + 1;
    atomic_store_explicit(&epoch, next, memory_order_relaxed);
}

static uint64_t place_of(const word *args) {
    return hash_with(hash_with(0, args[0].size), args[1].count);
}

static uint64_t fingerprint(const word *args, word value) {
    uint64_t now = atomic_load_explicit(&epoch, memory_order_relaxed);
    return hash_with(hash_with(place_of(args), value.size), now) | 1;
}

static word value_given(const word *args) {
    word value = {NULL};
    if (args[3].pointer && args[2].size == sizeof value)
        memcpy(&value, args[3].pointer, sizeof value);
    return value;
}

bool argument_is_settled(const word *args) {
    return settled[place_of(args) % LENGTH(settled)] == fingerprint(args, value_given(args));
}

static void settle(const word *args, uint64_t known) {
    atomic_store_explicit(&settled[place_of(args) % LENGTH(settled)], known, memory_order_relaxed);
}

static void forget(void *object) {
    struct kernel *kernel = object;
    arguments_unsettle();
    table_remove(&kernels, object);
    holding_change(kernel->holding, -1);
    for (size_t i = 0; i < kernel->argument_count; i++)
        buffer_unmention(kernel->arguments[i].buffer);
    free(kernel->arguments);
    scalars_free(kernel);
    free(kernel);
}

struct kernel *kernel_find(const void *handle) { return table_find(&kernels, handle); }

void kernels_forget(void) { table_each(&kernels, forget); }

static struct kernel *kernel_of(const struct route *route, void *handle,
                                const struct origin *origin) {
    struct kernel *kernel = table_find(&kernels, handle);
    if (kernel || !table_has_room(&kernels)) return kernel;
    char *name = ask_all(route, SLOT_clGetKernelInfo, handle, NULL, CL_KERNEL_FUNCTION_NAME);
    kernel = table_find(&kernels, handle);
    struct kernel *added = name && !kernel ? malloc(sizeof *added) : NULL;
    if (added) {
        *added = (struct kernel){{handle, NULL}, 1, .name = name_of(NAME_KERNEL, name)};
        added->is_made_in_sight = origin;
        added->holding = holding_number(0, HELD_KERNELS, line_of(origin));
        holding_change(added->holding, 1);
        table_add(&kernels, &added->object);
    }
    free(name);
    return added ? added : kernel;
}

static struct kernel *learn_new(struct call *call, void *handle) {
    call_find_origin(call);
    struct kernel *stale = table_find(&kernels, handle);
    if (stale) forget(stale);
    return kernel_of(call->route, handle, &call->origin);
}

void after_new_kernel(struct call *call) { learn_new(call, call->result.pointer); }

void before_new_kernels(struct call *call) {
    call->extras->kernel_count = 0;
    if (call->args[2].handles && !call->args[3].pointer)
        call->args[3].pointer = &call->extras->kernel_count;
}

void after_new_kernels(struct call *call) {
    const uint32_t *count = call->args[3].pointer;
    for (uint32_t i = 0; call->args[2].handles && i < *count && i < call->args[1].count; i++)
        learn_new(call, call->args[2].handles[i]);
}

static void put(struct kernel *kernel, uint32_t index, struct argument argument) {
    if (index >= kernel->argument_count) {
        if ((!argument.size && !argument.scalar) || index >= MAX_ARGUMENTS) return;
        struct argument *grown = realloc(kernel->arguments, (index + 1UL) * sizeof *grown);
        if (!grown) return;
        while (kernel->argument_count <= index)
            grown[kernel->argument_count++] = (struct argument){0};
        kernel->arguments = grown;
    }
    if (argument.buffer) argument.buffer->mentions++;
    buffer_unmention(kernel->arguments[index].buffer);
    kernel->arguments[index] = argument;
}

void after_clone_kernel(struct call *call) {
    struct kernel *copy = learn_new(call, call->result.pointer);
    const struct kernel *source = table_find(&kernels, call->args[0].pointer);
    for (uint32_t i = 0; copy && source && i < source->argument_count; i++)
        put(copy, i, source->arguments[i]);
    if (!copy || !source) return;
    scalars_clone(copy, source);
    memcpy(copy->integers, source->integers, sizeof copy->integers);
    copy->integers_sum = source->integers_sum;
}

void after_retain_kernel(struct call *call) {
    struct kernel *kernel = table_find(&kernels, call->args[0].pointer);
    if (kernel) kernel->references++;
}

void before_release_kernel(struct call *call) {
    void *handle = call->args[0].pointer;
    struct kernel *kernel = kernel_find(handle);
    if (kernel && kernel->references == 1 && !kernel->is_made_in_sight &&
        ask_word(call->route, SLOT_clGetKernelInfo, handle, CL_KERNEL_REFERENCE_COUNT).count > 1)
        return;
    kernel = kernel_find(handle);
    if (kernel && !--kernel->references) forget(kernel);
}

/* As an integer, any float of an everyday size is larger than these. */
static void note_integer(struct kernel *kernel, const word *args) {
    uint64_t value = value_given(args).size;
    uint32_t narrow = 0;
    if (args[3].pointer && args[2].size == sizeof narrow) {
        memcpy(&narrow, args[3].pointer, sizeof narrow);
        value = narrow;
    }
    uint32_t integer = value < UINT32_C(1) << 29 ? (uint32_t)value : 0;
    uint32_t *kept = &kernel->integers[args[1].count % LENGTH(kernel->integers)];
    kernel->integers_sum += integer - *kept;
    *kept = integer;
}

static void set_argument(struct call *call, struct argument argument) {
    uint32_t index = call->args[1].count;
    struct kernel *kernel = kernel_find(call->args[0].pointer);
    struct argument *old =
        kernel && index < kernel->argument_count ? kernel->arguments + index : NULL;
    /* Only a change is worth finding its line. */
    if (old && argument.buffer && old->buffer == argument.buffer && old->size == argument.size)
        return;
    if (argument.buffer) argument.buffer->mentions++;
    if (argument.buffer) call_find_origin(call);
    argument.set = line_of(&call->origin);
    argument.use.site = argument.set.user_site ? argument.set.user_site : argument.set.site;
    argument.use.position = index < UINT8_MAX ? (uint8_t)index : UINT8_MAX;
    kernel = kernel_of(call->route, call->args[0].pointer, NULL);
    if (kernel) put(kernel, index, argument);
    if (kernel && !argument.buffer && call->slot == SLOT_clSetKernelArg)
        note_integer(kernel, call->args);
    buffer_unmention(argument.buffer);
}

static struct argument argument_for(struct buffer *buffer) {
    if (!buffer) return (struct argument){0};
    uint64_t size = buffer->handed_out ? buffer->handed_out : buffer->size;
    return (struct argument){{buffer->number, .access = buffer->access}, size, .buffer = buffer};
}

void after_set_argument(struct call *call) {
    word given = value_given(call->args);
    struct buffer *buffer = given.pointer ? buffer_if_handle(call->route, given.pointer) : NULL;
    struct argument local = {.size = call->args[2].size}, scalar = {.scalar = given.size};
    settle(call->args, buffer ? fingerprint(call->args, given) : 0);
    set_argument(call, buffer ? argument_for(buffer) : call->args[3].pointer ? scalar : local);
}

void after_set_svm_argument(struct call *call) {
    struct buffer *buffer = svm_find(call->args[2].pointer);
    struct argument argument = argument_for(buffer);
    uint64_t offset = buffer ? (uint64_t)(call->args[2].text - (char *)buffer->object.handle) : 0;
    if (offset < argument.size) argument.size -= offset;
    settle(call->args, 0);
    set_argument(call, argument);
}

static uint32_t clamped(uint64_t value) {
    return value < UINT32_MAX ? (uint32_t)value : UINT32_MAX;
}

void kernel_describe(struct call *call, void *handle) {
    const struct kernel *kernel = kernel_of(call->route, handle, NULL);
    if (!kernel) return;
    struct begin_body *begin = &call->body.begin;
    begin->kernel = kernel->name;
    for (uint32_t i = 0; i < kernel->argument_count; i++) {
        const struct argument *argument = &kernel->arguments[i];
        if (argument->use.buffer) {
            call_use(call, argument->use, 0, argument->size);
            begin->bytes += argument->size;
        } else {
            begin->local_mem = clamped((uint64_t)begin->local_mem + clamped(argument->size));
        }
    }
}

static void set_geometry(struct begin_body *begin, uint32_t dimensions, const size_t *global,
                         const size_t *local) {
    /* With any other count the driver refuses the launch, and never reads the sizes. */
    if (!global || dimensions < 1 || dimensions > 3) return;
    begin->dimensions = (uint16_t)dimensions;
    for (uint32_t axis = 0; axis < 3; axis++) {
        begin->global_size[axis] = axis < dimensions ? global[axis] : 1;
        if (local) begin->local_size[axis] = axis < dimensions ? clamped(local[axis]) : 1;
    }
}

void before_launch(struct call *call) {
    set_geometry(&call->body.begin, call->args[2].count, call->args[4].sizes, call->args[5].sizes);
}

void before_task(struct call *call) {
    const size_t one = 1;
    set_geometry(&call->body.begin, 1, &one, &one);
}
