/* One lock guards all state. A function expects it held unless it says "unlocked". One that says
 * "may unlock" lets go of it around the driver: no pointer survives that unless it is pinned. */
#pragma once

#include "base/common.h"

void lock(void);
bool lock_within(uint64_t ns);
void unlock(void);
/* Unlocked, unless a signal's handler has interrupted the recorder on this thread. */
bool lock_is_own(void);
void lock_forget_masks(void); /* unlocked; a thread may have blocked SIGBUS */
void lock_in_child(void);

struct wakeup {
    atomic_uint count;
};
/* Both unlock meanwhile. The first may end early. */
void sleep_until_woken(struct wakeup *wakeup, uint64_t at_most_ns);
void sleep_unlocked(uint64_t ns);
void wake(struct wakeup *wakeup);
