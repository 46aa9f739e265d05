/* The host's memory that a non-blocking write takes from. It is hashed at the enqueue, and again in
 * the call that tells the program of the write's end: what counts is what the program knew, not
 * when the driver happened to copy. Memory that the driver may write itself is left alone. */
#include "debug/host_arrays.h"

#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/vector_clock.h"
#include "file/format.h"
#include "file/names.h"
#include "hazards/hazards.h"
#include "hazards/ordering.h"
#include "opencl/api.h"
#include "opencl/buffers.h"
#include "opencl/call.h"
#include "opencl/transfers.h"

enum { MAX_PENDING = 256, MAX_LENT = 64, PIECE = 1 << 16, MOST_PIECES = 1024 };

/* Rows of bytes, in slices. */
struct area {
    char *start;
    size_t sizes[3], pitches[2];
};

static struct {
    struct pending {
        struct area area;
        struct stamp stamp;
        struct actor actor;
        uint64_t hash;
        uint8_t device;
        bool is_write; /* else the driver writes there */
    } pending[MAX_PENDING];
    size_t count;
    struct area lent[MAX_LENT]; /* to the latest buffers with CL_MEM_USE_HOST_PTR */
    size_t lent_count;
} arrays;

void host_arrays_in_child(void) { arrays.count = 0; }

static struct area run_of(void *start, size_t size) {
    return (struct area){start, {size, 1, 1}, {size, size}};
}

static struct area rectangle(char *start, const size_t *origin, const size_t *region,
                             size_t element_size, const word *pitches) {
    size_t row = pitches[0].size ? pitches[0].size : region[0] * element_size;
    size_t slice = pitches[1].size ? pitches[1].size : row * region[1];
    if (origin) start += origin[0] + origin[1] * row + origin[2] * slice;
    return (struct area){start, {region[0] * element_size, region[1], region[2]}, {row, slice}};
}

/* What the call takes from the host, or puts there. */
static struct area area_of(const struct call *call, bool *is_write) {
    const word *args = call->args;
    size_t bytes = call->body.begin.bytes;
    *is_write = signatures[call->slot].count > 1 && signatures[call->slot].roles[1] == 'W';
    switch (call->slot) {
    case SLOT_clEnqueueWriteBuffer:
    case SLOT_clEnqueueReadBuffer:
        return run_of(args[5].pointer, bytes);
    case SLOT_clEnqueueWriteBufferRect:
    case SLOT_clEnqueueReadBufferRect:
        return rectangle(args[10].pointer, args[4].sizes, args[5].sizes, 1, &args[8]);
    case SLOT_clEnqueueWriteImage:
    case SLOT_clEnqueueReadImage:
        return rectangle(args[7].pointer, NULL, args[4].sizes, call->element_size, &args[5]);
    case SLOT_clEnqueueSVMMemcpy:
    case SLOT_clEnqueueMemcpyINTEL:
        *is_write = svm_find(args[2].pointer) && !svm_find(args[3].pointer);
        return run_of(args[*is_write ? 3 : 2].pointer, bytes);
    default:
        return run_of(transfer_is_map(call) ? call->result.pointer : NULL, bytes);
    }
}

static uintptr_t end_of(const struct area *area) {
    return (uintptr_t)area->start + area->sizes[0] + (area->sizes[1] - 1) * area->pitches[0] +
           (area->sizes[2] - 1) * area->pitches[1];
}

static bool overlap(const struct area *one, const struct area *other) {
    return (uintptr_t)one->start < end_of(other) && (uintptr_t)other->start < end_of(one);
}

/* Through the kernel, since the memory may be gone. Of a large area it takes pieces all over.
 * Gives 0 if it cannot be read. */
static uint64_t hash_of_area(struct area area) {
    static char piece[PIECE];
    for (size_t axis = 0; axis < 2; axis++) /* rows without gaps are one */
        if (area.sizes[0] == area.pitches[axis] && (!axis || area.sizes[1] == 1)) {
            area.sizes[0] *= area.sizes[axis + 1];
            area.sizes[axis + 1] = 1;
        }
    size_t in_a_row = (area.sizes[0] + PIECE - 1) / PIECE;
    size_t pieces = in_a_row * area.sizes[1] * area.sizes[2];
    uint64_t hash = 0;
    for (size_t at = 0; at < pieces; at += (pieces + MOST_PIECES - 1) / MOST_PIECES) {
        size_t row = at / in_a_row, offset = at % in_a_row * PIECE;
        size_t size = area.sizes[0] - offset < PIECE ? area.sizes[0] - offset : PIECE;
        offset += row % area.sizes[1] * area.pitches[0] + row / area.sizes[1] * area.pitches[1];
        struct iovec to = {piece, size}, from = {area.start + offset, size};
        if (syscall(SYS_process_vm_readv, getpid(), &to, 1UL, &from, 1UL, 0UL) != (long)size)
            return 0;
        hash = hash_bytes(hash, piece, size);
    }
    return hash | 1;
}

static void look_again(const struct pending *write, const struct call *call) {
    uint64_t hash = hash_of_area(write->area);
    if (!hash || hash == write->hash) return;
    struct actor end = actor_of(call);
    hazard_note(&(struct hazard){"host_array_changed",
                                 names_have_unseen_callers() ? POSSIBLE : CONFIRMED,
                                 write->device,
                                 {&write->actor, call->seq ? &end : NULL},
                                 .buffer = NULL});
}

static bool tells_of_an_end(const struct call *call, const struct pending *write) {
    if (call->slot == SLOT_clGetEventInfo || call->slot == SLOT_clGetEventProfilingInfo)
        return true;
    return call->seq && call->body.begin.flags & CALL_BLOCKING &&
           clock_covers(&call->extras->clock, write->stamp.strand, write->stamp.number);
}

static bool is_written_by_driver(const struct area *area) {
    for (size_t i = 0; i < arrays.count; i++)
        if (!arrays.pending[i].is_write && overlap(&arrays.pending[i].area, area)) return true;
    for (size_t i = 0; i < arrays.lent_count && i < MAX_LENT; i++)
        if (overlap(&arrays.lent[i], area)) return true;
    return svm_find(area->start);
}

static void add(const struct call *call, struct area area, bool is_write) {
    /* A program may fill the array first, and then set the user event that the write waits for. */
    if (is_write && (call->gates || call->origin.expected || is_written_by_driver(&area))) return;
    struct pending pending = {area,
                              call->stamp,
                              actor_of(call),
                              is_write ? hash_of_area(area) : 0,
                              call->body.begin.device,
                              is_write};
    if (is_write && !pending.hash) return;
    if (arrays.count == MAX_PENDING)
        memmove(arrays.pending, arrays.pending + 1, --arrays.count * sizeof pending);
    arrays.pending[arrays.count++] = pending;
}

void host_arrays_note_call(const struct call *call) {
    if (call->slot == SLOT_clSetKernelArg) return;
    const struct begin_body *begin = &call->body.begin;
    bool is_write = false;
    struct area area = area_of(call, &is_write);
    const struct buffer *made =
        begin->api == API_clCreateBuffer ? buffer_find(call->result.pointer) : NULL;
    if (made && made->uses_host_memory) {
        area = run_of(call->args[signatures[call->slot].count - 2].pointer, made->size);
        arrays.lent[arrays.lent_count++ % MAX_LENT] = area;
    }
    size_t kept = 0;
    for (struct pending *each = arrays.pending; each < arrays.pending + arrays.count; each++) {
        /* A callback tells of the end at any moment, on another thread. */
        if (each->is_write && (call->slot == SLOT_clSetEventCallback ||
                               (area.start && !is_write && overlap(&each->area, &area))))
            continue;
        if (!order_has_ended(each->stamp))
            arrays.pending[kept++] = *each;
        else if (each->is_write && tells_of_an_end(call, each))
            look_again(each, call);
    }
    arrays.count = kept;
    if (area.start && !made && call->queue && !(begin->flags & CALL_BLOCKING))
        add(call, area, is_write);
}
