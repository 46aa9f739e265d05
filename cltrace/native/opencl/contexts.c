/* Contexts and queues. The recorder holds their handles, never references to them. Handles are
 * reused, so an object leaves its table before the driver hears of its last release. */
#include "opencl/contexts.h"

#include <stdlib.h>

#include "base/recorder.h"
#include "base/table.h"
#include "base/threads.h"
#include "file/format.h"
#include "file/holdings.h"
#include "file/writer.h"
#include "opencl/api.h"
#include "opencl/call.h"
#include "opencl/devices.h"
#include "opencl/polling.h"
#include "opencl/probes.h"
#include "opencl/routes.h"
#include "opencl/spent.h"
#include "process/origin.h"

static struct table contexts = TABLE(256, 16384, "contexts");
static struct table queues = TABLE(256, 16384, "queues");
static struct {
    uint32_t contexts, queues;
    struct context *newest;
} made;

/* A context stays known while its queues and buffers do: the program can ask them for it. */
void context_unpin(struct context *context) {
    if (!context || --context->pins || context->references) return;
    table_remove(&contexts, &context->object);
    holding_change(context->holding, -1);
    if (made.newest == context) made.newest = NULL;
    free(context);
}

bool context_is_given_up(const struct context *context) {
    return !context->references && !context->queues;
}

static void forget_context(void *object) {
    struct context *context = object;
    table_remove(&contexts, object);
    context->references = 0;
    context->pins++;
    context_unpin(context);
}

static struct context *pinned(struct context *context) {
    if (context) context->pins++;
    return context;
}

struct context *context_newest(void) { return pinned(made.newest); }

uint8_t context_newest_device(void) { return made.newest ? made.newest->device : 0; }

static struct context *learn_context(const struct route *route, void *handle,
                                     const struct origin *origin) {
    if (!table_has_room(&contexts)) return NULL;
    void **members = ask_all(route, SLOT_clGetContextInfo, handle, NULL, CL_CONTEXT_DEVICES);
    if (!members) return NULL;
    uint8_t device = device_of(route, members[0])->number;
    free((void *)members);
    struct context *context = table_find(&contexts, handle);
    if (context) return pinned(context);
    context = malloc(sizeof *context);
    if (!context) return NULL;
    *context = (struct context){{handle, NULL}, ++made.contexts, .references = 1, .device = device};
    context->holding = holding_number(device, HELD_CONTEXTS, line_of(origin));
    holding_change(context->holding, 1);
    table_add(&contexts, &context->object);
    made.newest = context;
    return pinned(context);
}

struct context *context_of(const struct route *route, void *handle) {
    struct context *context = table_find(&contexts, handle);
    return context ? pinned(context) : learn_context(route, handle, NULL);
}

void before_new_context(struct call *call) {
    if (call->args[1].count && call->args[2].handles)
        call->body.begin.device = device_of(call->route, call->args[2].handles[0])->number;
}

void after_new_context(struct call *call) {
    after_devices(call);
    struct context *stale = table_find(&contexts, call->result.pointer);
    if (stale) forget_context(stale);
    context_unpin(learn_context(call->route, call->result.pointer, &call->origin));
}

void after_retain_context(struct call *call) {
    struct context *context = table_find(&contexts, call->args[0].pointer);
    if (context) context->references++;
}

void before_release_context(struct call *call) {
    struct context *context = pinned(table_find(&contexts, call->args[0].pointer));
    if (context && context->references) context->references--;
    context_unpin(context);
}

void queue_unpin(struct queue *queue) {
    if (!queue || --queue->pins) return;
    context_unpin(queue->context);
    free(queue);
}

/* Being in the table is one pin, which passes to the caller. */
static void unlist_queue(struct queue *queue) {
    table_remove(&queues, &queue->object);
    queue->context->queues--;
    queue->references = 0;
    holding_change(queue->holding, -1);
}

static void forget_queue(void *queue) {
    unlist_queue(queue);
    queue_unpin(queue);
}

struct queue *queue_find(const void *handle) {
    struct queue *queue = table_find(&queues, handle);
    if (queue) queue->pins++;
    return queue;
}

static struct queue *learn_queue(const struct route *route, void *handle,
                                 const struct origin *origin) {
    struct queue *queue = queue_find(handle);
    if (queue || !table_has_room(&queues)) return queue;
    enum slot slot = SLOT_clGetCommandQueueInfo;
    size_t properties = ask_word(route, slot, handle, CL_QUEUE_PROPERTIES).size;
    struct device *device =
        device_of(route, ask_word(route, slot, handle, CL_QUEUE_DEVICE).pointer);
    struct context *context =
        context_of(route, ask_word(route, slot, handle, CL_QUEUE_CONTEXT).pointer);
    struct queue *learnt_meanwhile = queue_find(handle);
    queue = context && !learnt_meanwhile ? malloc(sizeof *queue) : NULL;
    if (!queue) {
        context_unpin(context);
        return learnt_meanwhile;
    }
    *queue = (struct queue){{handle, NULL}, context, device, route, ++made.queues, 1, .pins = 2};
    queue->flags = properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE ? QUEUE_OUT_OF_ORDER : 0;
    if (context->is_inherited) queue->flags |= QUEUE_INHERITED;
    queue->is_made_in_sight = origin;
    queue->is_on_device = properties & CL_QUEUE_ON_DEVICE;
    queue->is_timed = recorder.device_timing && properties & CL_QUEUE_PROFILING_ENABLE;
    queue->holding = holding_number(device->number, HELD_QUEUES, line_of(origin));
    holding_change(queue->holding, 1);
    table_add(&queues, &queue->object);
    context->queues++;
    return queue;
}

struct queue *queue_of(const struct route *route, void *handle) {
    return learn_queue(route, handle, NULL);
}

void before_new_queue(struct call *call) {
    if (recorder.device_timing) call->args[2].size |= CL_QUEUE_PROFILING_ENABLE;
}

void before_new_queue_with_list(struct call *call) {
    if (!recorder.device_timing) return;
    const size_t *given = call->args[2].sizes;
    uint64_t *list = call->extras->queue_properties;
    list[0] = CL_QUEUE_PROPERTIES;
    list[1] = CL_QUEUE_PROFILING_ENABLE;
    size_t used = 2;
    for (; given && *given; given += 2) {
        if (used + 3 > LENGTH(call->extras->queue_properties)) return;
        if (given[0] == CL_QUEUE_PROPERTIES)
            list[1] |= given[1];
        else
            list[used] = given[0], list[used + 1] = given[1], used += 2;
    }
    list[used] = 0;
    call->args[2].pointer = list;
}

void after_new_queue(struct call *call) {
    struct queue *stale = table_find(&queues, call->result.pointer);
    if (stale) forget_queue(stale);
    queue_unpin(learn_queue(call->route, call->result.pointer, &call->origin));
}

void after_retain_queue(struct call *call) {
    struct queue *queue = table_find(&queues, call->args[0].pointer);
    if (queue) queue->references++;
}

/* The driver counts its own references too, so this may be true of the program's last. */
static bool has_other_references(struct queue *queue) {
    if (queue->is_made_in_sight || queue->flags & QUEUE_INHERITED || queue->context->dead)
        return false;
    if (queue->oldest) poll_and_report(queue, &(struct poll){0});
    spent_release_of(queue);
    return ask_word(queue->route, SLOT_clGetCommandQueueInfo, queue->object.handle,
                    CL_QUEUE_REFERENCE_COUNT)
               .count > 1;
}

/* A held event would keep its queue alive, and so change when the driver cleans up. */
void before_release_queue(struct call *call) {
    struct queue *queue = queue_find(call->args[0].pointer);
    if (!queue) return;
    queue->flushed = writer_head() + 1; /* any release flushes */
    this_thread.is_releasing = true;
    if (queue->references > 1) {
        queue->references--;
    } else if (!has_other_references(queue) && queue->references) {
        unlist_queue(queue);
        queue->pins--;
        queue_let_go(queue);
    }
    this_thread.is_releasing = false;
    queue_unpin(queue);
}

void contexts_forget(void) {
    table_each(&queues, forget_queue);
    table_each(&contexts, forget_context);
}

static void inherit_context(void *context) { ((struct context *)context)->is_inherited = true; }

static void inherit_queue(void *queue) { ((struct queue *)queue)->flags |= QUEUE_INHERITED; }

void contexts_in_child(void) {
    table_each(&contexts, inherit_context);
    table_each(&queues, inherit_queue);
}
