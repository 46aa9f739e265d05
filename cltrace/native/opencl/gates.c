/* User events, and what they hold back. Each unset one has a bit, its gate; a command carries the
 * gates of all that it waits for. */
#include "opencl/gates.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/notices.h"
#include "file/totals.h"
#include "file/writer.h"
#include "opencl/calls.h"
#include "opencl/commands.h"
#include "opencl/contexts.h"
#include "opencl/events.h"
#include "opencl/routes.h"
#include "opencl/sampler.h"

enum { MAX_UNSET = 4096, GATES = 64 /* the last is shared by all further user events */ };

static struct table unset = TABLE(1024, MAX_UNSET, "user events");
static struct {
    size_t users[GATES];
    const struct user_event *keepers[GATES - 1];
    uint64_t settings; /* of user events, so far */
    bool has_failed;
} gates;

RARE static void open_gate(void *user_event) {
    uint64_t gate = ((struct user_event *)user_event)->gate;
    table_remove(&unset, user_event);
    free(user_event);
    if (--gates.users[__builtin_ctzll(gate)]) return;
    calls_open_gate(gate);
    for (struct queue *queue = queues_active(); queue; queue = queue->next_active) {
        if (!(queue->gates & gate)) continue;
        queue->gates &= ~gate;
        queue->barrier_gates &= ~gate;
        for (struct command *each = queue->oldest; each; each = each->later) each->gates &= ~gate;
        if (queue->oldest && !queue->oldest->gates && queue->head_is_held)
            queue->head_started = now_ns();
    }
    sampler_wake();
}

void gates_forget(void) { table_each(&unset, open_gate); }

/* Its handle may be that of one which was released without ever being set. */
void gates_note_new_event(const void *event) {
    void *stale = unset.count ? table_find(&unset, event) : NULL;
    if (stale) open_gate(stale);
}

static bool add(void *event, const struct call *call, size_t first_gate) {
    gates_note_new_event(event);
    if (unset.count == MAX_UNSET)
        SAY_ONCE("more than %d user events are unset; further ones are not followed", MAX_UNSET);
    struct user_event *added = unset.count < MAX_UNSET ? malloc(sizeof *added) : NULL;
    if (!added) return false;
    size_t gate = first_gate;
    while (gate < GATES - 1 && gates.users[gate]) gate++;
    if (gate < GATES - 1) gates.keepers[gate] = added;
    gates.users[gate]++;
    *added = (struct user_event){{event, NULL},
                                 call->seq,
                                 UINT64_C(1) << gate,
                                 line_of(&call->origin),
                                 call->body.begin.total};
    table_add(&unset, &added->object);
    return true;
}

uint64_t gates_of(const struct call *call) {
    if (!unset.count) return 0;
    const struct queue *queue = call->slot == SLOT_clWaitForEvents ? NULL : call->queue;
    bool is_blocking = call->body.begin.flags & CALL_BLOCKING;
    uint64_t found = !queue                                  ? 0
                     : is_blocking || call_follows_all(call) ? queue->gates
                                                             : queue->barrier_gates;
    for (uint32_t i = 0; i < call->wait_count; i++) {
        const struct user_event *user_event = table_find(&unset, call->waits[i]);
        const struct command *command = command_find(call->waits[i]);
        found |= (user_event ? user_event->gate : 0) | (command ? command->gates : 0);
    }
    return found;
}

/* One from before tracing began has no call on record, and so takes the shared gate. */
RARE static void learn_if_user_event(const struct call *call, void *event) {
    enum slot slot = SLOT_clGetEventInfo;
    if (ask_word(call->route, slot, event, CL_EVENT_COMMAND_TYPE).count != CL_COMMAND_USER) return;
    uint64_t settings = gates.settings;
    if (ask_word(call->route, slot, event, CL_EVENT_COMMAND_EXECUTION_STATUS).code > CL_COMPLETE &&
        settings == gates.settings && !table_find(&unset, event))
        add(event, &(struct call){0}, GATES - 1);
}

/* Before the driver, and whether or not the command has an event. */
void gates_find(struct call *call) {
    bool can_ask = call->wait_count && commands_can_track(call->queue) && !call->context->dead;
    for (uint32_t i = 0; can_ask && i < call->wait_count; i++)
        if (!event_find(call->waits[i])) learn_if_user_event(call, call->waits[i]);
    if (!call_is_command(call) && !(call->body.begin.flags & CALL_BLOCKING)) return;
    call->gates = gates_of(call);
    if (!call->gates || !call_is_command(call) || !commands_can_track(call->queue)) return;
    call->queue->gates |= call->gates;
    if (call_is_barrier(call)) call->queue->barrier_gates |= call->gates;
    queue_activate(call->queue);
}

/* Not of the last gate, which may be another event's. */
const struct user_event *user_event_of(uint64_t bits) {
    bits &= UINT64_MAX >> 1;
    return bits ? gates.keepers[__builtin_ctzll(bits)] : NULL;
}

bool user_events_are_unset(void) { return unset.count; }

bool commands_are_held_back(void) {
    for (const struct queue *queue = queues_active(); queue; queue = queue->next_active)
        if (queue->gates) return true;
    return false;
}

bool user_event_has_failed(void) { return gates.has_failed; }

void after_new_user_event(struct call *call) {
    call->made = call->result.size;
    event_add(call, call->result.pointer);
    call->is_untracked = !add(call->result.pointer, call, 0);
}

void before_set_status(struct call *call) {
    call->waits = &call->args[0].pointer;
    call->wait_count = 1;
    call_in_context(call, context_newest());
    gates.has_failed |= call->args[1].code < 0;
}

void after_set_status(struct call *call) {
    gates.settings++;
    struct user_event *user_event = table_find(&unset, call->args[0].pointer);
    if (!user_event) return;
    int32_t status = call->args[1].code;
    union body body = {.status = {KIND_STATUS, 0, 1, status, .calls = {user_event->call}}};
    if (user_event->call) {
        writer_append(now_ns(), user_event->call, &body);
        total_at(user_event->total)->completed += status == CL_COMPLETE;
    }
    open_gate(user_event);
}
