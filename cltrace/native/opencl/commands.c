/* Unfinished commands, in their queues' order. */
#include "opencl/commands.h"

#include <stdlib.h>

#include "base/notices.h"
#include "base/recorder.h"
#include "base/table.h"
#include "file/format.h"
#include "file/writer.h"
#include "opencl/api.h"
#include "opencl/call.h"
#include "opencl/calls.h"
#include "opencl/contexts.h"
#include "opencl/events.h"
#include "opencl/gates.h"
#include "opencl/sampler.h"
#include "process/origin.h"
#include "process/stops.h"

enum {
    MAX_TRACKED = 16384,  /* the oldest stay, since a hang is at the head */
    ROOM_FOR_SPENT = 256, /* which go only after the next enqueue */
    CARRIED_OLDEST = 8,
    CARRIED_PER_QUEUE = 24,
    MAX_CARRIED = 96,
};

static struct table events = TABLE(4096, MAX_TRACKED + ROOM_FOR_SPENT, "events");
static struct {
    struct command *spare; /* never freed, so that a launch does not allocate */
    struct queue *active;
    size_t spent;
} commands;

void commands_prefetch(const void *event) { table_prefetch(&events, event); }

struct command *command_find(const void *event) { return table_find(&events, event); }

struct queue *queues_active(void) { return commands.active; }

static void recycle(struct command *command) {
    command->later = commands.spare;
    commands.spare = command;
}

static struct command *add(void *event, const struct call *call) {
    gates_note_new_event(event);
    struct command *command = commands.spare ? commands.spare : calloc(1, sizeof *command);
    if (!command) return NULL;
    commands.spare = command->later;
    if (commands.spare) prefetch(commands.spare, sizeof *commands.spare);
    *command = (struct command){.object.handle = event};
    command->call = call->seq;
    command->line = line_of(&call->origin);
    command->account = account_of(call);
    table_add(&events, &command->object);
    return command;
}

/* Being active is one pin. Idle queues are dropped only when the active ones are next listed. */
void queue_activate(struct queue *queue) {
    sampler_wake();
    if (queue->is_active) return;
    queue->is_active = true;
    queue->pins++;
    queue->next_active = commands.active;
    commands.active = queue;
}

static bool is_busy(const struct queue *queue) {
    return queue->oldest || calls_transferring_on(queue);
}

/* Busy ones first, or those that only have events left to release could take all the room. */
size_t queues_pin_active(struct queue **queues, size_t room) {
    size_t count = 0;
    struct queue **link = &commands.active;
    while (*link) {
        struct queue *queue = *link;
        if (!queue->spent && !is_busy(queue) && !(queue->gates && queue->references)) {
            *link = queue->next_active;
            queue->is_active = false;
            queue->gates = queue->barrier_gates = 0;
            queue_unpin(queue);
            continue;
        }
        if (count < room && is_busy(queue)) queue->pins++, queues[count++] = queue;
        link = &queue->next_active;
    }
    for (struct queue *queue = commands.active; queue && count < room; queue = queue->next_active)
        if (!is_busy(queue)) queue->pins++, queues[count++] = queue;
    return count;
}

size_t queues_unfinished(void) {
    size_t count = 0;
    for (const struct queue *queue = commands.active; queue; queue = queue->next_active)
        count += queue->oldest != NULL;
    return count;
}

/* Any call on a parent's handle can hang. An event held on a forgotten queue would outlive the
 * queue's release, which goes unseen. */
bool commands_can_track(const struct queue *queue) {
    return queue && queue->references && !(queue->flags & QUEUE_INHERITED) && recorder.enabled &&
           !recorder.exiting;
}

struct blockers blockers_of(const struct call *call) {
    struct blockers blockers = {{NULL}};
    bool is_in_order = !(call->queue->flags & QUEUE_OUT_OF_ORDER);
    for (uint32_t i = 0, found = 0; i < call->wait_count; i++) {
        const struct command *awaited = table_find(&events, call->waits[i]);
        if (!awaited || awaited->is_retired) continue;
        if (!is_in_order || awaited->queue != call->queue)
            blockers.events[found++ % LENGTH(blockers.events)] = call->waits[i];
    }
    return blockers;
}

bool blockers_hold_back(const struct blockers *blockers, uint64_t call) {
    for (size_t i = 0; i < LENGTH(blockers->events) && blockers->events[i]; i++) {
        const struct command *blocker = table_find(&events, blockers->events[i]);
        /* A later call has reused the handle. */
        if (blocker && !blocker->is_retired && blocker->call < call) return true;
    }
    return false;
}

bool commands_have_room(void) {
    return events.count - commands.spent < MAX_TRACKED && events.count < events.limit;
}

/* With true, it has taken over the reference that the caller holds. */
bool commands_track(struct call *call, void *event, uint64_t sampled_ns, bool holds_event) {
    struct queue *queue = call->queue;
    bool has_room = commands_have_room();
    if (!has_room)
        SAY_ONCE("more than %d commands are unfinished; further ones get no status and no time",
                 MAX_TRACKED);
    struct command *command =
        has_room && holds_event && commands_can_track(queue) ? add(event, call) : NULL;
    if (!command) {
        call->is_untracked = !queue || !(queue->flags & QUEUE_INHERITED);
        return false;
    }
    command->queue = queue;
    command->copy = call->seq;
    command->began = call->began;
    command->sampled_ns = sampled_ns;
    command->staging_percent = call->staging_percent;
    command->is_borrowed = call->borrows_event;
    command->hides_running = call->slot == SLOT_clEnqueueCommandBufferKHR;
    command->kernel = call->body.begin.kernel;
    command->stall_limit = call->body.begin.stall_limit;
    command->gates = gates_of(call); /* again: a gate may have opened since the call began */
    command->returned = writer_head();
    command->blockers = blockers_of(call);
    queue->gates |= command->gates;
    command->earlier = queue->newest;
    *(queue->newest ? &queue->newest->later : &queue->oldest) = command;
    queue->newest = command;
    queue_activate(queue);
    if (queue->spent) commands_prefetch(queue->spent->object.handle); /* the next to go */
    return true;
}

void command_retire(struct command *command) {
    struct queue *queue = command->queue;
    *(command->earlier ? &command->earlier->later : &queue->oldest) = command->later;
    *(command->later ? &command->later->earlier : &queue->newest) = command->earlier;
    command->gates = 0;
    command->is_retired = true;
}

void command_unpin(struct command *command) {
    if (--command->pins || !command->is_retired) return;
    command->later = command->queue->spent;
    command->queue->spent = command;
    commands.spent++;
    queue_activate(command->queue);
}

size_t queue_take_spent(struct queue *queue, void **taken, size_t room) {
    size_t count = 0;
    while (queue->spent && count < room) {
        struct command *command = queue->spent;
        if (!command->is_borrowed) taken[count++] = command->object.handle;
        queue->spent = command->later;
        table_remove(&events, &command->object);
        recycle(command);
        commands.spent--;
    }
    if (queue->spent)
        prefetch(queue->spent->later, sizeof *queue->spent); /* from the sampler's core */
    return count;
}

size_t commands_spent(void) { return commands.spent; }

struct queue *queue_with_spent(void) {
    struct queue *queue = commands.active;
    while (queue && !queue->spent) queue = queue->next_active;
    return queue;
}

/* pyopencl drops most events at once. To keep its reference spares the driver two calls. */
void commands_take_over_event(struct call *call) {
    struct command *command =
        call->route->is_pyopencl ? table_find(&events, call->args[0].pointer) : NULL;
    call->is_swallowed = command && command->is_borrowed;
    if (call->is_swallowed) command->is_borrowed = false;
}

/* The oldest commands, and the first launch of each other kernel: the future suspects. */
uint64_t commands_stall_limit_ns(const struct context *context, uint16_t if_none) {
    uint64_t longest = 0;
    for (const struct queue *queue = commands.active; queue; queue = queue->next_active) {
        if (!queue->oldest || (context && queue->context != context)) continue;
        uint64_t limit = stops_limit_ns(queue->oldest->stall_limit);
        if (limit > longest) longest = limit;
    }
    return longest ? longest : stops_limit_ns(if_none);
}

void commands_carry(uint64_t older_than) {
    size_t carried = 0;
    for (struct queue *queue = commands.active; queue; queue = queue->next_active) {
        uint16_t kernels[CARRIED_PER_QUEUE];
        size_t chosen = 0;
        for (struct command *each = queue->oldest; each; each = each->later) {
            if (chosen == CARRIED_PER_QUEUE || carried == MAX_CARRIED) break;
            if (writer_head() - each->copy >= writer_slots()) continue;
            bool is_news = true;
            for (size_t i = 0; chosen >= CARRIED_OLDEST && i < chosen; i++)
                is_news &= kernels[i] != each->kernel;
            if (!is_news) continue;
            kernels[chosen++] = each->kernel;
            carried++;
            if (!call_carry(each->call, &each->copy, older_than)) continue;
            union body body = {{0}};
            body.end = (struct end_body){KIND_END, .handle = (uintptr_t)each->object.handle};
            writer_append(0, each->call, &body);
        }
    }
}

static void forget(void *object) {
    struct command *command = object;
    if (command->is_retired) return;
    command_retire(command);
    command->pins++;
    command_unpin(command);
}

/* Their statuses stay unwritten. */
void commands_forget(void) {
    table_each(&events, forget);
    gates_forget();
    queues_pin_active(NULL, 0);
}

static void forget_pinned(void *command) { table_remove(&events, command); }

/* The events are the parent's, so the driver hears nothing of them. */
void commands_in_child(void) {
    commands_forget();
    for (struct queue *queue = commands.active; queue; queue = queue->next_active)
        while (queue->spent) queue_take_spent(queue, &(void *){NULL}, 1);
    table_each(&events, forget_pinned);
}

bool command_is_unfinished(const void *event) {
    const struct command *command = table_find(&events, event);
    return command && !command->is_retired;
}

void before_flush(struct call *call) {
    if (!call->queue) return;
    call->queue->flushed = writer_head() + 1;
    if (call->queue->oldest) sampler_wake();
}

void before_finish(struct call *call) { call->body.begin.flags |= CALL_BLOCKING; }

void before_wait(struct call *call) {
    void *queue = NULL;
    bool is_news = !call->wait_count;
    for (uint32_t i = 0; i < call->wait_count; i++) {
        struct command *command = table_find(&events, call->waits[i]);
        struct event *event = event_find(call->waits[i]);
        if (command) {
            queue = command->queue->object.handle;
            call->awaited = command->call;
            if (command->queue->flushed <= command->call)
                command->queue->flushed = command->call + 1;
        } else if (event && event->queue) {
            queue = event->queue;
            call->awaited = 0;
        }
        is_news |= !event || !event->is_awaited;
        if (event) event->is_awaited = true, event_unpin_array(event);
    }
    struct begin_body *begin = &call->body.begin;
    begin->flags |= CALL_BLOCKING;
    /* pyopencl waits with the GIL held only when a transfer's event is dropped, and does so even
     * if the program has already waited for it. */
    if (call->route->is_pyopencl && call->origin.holds_gil) begin->flags |= CALL_IMPLICIT;
    if (begin->flags & CALL_IMPLICIT && !is_news) begin->api = API_OTHER;
    call_on_queue(call, queue_find(queue));
    if (!call->context) call_in_context(call, context_newest());
}
