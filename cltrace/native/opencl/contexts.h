/* An object stays while the program has references to it, or the recorder pins. */
#pragma once

#include "base/table.h"
#include "base/vector_clock.h"
#include "opencl/api.h"
#include "opencl/devices.h"
#include "opencl/routes.h"

struct command;

struct context {
    struct object object;
    uint32_t number, references, pins, queues;
    int32_t dead; /* the code that showed it; its events are then never asked again */
    uint16_t holding;
    uint8_t device;
    bool is_inherited;
};

struct queue {
    struct object object;
    struct context *context;
    struct device *device;
    const struct route *route;
    uint32_t number, references, pins;
    uint8_t flags;
    bool is_timed, is_active, head_is_held, program_takes_spent;
    bool is_made_in_sight; /* else the program may have more references than these */
    bool is_on_device;     /* kernels enqueue there, and the host's calls are refused */
    uint16_t holding;
    uint8_t strand;
    /* The rest belongs to commands.c, polling.c and ordering.c. */
    struct queue *next_active;
    struct command *oldest, *newest, *spent;
    uint64_t gates;            /* unset user events that some command here waits for */
    uint64_t barrier_gates;    /* of those, the ones that hold back any new command */
    uint64_t flushed;          /* calls before this one have been flushed by the program */
    uint64_t head_started;     /* the oldest command was not running before this */
    uint64_t looked;           /* when it was last seen unfinished */
    uint64_t reported;         /* when that was last written down */
    uint32_t enqueues, due;    /* the second counts releases of spent events */
    uint64_t sampled_call;     /* what was running at the last sample */
    struct clock all, barrier; /* of every command so far, and of those that new ones wait for */
};

/* Both may unlock, and give a pinned object, or NULL. */
struct context *context_of(const struct route *route, void *handle);
struct queue *queue_of(const struct route *route, void *handle);
struct queue *queue_find(const void *handle);
struct context *context_newest(void);
uint8_t context_newest_device(void);
bool context_is_given_up(const struct context *context); /* and all its queues, by the program */
void context_unpin(struct context *context);
void queue_unpin(struct queue *queue);
void contexts_forget(void);
void contexts_in_child(void);

step before_new_context, after_new_context, after_retain_context, before_release_context;
step before_new_queue, before_new_queue_with_list, after_new_queue, after_retain_queue;
step before_release_queue;
