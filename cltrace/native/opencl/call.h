/* A call on its way through the recorder. */
#pragma once

#include "base/vector_clock.h"
#include "file/format.h"
#include "opencl/api.h"
#include "opencl/contexts.h"
#include "opencl/routes.h"
#include "process/origin.h"

struct check;
struct open_call;

/* Room for what only some calls have. It is not cleared beforehand. */
struct extras {
    struct use uses[MAX_LISTED];
    uint64_t sizes[MAX_LISTED];
    uint64_t queue_properties[32];
    uint32_t kernel_count;
    int32_t own_error;
    void *own_event;
    struct clock clock; /* what has ended once its command, or its wait, has */
};

/* The entries that a call's time goes to. */
struct account {
    uint16_t total, cost; /* the second may be 0 */
};

struct call {
    union body body; /* its BEGIN record's, filled in step by step */
    struct route *route;
    enum slot slot;
    word *args, result;
    struct extras *extras;
    struct origin origin;
    struct queue *queue; /* both are pinned */
    struct context *context;
    void **waits, **event;
    uint32_t wait_count, element_size;
    uint64_t gates;
    uint64_t seq, began;
    uint64_t awaited; /* a call on its queue that has ended if this one succeeds */
    struct open_call *open;
    struct check *check; /* of a launch, under CLTRACE_DEBUG */
    struct stamp stamp;
    void *to_free_on_failure;
    uint64_t made; /* the handle that its END record gives */
    uint16_t cost;
    uint8_t staging_percent;
    bool is_retry, is_untracked, holds_event, borrows_event;
    bool is_swallowed;   /* a release that the recorder will make later */
    bool changes_memory; /* its END record gives the device's figures */
};

static inline struct account account_of(const struct call *call) {
    return (struct account){call->body.begin.total, call->cost};
}

static inline bool call_is_command(const struct call *call) {
    return signatures[call->slot].name[2] == 'E'; /* clEnqueue... */
}

static inline bool call_is_barrier(const struct call *call) {
    enum api api = call->body.begin.api;
    return api >= API_clEnqueueBarrier && api <= API_clEnqueueWaitForEvents;
}

/* Whether a command waits for all those before it on its queue, and not only for the barriers. */
static inline bool call_follows_all(const struct call *call) {
    enum api api = call->body.begin.api;
    bool is_marker = api == API_clEnqueueMarker || api == API_clEnqueueMarkerWithWaitList;
    return !(call->queue->flags & QUEUE_OUT_OF_ORDER) ||
           ((is_marker || call_is_barrier(call)) && !call->wait_count);
}
