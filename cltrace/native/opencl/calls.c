/* The two ends of a call. It is on record before the driver is entered, and until it and its
 * command have ended it is copied forward in the ring, so that no wrap can erase it. */
#include "opencl/calls.h"

#include <string.h>

#include "base/clock.h"
#include "base/lock.h"
#include "base/threads.h"
#include "file/format.h"
#include "file/holdings.h"
#include "file/totals.h"
#include "file/writer.h"
#include "opencl/api.h"
#include "opencl/call.h"
#include "opencl/charges.h"
#include "opencl/commands.h"
#include "opencl/contexts.h"
#include "opencl/gates.h"
#include "opencl/idle.h"
#include "opencl/staging.h"
#include "opencl/stalls.h"
#include "process/origin.h"
#include "process/python.h"
#include "process/scopes.h"
#include "process/stops.h"

#define HELD_BACK_REPORT_NS (200 * MILLISECOND)

enum { MAX_OPEN = 256 }; /* further calls are recorded, but not copied forward */

static struct {
    struct open_call open[MAX_OPEN];
    size_t open_used, barring;
    uint64_t carried_at;
} calls;

void calls_in_child(void) { memset(&calls, 0, sizeof calls); }

/* Both take over the caller's pin. */
void call_in_context(struct call *call, struct context *context) {
    if (!context) return;
    struct begin_body *begin = &call->body.begin;
    call->context = context;
    begin->context = context->number;
    begin->device = context->device;
    begin->queue_flags = context->is_inherited ? QUEUE_INHERITED : 0;
}

void call_on_queue(struct call *call, struct queue *queue) {
    if (!queue) return;
    struct begin_body *begin = &call->body.begin;
    queue->context->pins++;
    call_in_context(call, queue->context);
    if (queue->is_on_device) {
        queue_unpin(queue);
        return;
    }
    call->queue = queue;
    begin->queue = queue->number;
    begin->device = queue->device->number;
    begin->queue_flags = queue->flags;
}

void call_unpin(struct call *call) {
    queue_unpin(call->queue);
    context_unpin(call->context);
    call->queue = NULL;
    call->context = NULL;
}

void call_use(struct call *call, struct use use, uint64_t offset, uint64_t size) {
    struct begin_body *begin = &call->body.begin;
    if (begin->use_count == UINT16_MAX) return;
    size_t at = begin->use_count++;
    bool is_launch = begin->api == API_clEnqueueNDRangeKernel;
    if (!is_launch && at < INLINE_RANGES) begin->ranges[at] = (struct range){offset, size};
    if (at < INLINE_VALUES) {
        begin->uses[at] = use;
        if (is_launch) begin->values[at] = size;
    } else if (at < MAX_LISTED) {
        call->extras->uses[at] = use;
        call->extras->sizes[at] = size;
    }
}

bool call_carry(uint64_t call, uint64_t *copy, uint64_t older_than) {
    /* All of it is read first, since the copy may overwrite it. */
    struct record records[1 + 4 * (MAX_LISTED / LIST_VALUES + 1)];
    if (*copy >= older_than || !writer_read_back(*copy, records)) return false;
    size_t count = 1;
    while (count < LENGTH(records) && writer_read_back(*copy + count, &records[count])) {
        uint8_t kind = records[count].body.kind;
        if (kind != KIND_ARGS && kind != KIND_WAITS && kind != KIND_USES && kind != KIND_ITEM &&
            kind != KIND_OPTIONS)
            break;
        count++;
    }
    records[0].body.kind = KIND_CARRIED;
    *copy = writer_head() + 1;
    for (size_t i = 0; i < count; i++) writer_append(records[i].time, call, &records[i].body);
    return true;
}

RARE static void carry(uint64_t age) {
    if (writer_head() <= age) return;
    uint64_t older_than = writer_head() - age;
    for (struct open_call *open = calls.open; open < calls.open + calls.open_used; open++)
        if (open->call) call_carry(open->call, &open->copy, older_than);
    commands_carry(older_than);
}

/* Before a failure's history is kept: brings what is unfinished within its reach. */
void calls_carry_recent(void) { carry(NOTE_HISTORY_RECORDS / 3); }

static void keep_open(struct call *call) {
    struct open_call *open = calls.open;
    while (open < calls.open + calls.open_used && open->call) open++;
    if (open == calls.open + MAX_OPEN) return;
    if (open == calls.open + calls.open_used) calls.open_used++;
    const struct begin_body *begin = &call->body.begin;
    *open = (struct open_call){call->seq, call->seq, .account = account_of(call)};
    open->staging_percent = call->staging_percent;
    open->is_blocking = begin->flags & CALL_BLOCKING;
    open->gates = open->is_blocking ? call->gates : 0;
    open->context = call->context;
    open->stall_limit = begin->stall_limit;
    open->bars_releases = open->is_blocking && (call->gates || call_is_command(call));
    calls.barring += open->bars_releases;
    open->began = open->reported = call->began;
    call->open = open;
    if (call->event && call->queue && !call->gates && begin->flags & CALL_BLOCKING) {
        open->transferring = call->queue;
        open->blockers = blockers_of(call);
        queue_activate(call->queue);
    }
}

struct open_call *calls_transferring_on(const struct queue *queue) {
    for (struct open_call *open = calls.open; open < calls.open + calls.open_used; open++)
        if (open->transferring == queue) return open;
    return NULL;
}

bool calls_are_blocking(void) {
    for (struct open_call *open = calls.open; open < calls.open + calls.open_used; open++)
        if (open->is_blocking) return true;
    return false;
}

bool calls_bar_releases(void) { return calls.barring; }

void calls_open_gate(uint64_t gate) {
    for (struct open_call *open = calls.open; open < calls.open + calls.open_used; open++)
        open->gates &= ~gate;
}

/* No status can show this: the wait may be for the user event itself. */
void calls_report_held_back(uint64_t now) {
    for (struct open_call *open = calls.open; open < calls.open + calls.open_used; open++) {
        const struct user_event *gate = user_event_of(open->gates);
        if (!gate || now < open->reported + HELD_BACK_REPORT_NS) continue;
        open->reported = now;
        union body body = {
            .status = {KIND_STATUS,
                       STATUS_HELD_BACK,
                       1,
                       CL_QUEUED,
                       stops_resumed_at(),
                       0,
                       {open->call, gate->call, gate->line.site, gate->line.user_site}}};
        stalls_report(&body, open->began, now,
                      commands_stall_limit_ns(open->context, open->stall_limit));
    }
}

void call_find_origin(struct call *call) {
    unlock();
    python_origin(&call->origin);
    lock();
}

static void append_lists(const struct call *call) {
    const struct begin_body *begin = &call->body.begin;
    bool is_launch = begin->api == API_clEnqueueNDRangeKernel;
    size_t uses = begin->use_count;
    if (uses > INLINE_VALUES) {
        if (is_launch)
            writer_append_list(KIND_ARGS, call->seq, call->extras->sizes, INLINE_VALUES, uses);
        writer_append_list(KIND_USES, call->seq, call->extras->uses, INLINE_VALUES, uses);
    }
    if (call->wait_count)
        writer_append_list(KIND_WAITS, call->seq, (const void *)call->waits,
                           is_launch ? 0 : INLINE_VALUES, call->wait_count);
}

void call_begin(struct call *call) {
    if (writer_head() - calls.carried_at >= writer_slots() / 4) {
        calls.carried_at = writer_head();
        carry(writer_slots() / 4);
        scopes_forget_announced();
    }
    struct begin_body *begin = &call->body.begin;
    const struct origin *origin = &call->origin;
    begin->kind = KIND_BEGIN;
    begin->thread = thread_id();
    begin->site = origin->site;
    begin->user_site = origin->user_site;
    begin->job = origin->job;
    begin->job_size = origin->job_size;
    begin->stall_limit = origin->stall_limit;
    begin->scope = origin->scope;
    begin->expected = origin->expected;
    begin->wait_count = call->wait_count < UINT8_MAX ? (uint8_t)call->wait_count : UINT8_MAX;
    if (begin->api != API_clEnqueueNDRangeKernel)
        for (size_t i = 0; i < call->wait_count && i < INLINE_VALUES; i++)
            begin->values[i] = (uintptr_t)call->waits[i];
    if (begin->bytes > INT64_MAX) begin->bytes = 0;
    if (call->gates) begin->flags |= CALL_GATED;
    begin->total = total_number(begin);
    if (!call->began) call->began = now_ns();
    call->seq = writer_append(call->began, writer_head() + 1, &call->body);
    append_lists(call);
    if (origin->scope) scopes_note_call(origin->scope, call->seq, begin->flags & CALL_BY_RECORDER);
    idle_note_call(call);
    charge_call(call, !total_at(begin->total)->calls++);
    call->staging_percent = staging_percent(call);
    keep_open(call);
}

uint64_t call_end(struct call *call, enum outcome outcome, int32_t code, uint64_t time) {
    const struct begin_body *begin = &call->body.begin;
    union body body = {{0}};
    body.end = (struct end_body){KIND_END, (uint8_t)outcome, .code = code, .handle = call->made};
    if (call->changes_memory && outcome == OUTCOME_RETURNED) {
        struct memory_figures figures = memory_of(begin->device);
        body.end.has_memory = true;
        body.end.live = figures.live;
        body.end.pool_held = figures.pool_held;
    }
    writer_append(time, call->seq, &body);
    if (call->open && call->open->reported != call->open->began) stalls_keep_ending(call->seq);
    struct total *total = total_at(begin->total);
    total->host_ns += time - call->began;
    if (outcome == OUTCOME_RETURNED) {
        total->bytes += begin->bytes;
        total->completed += !call->made && !call->is_untracked;
    }
    charge_return(call, outcome == OUTCOME_RETURNED, time - call->began);
    total->failed += outcome == OUTCOME_FAILED && !(begin->flags & CALL_BY_RECORDER);
    uint64_t sampled_ns = call->open ? call->open->sampled_ns : 0;
    if (call->open) {
        calls.barring -= call->open->bars_releases;
        *call->open = (struct open_call){0};
    }
    call->open = NULL;
    return sampled_ns;
}
