/* The NumPy type of what a kernel is given, against the type that it takes it for. Programs do
 * reinterpret memory on purpose, so the usual ways of that are only `possible`. */
#include "debug/types.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "debug/check.h"
#include "debug/debug.h"
#include "file/format.h"
#include "hazards/hazards.h"
#include "opencl/api.h"
#include "opencl/buffers.h"
#include "opencl/call.h"
#include "opencl/scalars.h"
#include "process/cpython.h"

struct type {
    const char *code, *numpy, *opencl;
    uint8_t size;
    bool is_float;
};

static const struct type types[] = {
    {"|i1", "int8", "char", 1, false},         {"|u1", "uint8", "uchar", 1, false},
    {"<i2", "int16", "short", 2, false},       {"<u2", "uint16", "ushort", 2, false},
    {"<i4", "int32", "int", 4, false},         {"<u4", "uint32", "uint", 4, false},
    {"<i8", "int64", "long", 8, false},        {"<u8", "uint64", "ulong", 8, false},
    {"<f2", "float16", "half", 2, true},       {"<f4", "float32", "float", 4, true},
    {"<f8", "float64", "double", 8, true},     {"<c8", "complex64", "float", 4, true},
    {"<c16", "complex128", "double", 8, true}, {"|b1", "bool", "uchar", 1, false},
};
static const struct type any_other;

struct typing {
    const struct type *held, *taken;
    bool has_matched;
    struct actor launch; /* the last one, and its argument */
    char name[64], type[32];
};

/* What pyopencl last asked NumPy for. */
static _Thread_local struct {
    const void *memory;
    const struct type *type;
} last_array;

static const struct type *type_held(const char *code) {
    for (const struct type *each = types; each < types + LENGTH(types); each++)
        if (strcmp(each->code, code) == 0) return each;
    return &any_other;
}

/* A vector's or a pointer's is that of its numbers. */
static const struct type *type_taken(const char *name) {
    size_t length = strcspn(name, "0123456789*");
    if (name[length + strspn(name + length, "0123456789*")]) return NULL;
    for (const struct type *each = types; each < types + LENGTH(types); each++)
        if (strlen(each->opencl) == length && starts_with(name, each->opencl)) return each;
    return NULL;
}

size_t types_round_up(const char *type, size_t bytes) {
    const struct type *taken = type_taken(type);
    size_t size = taken ? taken->size : 1;
    return (bytes + size - 1) / size * size;
}

static void compare(struct typing *typing, const struct buffer *buffer, uint8_t device) {
    const struct type *held = typing->held, *taken = typing->taken;
    if (!held || held == &any_other || !taken) return;
    if (held->size == taken->size && held->is_float == taken->is_float) {
        typing->has_matched = true;
        return;
    }
    bool is_bits = buffer && !taken->is_float && (held->is_float || held->size < taken->size);
    bool is_usual = typing->has_matched || held->size == 1 || taken->size == 1 ||
                    (is_bits && (held->size == taken->size || *taken->opencl == 'u'));
    hazard_note(&(struct hazard){"argument_type",
                                 is_usual ? POSSIBLE : LIKELY,
                                 device,
                                 {&typing->launch},
                                 buffer,
                                 .what = held->numpy,
                                 .argument = typing->name,
                                 .type = typing->type});
}

static struct typing *typing_of(struct buffer *buffer) {
    if (!buffer || !buffer->pins) return NULL;
    if (!buffer->typing) buffer->typing = calloc(1, sizeof *buffer->typing);
    return buffer->typing;
}

/* Of a buffer that has been given two types, nothing can be said. */
static void note_held(struct buffer *buffer, const struct type *held) {
    struct typing *typing = typing_of(buffer);
    if (!typing || typing->held == held) return;
    typing->held = typing->held ? &any_other : held;
    compare(typing, buffer, buffer->context ? buffer->context->device : 0);
}

const char *types_held_by(const struct checked_argument *argument) {
    const struct buffer *buffer = argument->buffer;
    const struct type *held = !buffer          ? argument->scalar.type
                              : buffer->typing ? buffer->typing->held
                                               : NULL;
    return held ? held->opencl : NULL;
}

void debug_note_contents(struct buffer *buffer, const char *code) {
    note_held(buffer, type_held(code));
}

static void note_array(const void *memory, const char *code) {
    last_array.memory = memory;
    last_array.type = type_held(code);
}

/* pyopencl asks for an array's memory just before it hands that on. */
int debug_get_buffer(void *array, void **view, int flags) {
    int result = python.PyObject_GetBuffer(array, view, flags);
    if (result) return result;
    struct pending_error error = put_error_aside();
    void *dtype = python.PyObject_GetAttrString(array, "dtype");
    char code[16];
    copy_attribute(dtype, "str", code, sizeof code);
    python.Py_DecRef(dtype);
    put_error_back(error);
    note_array(dtype ? *view : NULL, code);
    return 0;
}

const struct type *types_of_array_at(const void *memory) {
    if (!memory || memory != last_array.memory) return NULL;
    last_array.memory = NULL;
    return last_array.type;
}

/* Zeros are the same in every type. */
static bool is_all_zeros(const char *bytes, size_t size) {
    return size && !*bytes && memcmp(bytes, bytes + 1, size - 1) == 0;
}

/* The bytes that a call takes from the host, where they are one run and only an input. */
static size_t bytes_given(const struct call *call) {
    const word *args = call->args;
    switch (call->slot) {
    case SLOT_clCreateBuffer:
        return args[1].size & CL_MEM_USE_HOST_PTR ? 0 : args[2].size;
    case SLOT_clCreateBufferWithProperties:
        return args[2].size & CL_MEM_USE_HOST_PTR ? 0 : args[3].size;
    case SLOT_clEnqueueFillBuffer:
        return args[3].size;
    case SLOT_clEnqueueWriteBuffer:
        return args[4].size;
    default:
        return 0;
    }
}

void types_note_call(const struct call *call) {
    bool is_new = call->body.begin.api == API_clCreateBuffer;
    bool is_transfer =
        signatures[call->slot].roles[1] == 'R' || signatures[call->slot].roles[1] == 'W';
    for (size_t i = 0; (is_new || is_transfer) && i < signatures[call->slot].count; i++) {
        const struct type *held = types_of_array_at(call->args[i].pointer);
        if (held && !is_all_zeros(call->args[i].text, bytes_given(call)))
            note_held(buffer_find(is_new ? call->result.pointer : call->args[1].pointer), held);
    }
}

void types_note_use(const struct check *check, uint32_t position) {
    const struct checked_argument *argument = &check->arguments[position];
    const struct scalar *scalar = &argument->scalar;
    bool says_type = scalar->bytes && !is_all_zeros(scalar->bytes, scalar->size);
    struct typing of_scalar = {.held = says_type ? scalar->type : NULL};
    struct typing *typing = argument->buffer ? typing_of(argument->buffer) : &of_scalar;
    if (!typing || check->call->origin.expected) return;
    typing->taken = type_taken(argument->type);
    typing->launch = actor_of(check->call);
    typing->launch.position = (uint8_t)position;
    memcpy(typing->name, argument->name, sizeof typing->name);
    memcpy(typing->type, argument->type, sizeof typing->type);
    compare(typing, argument->buffer, check->call->body.begin.device);
}
