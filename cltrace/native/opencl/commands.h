#pragma once

#include "base/table.h"
#include "file/names.h"
#include "opencl/api.h"
#include "opencl/call.h"
#include "opencl/calls.h"
#include "opencl/contexts.h"

/* A command whose event the recorder holds. It is retired once its final status is written, and
 * spent once no poll has it pinned either. */
struct command {
    struct object object; /* its event */
    struct queue *queue;
    struct command *earlier, *later;
    uint64_t call, copy, began, gates, sampled_ns;
    uint64_t returned; /* the ring's head when its call returned */
    struct blockers blockers;
    struct account account;
    uint16_t kernel, pins, stall_limit;
    struct line line;
    uint8_t staging_percent;
    bool is_retired : 1;
    bool is_borrowed : 1;   /* its event is kept alive by pyopencl's own reference, so far */
    bool hides_running : 1; /* a command buffer's event may be that of a marker at its end */
};

void commands_prefetch(const void *event); /* unlocked */
bool commands_can_track(const struct queue *queue);
struct command *command_find(const void *event);
bool commands_track(struct call *call, void *event, uint64_t sampled_ns, bool holds_event);
struct blockers blockers_of(const struct call *call);
bool blockers_hold_back(const struct blockers *blockers, uint64_t call);
void command_retire(struct command *command);
void command_unpin(struct command *command);
size_t queue_take_spent(struct queue *queue, void **taken, size_t room); /* gives their events */
struct queue *queue_with_spent(void);
size_t commands_spent(void);
bool commands_have_room(void);
void commands_take_over_event(struct call *call); /* of a clReleaseEvent */
struct queue *queues_active(void);                /* the first; each names the next */
size_t queues_unfinished(void);
void queue_activate(struct queue *queue);
size_t queues_pin_active(struct queue **queues, size_t room);
bool command_is_unfinished(const void *event);
/* Any running command of the context (or with NULL, of any) may hold up the others, so the longest
 * of their limits counts. `if_none` is a job's. */
uint64_t commands_stall_limit_ns(const struct context *context, uint16_t if_none);
void commands_carry(uint64_t older_than);
void commands_forget(void);
void commands_in_child(void);

step before_wait, before_flush, before_finish;
