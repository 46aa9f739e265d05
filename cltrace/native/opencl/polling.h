/* All may unlock. */
#pragma once

#include "opencl/call.h"
#include "opencl/contexts.h"

struct command;

enum { MAX_POLLED_QUEUES = 256 };
struct poll {
    uint8_t flags;       /* for the statuses that it writes */
    uint64_t elapsed_ns; /* for a sample, the time that it stands for; else 0 */
    uint64_t proven;     /* a call that has just been waited for, with success */
    bool saw_work;
    uint64_t failed_call; /* the first one */
    int32_t failed_code;
};
void poll_queue(struct queue *queue, struct poll *poll);
void poll_and_report(struct queue *queue, struct poll *poll);
RARE void poll_after_wait(const struct call *call);
void poll_all(void);
void queue_let_go(struct queue *queue);
/* `listener` hears of each command that completes after a long time. It must not unlock. */
void polling_report_long_commands(void (*listener)(const struct command *command));
