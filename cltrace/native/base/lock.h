/* One lock guards all state. A function expects it held unless it says "unlocked". One that says
 * "may unlock" lets go of it around the driver: no pointer survives that unless it is pinned. */
#pragma once

#include <pthread.h>

#include "base/recorder.h"

RARE void lock_when_free(void);
static inline void lock(void) {
    if (pthread_mutex_trylock(&recorder.lock)) lock_when_free();
}
static inline void unlock(void) { pthread_mutex_unlock(&recorder.lock); }
