/* The events that the program holds, whether or not their commands have ended. */
#include "opencl/events.h"

#include <stdlib.h>

#include "base/table.h"
#include "base/vector_clock.h"
#include "file/format.h"
#include "opencl/call.h"
#include "opencl/commands.h"
#include "opencl/transfers.h"
#include "process/origin.h"

enum { MAX_EVENTS = 32768 };

static struct table events = TABLE(4096, MAX_EVENTS, "events");
static struct {
    struct event *spare; /* never freed, so that a launch does not allocate */
    uint64_t unlisted;   /* alive, but beyond the table's room */
    uint64_t pinned;
} held;

struct event *event_find(const void *handle) { return table_find(&events, handle); }

void event_prefetch(const void *handle) { table_prefetch(&events, handle); }

uint64_t events_alive(void) { return events.count + held.unlisted; }

uint64_t events_pinned_bytes(void) { return held.pinned; }

void events_each(void (*visit)(void *event)) { table_each(&events, visit); }

void event_pin_array(struct event *event, const struct call *call) {
    event->array = transfer_host_array(call);
    event->array_size = call->body.begin.bytes;
    event->time = call->began;
    held.pinned += event->array_size;
}

void event_unpin_array(struct event *event) {
    held.pinned -= event->array_size;
    event->array_size = 0;
}

static void forget(void *object) {
    struct event *event = object;
    if (event->array_size) event_unpin_array(event);
    table_remove(&events, object);
    event->object.next = (struct object *)held.spare;
    held.spare = event;
}

void events_forget(void) {
    table_each(&events, forget);
    held.unlisted = 0;
}

struct event *event_add(const struct call *call, void *handle) {
    struct event *event = event_find(handle);
    if (event) forget(event); /* its release went unseen */
    event = held.spare ? held.spare : events.count < MAX_EVENTS ? calloc(1, sizeof *event) : NULL;
    held.unlisted += !event;
    if (!event) return NULL;
    held.spare = (struct event *)event->object.next;
    event->object.handle = handle;
    event->queue = call->queue ? call->queue->object.handle : NULL;
    event->references = 1;
    event->line = line_of(&call->origin);
    event->is_awaited = call->body.begin.flags & CALL_BLOCKING;
    clock_copy(&event->clock, &call->extras->clock);
    table_add(&events, &event->object);
    return event;
}

void after_retain_event(struct call *call) {
    struct event *event = event_find(call->args[0].pointer);
    if (event)
        event->references++;
    else if (held.unlisted)
        held.unlisted++;
}

void before_release_event(struct call *call) {
    struct event *event = event_find(call->args[0].pointer);
    if (event && !--event->references) forget(event);
    if (!event && held.unlisted) held.unlisted--;
    commands_take_over_event(call);
}
