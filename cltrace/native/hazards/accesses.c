/* What each command reads and writes, held against the earlier ones that nothing orders before it.
 * A buffer keeps only the accesses that a later command could still race with. */
#include "hazards/accesses.h"

#include <stdlib.h>

#include "base/vector_clock.h"
#include "file/format.h"
#include "file/names.h"
#include "hazards/hazards.h"
#include "hazards/ordering.h"
#include "opencl/api.h"
#include "opencl/buffers.h"
#include "opencl/call.h"
#include "opencl/kernels.h"
#include "opencl/transfers.h"

enum { MAX_ACCESSES = 16 };

struct access_entry {
    struct stamp stamp;
    uint64_t start, end;
    uint64_t changed_start, changed_end, changed; /* as seen under CLTRACE_DEBUG; else all are 0 */
    struct actor actor;
    uint32_t integers; /* a launch's small ones, added up */
    uint8_t writes;    /* the confidence that it does, or 0 */
    bool is_vague;     /* it may touch only a part of its range */
};

static bool has_lost_sight; /* of some command, which may have written or ordered anything */

static uint32_t written_unseen; /* buffers up to this number may have been, by a command buffer */

void accesses_lose_sight(void) { has_lost_sight = true; }

static enum confidence capped(enum confidence confidence) {
    return has_lost_sight || names_have_unseen_callers() ? POSSIBLE : confidence;
}

static bool is_kernel(const struct access_entry *access) {
    return access->actor.api == API_clEnqueueNDRangeKernel;
}

static bool contains(const struct access_entry *outer, const struct access_entry *inner) {
    return outer->start <= inner->start && inner->end <= outer->end;
}

/* A kernel may keep to another part of its argument than a transfer does. */
static bool may_miss(const struct access_entry *kernel, const struct access_entry *transfer) {
    return is_kernel(kernel) && !is_kernel(transfer) && !contains(transfer, kernel);
}

/* Any integer may be an offset, so two launches that were given different ones may split a buffer.
 */
static bool may_split(const struct access_entry *first, const struct access_entry *second) {
    return is_kernel(first) && is_kernel(second) && first->integers != second->integers;
}

static bool touches(const struct access_entry *access, uint64_t byte) {
    return access->start <= byte && byte < access->end;
}

/* What a kernel reads is not seen, so nearly all that it could read must have changed. */
static bool is_seen_to_clash(const struct access_entry *writer, const struct access_entry *other) {
    if (!writer->changed_end || other->is_vague) return false;
    uint64_t outside =
        other->start > writer->changed_start ? other->start - writer->changed_start : 0;
    outside += writer->changed_end > other->end ? writer->changed_end - other->end : 0;
    if (is_kernel(other)) return writer->changed > outside + (other->end - other->start) / 8 * 7;
    return touches(other, writer->changed_start) || touches(other, writer->changed_end - 1) ||
           writer->changed > outside + 8;
}

static bool is_seen_apart(const struct access_entry *writer, const struct access_entry *other) {
    uint64_t start = other->changed_end ? other->changed_start : other->start;
    uint64_t end = other->changed_end ? other->changed_end : other->end;
    return writer->changed_end && (writer->changed_end <= start || end <= writer->changed_start);
}

RARE static void note_race(const struct call *call, const struct buffer *buffer,
                           const struct access_entry *first, const struct access_entry *second) {
    bool may_be_apart = first->is_vague || second->is_vague || may_miss(first, second) ||
                        may_miss(second, first) || may_split(first, second);
    enum confidence confidence = first->writes > second->writes ? first->writes : second->writes;
    if (may_be_apart || is_seen_apart(first, second) || is_seen_apart(second, first))
        confidence = POSSIBLE;
    if (is_seen_to_clash(first, second) || is_seen_to_clash(second, first)) confidence = CONFIRMED;
    hazard_note(&(struct hazard){"missing_dependency",
                                 capped(confidence),
                                 call->body.begin.device,
                                 {&first->actor, &second->actor},
                                 .buffer = buffer});
}

static bool supersedes(const struct access_entry *later, const struct access_entry *earlier) {
    return contains(later, earlier) && later->writes >= earlier->writes &&
           later->is_vague <= earlier->is_vague;
}

static void add(struct buffer *buffer, const struct access_entry *access) {
    if (buffer->access_count == MAX_ACCESSES) {
        buffer->access_count--;
        for (size_t i = 0; i < buffer->access_count; i++)
            buffer->accesses[i] = buffer->accesses[i + 1];
    } else if (buffer->access_count == buffer->access_room) {
        size_t room = buffer->access_room ? 2U * buffer->access_room : 2;
        struct access_entry *grown = realloc(buffer->accesses, room * sizeof *grown);
        if (!grown) return;
        buffer->accesses = grown;
        buffer->access_room = (uint8_t)room;
    }
    buffer->accesses[buffer->access_count++] = *access;
}

static void check(const struct call *call, const struct clock *clock, struct buffer *buffer,
                  const struct access_entry *access) {
    buffer->writes += access->writes != 0;
    buffer->uses_slack |= access->writes && buffer->handed_out && access->end > buffer->handed_out;
    /* A user event orders a command after whatever the program will have waited for by then. */
    if (call->gates || call->origin.expected) return;
    uint8_t kept = 0;
    for (size_t i = 0; i < buffer->access_count; i++) {
        const struct access_entry *earlier = &buffer->accesses[i];
        /* A checked launch comes here late, perhaps after another thread's newer command. */
        bool is_own = earlier->stamp.number >= access->stamp.number;
        if (!is_own && order_precedes(earlier->stamp, clock)) {
            if (supersedes(access, earlier) || order_has_ended(earlier->stamp)) continue;
        } else if (!is_own && (earlier->writes || access->writes) && earlier->start < access->end &&
                   access->start < earlier->end) {
            note_race(call, buffer, earlier, access);
        }
        if (kept != i) buffer->accesses[kept] = *earlier;
        kept++;
    }
    buffer->access_count = kept;
    add(buffer, access);
}

/* Moves the range into the buffer that owns the memory, and gives that. */
static struct buffer *owner_of(struct buffer *buffer, struct access_entry *access) {
    for (; buffer->parent; buffer = buffer->parent) {
        access->start += buffer->offset;
        access->end += buffer->offset;
    }
    if (buffer->number <= written_unseen) buffer->writer = SEVERAL_WRITERS;
    return buffer;
}

uint64_t accesses_version(const struct buffer *buffer) {
    for (; !buffer->is_written_unseen && buffer->number > written_unseen; buffer = buffer->parent)
        if (!buffer->parent) return capped(CONFIRMED) == CONFIRMED ? buffer->writes + 1 : 0;
    return 0;
}

static bool is_writable(const struct kernel *kernel, size_t position,
                        const struct effect *effects) {
    const struct argument *argument = &kernel->arguments[position];
    return argument->buffer && argument->use.access & ACCESS_WRITE &&
           !(effects && effects[position].is_const);
}

static bool is_only_writable(const struct kernel *kernel, const struct buffer *buffer,
                             const struct effect *effects) {
    for (size_t i = 0; i < kernel->argument_count; i++)
        if (is_writable(kernel, i, effects) && kernel->arguments[i].buffer != buffer) return false;
    return true;
}

/* An output that stayed the same may have been written with what it held, and so is still one. */
static void apply_effect(struct access_entry *access, const struct effect *effect) {
    if (effect->end) {
        access->changed = effect->bytes;
        access->changed_start = access->start + effect->start;
        access->changed_end = access->start + effect->end;
        access->writes = LIKELY;
    } else if (access->writes == POSSIBLE) {
        access->writes = 0;
    }
}

/* Or so it looks, as with a slice of pyopencl's Array. */
static bool is_followed_by_offset(const struct kernel *kernel, size_t position) {
    const struct argument *argument = &kernel->arguments[position];
    uint64_t next = position + 1 < kernel->argument_count ? argument[1].scalar : 0;
    return next && next < argument->size;
}

static void check_launch(const struct call *call, const struct clock *clock,
                         struct access_entry *access, const struct effect *effects) {
    const struct kernel *kernel = kernel_find(call->args[1].pointer);
    if (!kernel) accesses_lose_sight();
    access->integers = kernel ? kernel->integers_sum : 0;
    const size_t *offsets = call->slot == SLOT_clEnqueueNDRangeKernel ? call->args[3].sizes : NULL;
    bool is_shifted = false;
    for (size_t axis = 0; offsets && axis < call->body.begin.dimensions; axis++)
        is_shifted |= offsets[axis] != 0;
    for (size_t i = 0; kernel && i < kernel->argument_count; i++) {
        const struct argument *argument = &kernel->arguments[i];
        struct buffer *buffer = argument->buffer;
        if (!buffer) continue;
        access->actor.position = argument->use.position;
        if (!buffer->pins) {
            if (buffer->is_released && !call->origin.expected)
                hazard_note(&(struct hazard){"released_buffer",
                                             capped(CONFIRMED),
                                             call->body.begin.device,
                                             {&access->actor},
                                             buffer,
                                             .set = &argument->set});
            continue;
        }
        access->start = 0;
        access->end = buffer->is_svm ? buffer->size : argument->size;
        access->is_vague = is_shifted || buffer->is_svm || is_followed_by_offset(kernel, i);
        struct buffer *owner = owner_of(buffer, access);
        access->writes = 0;
        access->changed_start = access->changed_end = access->changed = 0;
        if (is_writable(kernel, i, effects)) {
            uint32_t writer = (kernel->name + 1U) << 8 | argument->use.position;
            owner->writer = !owner->writer || owner->writer == writer ? writer : SEVERAL_WRITERS;
            bool is_output = argument->use.access == ACCESS_WRITE || owner->writer == writer;
            access->writes =
                is_output || is_only_writable(kernel, buffer, effects) ? LIKELY : POSSIBLE;
        }
        if (effects && effects[i].is_known && !buffer->is_svm) apply_effect(access, &effects[i]);
        access->actor.writes = access->writes;
        check(call, clock, owner, access);
    }
}

static void check_transfer(const struct call *call, const struct clock *clock,
                           struct access_entry *access) {
    const struct begin_body *begin = &call->body.begin;
    bool is_map = transfer_is_map(call);
    for (size_t i = 0; i < begin->use_count && i < INLINE_RANGES; i++) {
        struct use use = begin->uses[i];
        if (!(use.access & (ACCESS_READ | ACCESS_WRITE))) continue;
        void *handle = call->args[use.position].pointer;
        struct buffer *buffer = buffer_find(handle) ? buffer_find(handle) : svm_find(handle);
        if (!buffer) continue;
        access->start = begin->ranges[i].offset;
        access->end = access->start + begin->ranges[i].size;
        access->is_vague = use.access & ACCESS_PARTIAL;
        /* Programs ask to write to a map that they only read. */
        access->writes = use.access & ACCESS_WRITE ? is_map ? LIKELY : CONFIRMED : 0;
        access->actor.position = use.position;
        access->actor.writes = access->writes;
        struct buffer *owner = owner_of(buffer, access);
        owner->is_written_unseen |= is_map && access->writes;
        if (access->writes || is_map)
            owner->writer = SEVERAL_WRITERS;
        else if (!owner->writer && !call->gates && !call->origin.expected)
            hazard_note(&(struct hazard){"unwritten_buffer",
                                         capped(CONFIRMED),
                                         begin->device,
                                         {&access->actor},
                                         .buffer = owner});
        check(call, clock, owner, access);
    }
}

void accesses_check(const struct call *call, const struct clock *clock, struct stamp stamp,
                    const struct effect *effects) {
    struct access_entry access = {stamp, .actor = actor_of(call)};
    if (is_kernel(&access))
        check_launch(call, clock, &access, effects);
    else if (call->slot == SLOT_clEnqueueNativeKernel)
        accesses_lose_sight();
    else if (call->slot == SLOT_clEnqueueCommandBufferKHR)
        written_unseen = buffers_numbered();
    else
        check_transfer(call, clock, &access);
}
