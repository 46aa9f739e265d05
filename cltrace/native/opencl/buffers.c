/* Buffers, images, pipes and SVM, each under a number of its own. Memory counts as live until the
 * program has released it and every view of it. */
#include "opencl/buffers.h"

#include <search.h>
#include <stdlib.h>

#include "base/table.h"
#include "file/format.h"
#include "file/holdings.h"
#include "opencl/api.h"
#include "opencl/call.h"
#include "opencl/calls.h"
#include "opencl/contexts.h"
#include "opencl/kernels.h"
#include "opencl/released.h"
#include "opencl/routes.h"
#include "opencl/spent.h"
#include "process/origin.h"

enum { MAX_BUFFERS = 1 << 17 };

static struct table buffers = TABLE(8192, MAX_BUFFERS, "buffers");
static struct table earlier_handles = TABLE(256, MAX_BUFFERS, "buffers");
static struct table svm_by_start = TABLE(4096, MAX_BUFFERS, "SVM allocations");
static struct {
    void *svm_by_range;
    uint32_t numbered;
} known;

static _Thread_local bool releases_explicitly;

void buffers_note_explicit_release(bool is_explicit) { releases_explicitly = is_explicit; }

bool buffers_are_released_explicitly(void) { return releases_explicitly; }

static uint8_t device_under(const struct buffer *buffer) {
    return buffer->context ? buffer->context->device : 0;
}

/* Adds a buffer to the figures, or with -1 takes it out. */
static void count(const struct buffer *buffer, int sign) {
    arguments_unsettle();
    if (buffer->is_view) return;
    uint64_t used = buffer->is_pooled ? buffer->handed_out : buffer->size;
    if (used) holding_change_bytes(buffer->holding, sign, used, buffer->is_pooled);
    memory_change(device_under(buffer), sign * (int64_t)buffer->size,
                  sign * (int64_t)(buffer->size - used));
}

/* Being in a table is one pin, and each view is another. */
static void unpin(struct buffer *buffer) {
    while (buffer && !--buffer->pins) {
        struct buffer *parent = buffer->parent;
        count(buffer, -1);
        context_unpin(buffer->context);
        free(buffer->accesses);
        free(buffer->typing);
        free(buffer->history);
        /* A mention keeps the description, but nothing that it led to. */
        buffer->parent = NULL, buffer->context = NULL;
        buffer->accesses = NULL, buffer->typing = NULL, buffer->history = NULL;
        buffer->is_written_unseen = true;
        if (!buffer->mentions) free(buffer);
        buffer = parent;
    }
}

void buffer_unmention(struct buffer *buffer) {
    if (buffer && !--buffer->mentions && !buffer->pins) free(buffer);
}

static void forget(void *buffer) {
    arguments_unsettle();
    table_remove(&buffers, buffer);
    unpin(buffer);
}

static uint8_t access_allowed(size_t flags) {
    if (flags & CL_MEM_READ_ONLY) return ACCESS_READ;
    return flags & CL_MEM_WRITE_ONLY ? ACCESS_WRITE : ACCESS_READ | ACCESS_WRITE;
}

static struct buffer *add(struct table *table, struct buffer facts, const struct origin *origin) {
    struct buffer *buffer = malloc(sizeof *buffer);
    if (!buffer) return NULL;
    *buffer = facts;
    buffer->references = buffer->pins = 1;
    buffer->is_made_in_sight = origin;
    if (buffer->context) buffer->context->pins++;
    if (buffer->parent) buffer->parent->pins++;
    buffer->holding =
        holding_of_buffers(device_under(buffer), line_of(origin), origin ? origin->job_row : 0);
    buffer->made = line_of(origin);
    count(buffer, 1);
    table_add(table, &buffer->object);
    return buffer;
}

uint32_t buffers_numbered(void) { return known.numbered; }

struct buffer *buffer_find(const void *handle) { return table_find(&buffers, handle); }

/* `made_by` is NULL for one that no hook saw being made. It counts from its first use. */
static struct buffer *learn(const struct route *route, void *handle, const struct call *made_by) {
    released_drop(handle);
    if (!table_has_room(&buffers)) return NULL;
    enum slot slot = SLOT_clGetMemObjectInfo;
    uint32_t type = ask_word(route, slot, handle, CL_MEM_TYPE).count;
    if (!type) return NULL;
    struct buffer facts = {{handle, NULL}, .size = ask_word(route, slot, handle, CL_MEM_SIZE).size};
    size_t flags = ask_word(route, slot, handle, CL_MEM_FLAGS).size;
    facts.access = access_allowed(flags);
    facts.uses_host_memory = flags & CL_MEM_USE_HOST_PTR;
    facts.is_written_unseen = facts.uses_host_memory || !made_by;
    /* Properties can bring in another API's memory. */
    bool is_blank = made_by && !(flags & (CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR)) &&
                    !(made_by->slot >= SLOT_clCreateBufferWithProperties &&
                      made_by->args[1].sizes && *made_by->args[1].sizes);
    facts.writer = is_blank ? 0 : SEVERAL_WRITERS;
    if (type != CL_MEM_OBJECT_BUFFER && type != CL_MEM_OBJECT_PIPE)
        facts.element_size =
            ask_word(route, SLOT_clGetImageInfo, handle, CL_IMAGE_ELEMENT_SIZE).count;
    void *parent = ask_word(route, slot, handle, CL_MEM_ASSOCIATED_MEMOBJECT).pointer;
    if (parent) facts.offset = ask_word(route, slot, handle, CL_MEM_OFFSET).size;
    facts.context = context_of(route, ask_word(route, slot, handle, CL_MEM_CONTEXT).pointer);
    facts.is_view = parent;
    facts.parent = buffer_find(parent);
    if (parent && !facts.parent) facts.writer = SEVERAL_WRITERS;
    struct buffer *buffer = buffer_find(handle);
    if (!buffer) {
        facts.number = made_by ? made_by->body.begin.uses[0].buffer : ++known.numbered;
        buffer = add(&buffers, facts, made_by ? &made_by->origin : NULL);
    }
    context_unpin(facts.context);
    return buffer;
}

struct buffer *buffer_of(const struct route *route, void *handle) {
    struct buffer *buffer = buffer_find(handle);
    return buffer ? buffer : learn(route, handle, NULL);
}

/* A scalar can be as wide as a handle, and the driver would follow it as one. */
struct buffer *buffer_if_handle(const struct route *route, void *value) {
    struct buffer *buffer = buffer_find(value);
    return buffer || !table_find(&earlier_handles, value) ? buffer : learn(route, value, NULL);
}

/* The driver is not asked yet: the buffer may have been released. */
void buffer_made_earlier(void *handle) {
    if (table_find(&earlier_handles, handle) || !table_has_room(&earlier_handles)) return;
    struct object *earlier = malloc(sizeof *earlier);
    if (!earlier) return;
    earlier->handle = handle;
    table_add(&earlier_handles, earlier);
}

void before_new_buffer(struct call *call) {
    call_use(call, (struct use){.buffer = ++known.numbered}, 0, call->body.begin.bytes);
    call->changes_memory = true;
}

static void use_parent(struct call *call, void *handle, size_t position, uint64_t offset) {
    struct buffer *parent = buffer_of(call->route, handle);
    if (!parent) return;
    struct use use = {parent->number, 0, (uint8_t)position, ACCESS_PARENT};
    call_use(call, use, offset, call->body.begin.bytes);
    if (call->context || !parent->context) return;
    parent->context->pins++;
    call_in_context(call, parent->context);
}

void before_new_sub_buffer(struct call *call) {
    const size_t *region = call->args[3].sizes;
    call->body.begin.bytes = region ? region[1] : 0;
    call_use(call, (struct use){.buffer = ++known.numbered}, 0, call->body.begin.bytes);
    use_parent(call, call->args[0].pointer, 0, region ? region[0] : 0);
}

void before_new_pipe(struct call *call) {
    call->body.begin.bytes = (uint64_t)call->args[2].count * call->args[3].count;
    before_new_buffer(call);
}

/* A format is a channel order and a channel type; 0 for those of extensions. */
static size_t pixel_size(const uint32_t *format) {
    static const uint8_t channels[] = {1, 1, 2, 2, 3, 4, 4, 4, 1, 1, 2, 3, 4, 1, 1, 3, 4, 4, 4, 4};
    static const int8_t bytes[] = {1, 2, 1, 2, -2, -2, -4, 1, 2, 4, 1, 2, 4, 2, 4, 4, -4};
    if (!format) return 0;
    uint32_t order = format[0] - 0x10B0, type = format[1] - 0x10D0;
    if (order >= LENGTH(channels) || type >= LENGTH(bytes)) return 0;
    return (size_t)(bytes[type] < 0 ? -bytes[type] : bytes[type] * channels[order]); /* packed */
}

void before_new_image(struct call *call) {
    struct image_description image = {0};
    size_t at = call->slot == SLOT_clCreateImageWithProperties ? 3 : 2;
    const word *args = call->args + at;
    if (call->slot == SLOT_clCreateImage2D || call->slot == SLOT_clCreateImage3D) {
        image.type =
            call->slot == SLOT_clCreateImage2D ? CL_MEM_OBJECT_IMAGE2D : CL_MEM_OBJECT_IMAGE3D;
        image.width = args[1].size, image.height = args[2].size, image.depth = args[3].size;
    } else if (args[1].pointer) {
        image = *(const struct image_description *)args[1].pointer;
    }
    uint32_t type = image.type;
    uint64_t pixels = image.width;
    if (type >= CL_MEM_OBJECT_IMAGE2D && type <= CL_MEM_OBJECT_IMAGE2D_ARRAY)
        pixels *= image.height;
    if (type == CL_MEM_OBJECT_IMAGE3D) pixels *= image.depth;
    if (type == CL_MEM_OBJECT_IMAGE2D_ARRAY || type == CL_MEM_OBJECT_IMAGE1D_ARRAY)
        pixels *= image.layers;
    call->body.begin.bytes = pixels * pixel_size(args[0].pointer);
    before_new_buffer(call);
    if (buffer_find(image.parent)) use_parent(call, image.parent, at + 1, 0);
}

void after_new_buffer(struct call *call) {
    struct buffer *stale = buffer_find(call->result.pointer);
    if (stale) forget(stale);
    learn(call->route, call->result.pointer, call);
}

void after_retain_buffer(struct call *call) {
    struct buffer *buffer = buffer_find(call->args[0].pointer);
    if (buffer) buffer->references++;
    released_drop(call->args[0].pointer); /* a view keeps its parent alive, and can give it back */
}

static void describe_release(struct call *call, const struct buffer *buffer) {
    call->body.begin.bytes = buffer->size;
    call->changes_memory = true;
    call_use(call, (struct use){.buffer = buffer->number}, 0, buffer->size);
    if (call->route->is_pyopencl && !releases_explicitly) call->body.begin.flags |= CALL_IMPLICIT;
}

static void describe_second_release(struct call *call) {
    const struct released *first = released_find(call->args[0].pointer);
    if (!first) return;
    struct begin_body *begin = &call->body.begin;
    begin->api = API_clReleaseMemObject;
    begin->flags |= CALL_RELEASED_BEFORE;
    if (call->route->is_pyopencl && !releases_explicitly) begin->flags |= CALL_IMPLICIT;
    begin->context = first->context;
    begin->device = first->device;
    call_use(call, (struct use){.buffer = first->number}, 0, first->size);
    call_find_origin(call);
}

/* Only the program's last release of a buffer is recorded, and any after that. */
void before_release_buffer(struct call *call) {
    struct buffer *buffer = buffer_find(call->args[0].pointer);
    if (!buffer) describe_second_release(call);
    if (!buffer || --buffer->references) return;
    call->body.begin.api = API_clReleaseMemObject;
    describe_release(call, buffer);
    if (buffer->context) buffer->context->pins++;
    call_in_context(call, buffer->context);
    buffer->mentions++;
    /* Of an earlier one, the references that it already had are unknown. */
    buffer->is_released = buffer->is_made_in_sight;
    forget(buffer);
    spent_release_all(); /* a driver may keep the buffer for as long as its events */
    call_find_origin(call);
    buffer->released = line_of(&call->origin);
    const struct begin_body *begin = &call->body.begin;
    if (buffer->is_released)
        released_add(&(struct released){buffer->object.handle, buffer->size, buffer->number,
                                        begin->context, buffer->made, buffer->released,
                                        begin->device});
    buffer_unmention(buffer);
}

static int by_range(const void *left, const void *right) {
    const struct buffer *a = left, *b = right;
    uintptr_t a_start = (uintptr_t)a->object.handle, b_start = (uintptr_t)b->object.handle;
    return a_start + a->size <= b_start ? -1 : b_start + b->size <= a_start;
}

static struct buffer *svm_within(const void *address, uint64_t size) {
    struct buffer range = {{(void *)address, NULL}, .size = size};
    struct buffer **found = (struct buffer **)tfind(&range, &known.svm_by_range, by_range);
    return found ? *found : NULL;
}

struct buffer *svm_find(const void *address) { return svm_within(address, 1); }

void svm_each(void (*visit)(void *buffer)) { table_each(&svm_by_start, visit); }

void svm_free(struct buffer *buffer) {
    tdelete(buffer, &known.svm_by_range, by_range);
    table_remove(&svm_by_start, &buffer->object);
    unpin(buffer);
}

void after_new_svm(struct call *call) {
    const struct begin_body *begin = &call->body.begin;
    struct buffer facts = {{call->result.pointer, NULL}, NULL, call->context, .size = begin->bytes};
    facts.number = begin->uses[0].buffer;
    facts.is_usm = call->slot != SLOT_clSVMAlloc;
    facts.access = access_allowed(facts.is_usm ? 0 : call->args[1].size);
    facts.is_svm = facts.is_written_unseen = true;
    facts.writer = SEVERAL_WRITERS; /* the host writes it unseen */
    if (!facts.size || !facts.object.handle) return;
    for (struct buffer *stale; (stale = svm_within(facts.object.handle, facts.size));)
        svm_free(stale);
    if (!table_has_room(&svm_by_start)) return;
    struct buffer *buffer = add(&svm_by_start, facts, &call->origin);
    if (buffer && !tsearch(buffer, &known.svm_by_range, by_range)) svm_free(buffer);
}

void before_free_svm(struct call *call) {
    struct buffer *buffer = table_find(&svm_by_start, call->args[1].pointer);
    if (!buffer) return;
    describe_release(call, buffer);
    buffer->is_released = true;
    buffer->released = line_of(&call->origin);
    svm_free(buffer);
}

void buffer_hand_out(struct buffer *buffer, uint64_t size, const struct origin *origin) {
    count(buffer, -1);
    if (buffer->is_made_in_sight && !buffer->is_svm) buffer->writer = 0;
    buffer->is_pooled = true;
    buffer->uses_slack = false;
    free(buffer->typing);
    buffer->typing = NULL;
    free(buffer->history);
    buffer->history = NULL;
    buffer->handed_out = size < buffer->size ? size : buffer->size;
    buffer->holding = holding_of_buffers(device_under(buffer), line_of(origin), origin->job_row);
    buffer->made = line_of(origin);
    count(buffer, 1);
}

void buffer_take_back(struct buffer *buffer) {
    count(buffer, -1);
    buffer->handed_out = 0;
    count(buffer, 1);
}

static void forget_svm(void *buffer) { svm_free(buffer); }

static void forget_earlier(void *object) {
    table_remove(&earlier_handles, object);
    free(object);
}

void buffers_forget(void) {
    released_forget();
    table_each(&earlier_handles, forget_earlier);
    table_each(&buffers, forget);
    table_each(&svm_by_start, forget_svm);
}
