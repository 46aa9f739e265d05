/* The recorder's lock. It is no mutex of the C library's, since a signal's handler that forks or
 * exits must be able to tell whether its own thread holds it. Nothing here can be cancelled. */
#include "base/lock.h"

#include <pthread.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"

#define SPIN_NS (MILLISECOND / 50)
/* `unlock` does not wait for its stores, so once in a long while it misses a thread that waits. */
#define LONGEST_NAP_NS (2 * MILLISECOND)

enum { KNOWN_THREADS = 13, FUTEX_WAIT_PRIVATE = 128, FUTEX_WAKE_PRIVATE = 129 };

static struct {
    _Alignas(64) _Atomic uintptr_t owner;
    atomic_uint waiting;
    bool has_unblocked_sigbus;
    _Atomic uintptr_t takes_sigbus[KNOWN_THREADS];
} state;

static void wait_for_change(void *word, uint32_t seen, uint64_t at_most_ns) {
    struct timespec time = as_timespec(at_most_ns);
    syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, seen, &time, NULL, 0);
}

static void tell_of_change(void *word) {
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
}

void wake(struct wakeup *wakeup) {
    wakeup->count++;
    tell_of_change(&wakeup->count);
}

static bool try_lock(uintptr_t self) {
    return atomic_compare_exchange_strong(&state.owner, &(uintptr_t){0}, self);
}

/* It is held for microseconds, and to sleep and be woken takes far longer. */
RARE static bool lock_when_free(uintptr_t self, uint64_t patience_ns) {
    uint64_t began = now_ns();
    while (now_ns() - began < SPIN_NS)
        if (!state.owner && try_lock(self)) return true;
    state.waiting++;
    while (!try_lock(self) && now_ns() - began < patience_ns) {
        uintptr_t owner = state.owner;
        if (owner) wait_for_change(&state.owner, (uint32_t)owner, LONGEST_NAP_NS);
    }
    state.waiting--;
    return state.owner == self;
}

/* Gives whether it was blocked. */
RARE static bool mask_sigbus(int how) {
    sigset_t only, before;
    sigemptyset(&only);
    sigaddset(&only, SIGBUS);
    pthread_sigmask(how, &only, &before);
    return sigismember(&before, SIGBUS);
}

/* The recording is written under the lock, and a fault there must reach its handler: where SIGBUS
 * is blocked, the kernel ends the process. */
bool lock_within(uint64_t ns) {
    uintptr_t self = (uintptr_t)pthread_self();
    if (!try_lock(self) && !lock_when_free(self, ns)) return false;
    _Atomic uintptr_t *known = &state.takes_sigbus[(self >> 12) % KNOWN_THREADS];
    if (*known == self) return true;
    state.has_unblocked_sigbus = mask_sigbus(SIG_UNBLOCK);
    if (!state.has_unblocked_sigbus) *known = self;
    return true;
}

void lock(void) { lock_within(UINT64_MAX); }

void unlock(void) {
    bool blocks_sigbus = state.has_unblocked_sigbus;
    state.has_unblocked_sigbus = false;
    atomic_store_explicit(&state.owner, 0, memory_order_release);
    if (atomic_load_explicit(&state.waiting, memory_order_relaxed)) tell_of_change(&state.owner);
    if (blocks_sigbus) mask_sigbus(SIG_BLOCK);
}

bool lock_is_own(void) {
    uintptr_t owner = atomic_load_explicit(&state.owner, memory_order_relaxed);
    return owner && owner == (uintptr_t)pthread_self();
}

void lock_forget_masks(void) {
    for (size_t i = 0; i < KNOWN_THREADS; i++)
        atomic_store_explicit(&state.takes_sigbus[i], 0, memory_order_relaxed);
}

void lock_in_child(void) { state.waiting = 0; }

void sleep_until_woken(struct wakeup *wakeup, uint64_t at_most_ns) {
    unsigned seen = wakeup->count;
    unlock();
    wait_for_change(&wakeup->count, seen, at_most_ns);
    lock();
}

void sleep_unlocked(uint64_t ns) { sleep_until_woken(&(struct wakeup){0}, ns); }
