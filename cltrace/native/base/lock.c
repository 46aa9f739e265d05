/* The recorder's lock. */
#include "base/lock.h"

#include <pthread.h>

#include "base/clock.h"
#include "base/recorder.h"

#define SPIN_NS (MILLISECOND / 50)

/* It is held for microseconds, and to sleep and be woken takes far longer. */
void lock_when_free(void) {
    for (uint64_t deadline = now_ns() + SPIN_NS; now_ns() < deadline;)
        if (!pthread_mutex_trylock(&recorder.lock)) return;
    pthread_mutex_lock(&recorder.lock);
}
