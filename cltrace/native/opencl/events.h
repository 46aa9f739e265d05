#pragma once

#include "base/table.h"
#include "base/vector_clock.h"
#include "file/names.h"
#include "opencl/api.h"
#include "opencl/call.h"

struct event {
    struct object object;
    void *queue;
    uint32_t references;
    struct line line;
    bool is_awaited;
    uint64_t array_size, array, time; /* of the host's memory that it keeps alive */
    struct clock clock;
};
void event_prefetch(const void *handle);                        /* unlocked */
struct event *event_add(const struct call *call, void *handle); /* NULL for want of room */
struct event *event_find(const void *handle);
void event_pin_array(struct event *event, const struct call *call);
void event_unpin_array(struct event *event);
uint64_t events_alive(void);
uint64_t events_pinned_bytes(void);
void events_each(void (*visit)(void *event));
void events_forget(void);

step after_retain_event, before_release_event;
