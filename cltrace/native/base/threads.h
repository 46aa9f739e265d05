/* Needs no lock. */
#pragma once

#include <pthread.h>

#include "base/common.h"

struct thread {
    uint32_t id;
    bool must_not_wait; /* it is in a driver's callback, or is checking a launch already */
};
extern _Thread_local struct thread this_thread;

uint32_t thread_id(void);
/* Makes `woken` a condition on the monotonic clock. Gives 0, or the error. */
int thread_start(void *(*run)(void *), pthread_cond_t *woken);
