/* All may unlock. */
#pragma once

#include "opencl/call.h"
#include "opencl/contexts.h"

/* What pyopencl says of an error. */
struct raised {
    const char *message;
    const char *kernel; /* whose argument it was setting, or NULL */
};
/* A failure that the program was told of. cltrace/attach/failures.py has the same fields. */
struct told_failure {
    uint64_t call; /* 0 if there is none */
    uint32_t note;
    int32_t code;
    bool is_refused, is_dead, has_bytes;
};
struct told_failure failure_last_told(bool in_this_thread);
RARE void failure_of_call(struct call *call, int32_t code);
void failure_in_status(struct queue *queue, uint64_t call, int32_t code);
RARE void failure_of_routine(struct call *call, const char *routine, int32_t code,
                             const struct raised *raised);
bool failure_is_held(void); /* unlocked; of this thread, until pyopencl raises or cures it */
RARE bool failure_is_retried_by(struct call *call);
bool failure_was_raised(int32_t code, const struct raised *raised);
void failure_was_cured(void);
uint64_t failure_latest_token(void);     /* unlocked; of this thread, or 0 */
void failure_was_caught(uint64_t token); /* by an installed library */
void failures_settle_older_than(uint64_t time);
void failures_in_child(void);
