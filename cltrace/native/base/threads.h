/* Needs no lock. */
#pragma once

#include "base/common.h"

struct thread {
    uint32_t id;
    bool must_not_wait; /* it is in a driver's callback, or is checking a launch already */
    bool is_releasing;  /* for the program, which so shows that the driver can still be called */
};
extern _Thread_local struct thread this_thread;

uint32_t thread_id(void);
int thread_start(void (*run)(void *), void *argument); /* 0, or the error */
/* The main thread has called pthread_exit, and the program's others have ended too. */
bool threads_are_only_own(void);
void threads_in_child(void);

/* Until the block ends. The program may cancel a thread, and most calls on a file act on that. */
#define WITHOUT_CANCELLATION                                                                       \
    __attribute__((cleanup(cancellation_restore), unused)) int cancellation = cancellation_disable()
int cancellation_disable(void);
void cancellation_restore(const int *state);
