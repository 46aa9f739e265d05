/* Happens-before among commands, by vector clocks. Each command is put at the end of a strand, a
 * chain of commands that are ordered; its clock has the newest command before it on each strand.
 * Where something is unknown or has no room, more order is assumed, so a race can only be missed.
 */
#include "hazards/ordering.h"

#include <stdlib.h>

#include "base/lock.h"
#include "base/recorder.h"
#include "base/threads.h"
#include "base/vector_clock.h"
#include "file/format.h"
#include "hazards/accesses.h"
#include "opencl/api.h"
#include "opencl/call.h"
#include "opencl/contexts.h"
#include "opencl/events.h"

static struct {
    struct clock newest; /* on each strand */
    struct clock host;   /* what the program knows to have ended, and so precedes all that is new */
    uint64_t commands;
} order;

static const struct clock *clock_of(const void *handle) {
    const struct event *event = event_find(handle);
    return event ? &event->clock : &order.newest;
}

bool order_has_ended(struct stamp stamp) {
    return clock_covers(&order.host, stamp.strand, stamp.number);
}

bool order_precedes(struct stamp stamp, const struct clock *clock) {
    return clock_covers(clock, stamp.strand, stamp.number) || order_has_ended(stamp);
}

static uint8_t free_strand(const struct clock *clock, uint8_t wanted) {
    const uint64_t *newest = order.newest.at;
    if (wanted < order.newest.width && clock_covers(clock, wanted, newest[wanted])) return wanted;
    uint8_t oldest = 0;
    for (uint8_t strand = 0; strand < (uint8_t)STRANDS; strand++) {
        if (strand == order.newest.width) return strand;
        if (order_precedes((struct stamp){newest[strand], strand}, clock)) return strand;
        if (newest[strand] < newest[oldest]) oldest = strand;
    }
    return oldest;
}

static void order_command(struct call *call, struct clock *clock) {
    struct queue *queue = call->queue;
    clock_join(clock, call_follows_all(call) ? &queue->all : &queue->barrier);
    uint8_t strand = queue->strand = free_strand(clock, queue->strand);
    struct stamp stamp = {++order.commands, strand};
    call->stamp = stamp;
    if (!call->check) accesses_check(call, clock, stamp, NULL); /* else once it has run */
    clock_widen(clock, strand + 1U);
    clock_widen(&order.newest, strand + 1U);
    clock->at[strand] = order.newest.at[strand] = stamp.number;
    clock_join(&queue->all, clock);
    if (call_is_barrier(call)) clock_join(&queue->barrier, clock);
}

/* Before the driver: a blocking call takes its place in its queue long before it returns. */
void order_begin(struct call *call) {
    struct clock *clock = &call->extras->clock;
    bool is_command = call_is_command(call);
    clock->width = 0;
    for (uint32_t i = 0; i < call->wait_count; i++) clock_join(clock, clock_of(call->waits[i]));
    if (is_command && call->queue)
        order_command(call, clock);
    else if (is_command || call->slot == SLOT_clFinish)
        clock_join(clock, call->queue ? &call->queue->all : &order.newest);
    if (is_command && !call->queue) accesses_lose_sight();
}

void order_end(const struct call *call, int32_t code) {
    bool is_blocking = call->body.begin.flags & CALL_BLOCKING;
    if (code && (is_blocking || call->event))
        order_forget(); /* nobody knows what ran */
    else if (is_blocking)
        clock_join(&order.host, &call->extras->clock);
}

void order_forget(void) { clock_join(&order.host, &order.newest); }

/* It has waited for whatever used the memory. */
void after_blocking_free(struct call *call) {
    (void)call;
    order_forget();
}

void after_event_query(struct call *call) {
    const int32_t *status = call->args[3].error;
    bool asks_status = call->args[1].count == CL_EVENT_COMMAND_EXECUTION_STATUS;
    if (asks_status && status && *status <= CL_COMPLETE)
        clock_join(&order.host, clock_of(call->args[0].pointer));
}

/* Only a command that has ended has times. */
void after_profiling_query(struct call *call) {
    clock_join(&order.host, clock_of(call->args[0].pointer));
}

struct callback {
    void (*function)(void *event, int32_t status, void *data);
    void *data;
    struct clock clock;
};

/* On one of the driver's threads. */
static void call_back(void *event, int32_t status, void *data) {
    struct callback *own = data;
    if (recorder.enabled) {
        lock();
        clock_join(&order.host, &own->clock);
        unlock();
    }
    struct callback callback = {own->function, own->data, {0}};
    free(own);
    bool was_barred = this_thread.must_not_wait;
    this_thread.must_not_wait = true;
    callback.function(event, status, callback.data);
    this_thread.must_not_wait = was_barred;
}

void before_callback(struct call *call) {
    word *args = call->args;
    if (args[1].code != CL_COMPLETE || !args[2].pointer) return;
    const struct event *event = event_find(args[0].pointer);
    struct callback *own = event ? malloc(sizeof *own) : NULL;
    if (!own) {
        clock_join(&order.host, clock_of(args[0].pointer));
        return;
    }
    *own = (struct callback){args[2].pointer, args[3].pointer, {0}};
    clock_copy(&own->clock, &event->clock);
    args[2].pointer = call_back;
    args[3].pointer = call->to_free_on_failure = own;
}
