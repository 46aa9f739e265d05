/* Which memory a command other than a launch touches, and which part of it. */
#include "opencl/transfers.h"

#include "file/format.h"
#include "opencl/api.h"
#include "opencl/buffers.h"
#include "opencl/call.h"
#include "opencl/calls.h"

static void use_whole(struct call *call, const struct buffer *buffer, size_t position,
                      enum access access) {
    struct use use = {buffer ? buffer->number : 0, 0, (uint8_t)position, (uint8_t)access};
    call_use(call, use, 0, buffer ? buffer->size : 0);
}

void transfer_use_buffer(struct call *call, size_t position, enum access access) {
    const struct buffer *buffer = buffer_of(call->route, call->args[position].pointer);
    use_whole(call, buffer, position, access);
    if (buffer && buffer->element_size) call->element_size = buffer->element_size;
}

/* Any other address is the host's own memory. */
void transfer_use_svm(struct call *call, size_t position, enum access access) {
    const char *address = call->args[position].text;
    const struct buffer *buffer = svm_find(address);
    if (!buffer) return;
    uint64_t offset = (uint64_t)(address - (const char *)buffer->object.handle);
    struct use use = {buffer->number, 0, (uint8_t)position, (uint8_t)access};
    call_use(call, use, offset, buffer->size - offset);
}

void transfer_of_bytes(struct call *call, uint64_t bytes) {
    struct begin_body *begin = &call->body.begin;
    begin->bytes = bytes;
    for (size_t i = 0; i < begin->use_count && i < INLINE_RANGES; i++)
        begin->ranges[i].size = bytes;
}

void transfer_of_region(struct call *call, const size_t *region) {
    struct begin_body *begin = &call->body.begin;
    uint64_t element_size = call->element_size ? call->element_size : 1;
    if (region) begin->bytes = region[0] * region[1] * region[2] * element_size;
    for (size_t i = 0; i < begin->use_count && i < INLINE_RANGES; i++)
        begin->uses[i].access |= ACCESS_PARTIAL;
}

bool transfer_is_map(const struct call *call) {
    enum api api = call->body.begin.api;
    return api == API_clEnqueueMapBuffer || api == API_clEnqueueMapImage ||
           api == API_clEnqueueSVMMap;
}

uintptr_t transfer_host_array(const struct call *call) {
    const struct signature *hook = &signatures[call->slot];
    bool has_array = hook->count > 8 && hook->roles[2] == 'B' && !transfer_is_map(call);
    return has_array ? call->args[hook->count - 4].size : 0;
}

static void set_exact_range(struct call *call, size_t use, uint64_t offset) {
    struct begin_body *begin = &call->body.begin;
    begin->ranges[use] = (struct range){offset, begin->bytes};
    begin->uses[use].access &= ~ACCESS_PARTIAL;
}

void before_image_to_buffer(struct call *call) { set_exact_range(call, 1, call->args[5].size); }

void before_buffer_to_image(struct call *call) { set_exact_range(call, 0, call->args[3].size); }

void before_map(struct call *call) {
    size_t flags = call->args[call->slot == SLOT_clEnqueueSVMMap ? 2 : 3].size;
    uint8_t *access = &call->body.begin.uses[0].access;
    if (!(flags & CL_MAP_READ)) *access &= ~ACCESS_READ;
    if (flags & (CL_MAP_WRITE | CL_MAP_WRITE_INVALIDATE_REGION)) *access |= ACCESS_WRITE;
}

/* What it reads or writes was said by its map. */
void before_unmap(struct call *call) { call->body.begin.uses[0].access = ACCESS_NONE; }

static uint64_t use_all(struct call *call) {
    uint64_t bytes = 0;
    for (uint32_t i = 0; call->args[2].handles && i < call->args[1].count; i++) {
        const struct buffer *buffer = buffer_of(call->route, call->args[2].handles[i]);
        use_whole(call, buffer, 2, ACCESS_NONE);
        bytes += buffer ? buffer->size : 0;
    }
    return bytes;
}

void before_migrate(struct call *call) { call->body.begin.bytes = use_all(call); }

void before_sharing(struct call *call) { use_all(call); }

void before_svm_list(struct call *call) {
    bool migrates = call->slot == SLOT_clEnqueueSVMMigrateMem;
    const size_t *sizes = migrates ? call->args[3].sizes : NULL;
    /* With a function of the program's own, it is that which frees the memory. */
    bool frees = !migrates && !call->args[3].pointer;
    for (uint32_t i = 0; call->args[2].handles && i < call->args[1].count; i++) {
        struct buffer *buffer = svm_find(call->args[2].handles[i]);
        use_whole(call, buffer, 2, ACCESS_NONE);
        call->body.begin.bytes += sizes && sizes[i] ? sizes[i] : buffer ? buffer->size : 0;
        if (buffer && frees) svm_free(buffer);
    }
    call->changes_memory = frees;
}
