#pragma once

#include "file/format.h"
#include "opencl/call.h"
#include "opencl/contexts.h"

/* Events of a wait list that the command's own queue does not order. */
struct blockers {
    void *events[3];
};

/* A call that is in the driver. */
struct open_call {
    uint64_t call, copy, sampled_ns;
    uint64_t gates, began, reported;
    struct blockers blockers;
    struct queue *transferring;    /* set for a blocking transfer, which has no event yet */
    const struct context *context; /* only to compare */
    struct account account;
    uint16_t stall_limit;
    uint8_t staging_percent;
    bool is_blocking, bars_releases;
};

void call_on_queue(struct call *call, struct queue *queue);
void call_in_context(struct call *call, struct context *context);
void call_use(struct call *call, struct use use, uint64_t offset, uint64_t size);
void call_find_origin(struct call *call); /* for one that is not recorded; may unlock */
void calls_open_gate(uint64_t gate);
void calls_report_held_back(uint64_t now);
void call_begin(struct call *call);
/* Gives the time that was sampled while it was open, and is yet to be counted. */
uint64_t call_end(struct call *call, enum outcome outcome, int32_t code, uint64_t time);
void call_unpin(struct call *call);
struct open_call *calls_transferring_on(const struct queue *queue);
bool calls_are_blocking(void);
bool calls_bar_releases(void); /* see spent.c */
bool call_carry(uint64_t call, uint64_t *copy, uint64_t older_than);
void calls_carry_recent(void);
void calls_in_child(void);
