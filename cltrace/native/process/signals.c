/* Notes the fault that ends the process, and survives one in the recorder's own mappings. No other
 * signal is touched. The recorder's handler stands in for the default action; for SIGBUS and
 * SIGABRT it also goes before the program's. Whoever asks is told of the action that it stands for.
 */
#include "process/signals.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "file/mappings.h"
#include "process/endings.h"

/* Code that has saved a handler of the recorder's may call it, or put it back, at any time. So each
 * action has one of its own, which stands for it for good. */
#define EACH_ACTION(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11)
#define AS_HANDLER(n)                                                                              \
    static void handle_##n(int number, siginfo_t *info, void *context) {                           \
        handle(n, number, info, context);                                                          \
    }
#define AS_ADDRESS(n) handle_##n,

static void handle(size_t index, int number, siginfo_t *info, void *context);
EACH_ACTION(AS_HANDLER)
static void (*const handlers[])(int, siginfo_t *, void *) = {EACH_ACTION(AS_ADDRESS)};

static struct fault {
    int number;
    atomic_uint claimed;
    atomic_bool is_filled[LENGTH(handlers)];
    struct sigaction actions[LENGTH(handlers)];
} faults[] = {{.number = SIGSEGV},
              {.number = SIGBUS},
              {.number = SIGILL},
              {.number = SIGFPE},
              {.number = SIGABRT}};

static _Atomic pid_t watching; /* a vfork child shares this memory, but not its handlers */

static struct fault *fault_of(int number) {
    for (struct fault *fault = faults; fault < faults + LENGTH(faults); fault++)
        if (fault->number == number) return fault;
    return NULL;
}

/* NULL unless the action is the recorder's. */
static const struct sigaction *action_behind(int number, const struct sigaction *action) {
    const struct fault *fault = fault_of(number);
    for (size_t i = 0; fault && i < LENGTH(handlers); i++)
        if (action->sa_sigaction == handlers[i]) return &fault->actions[i];
    return NULL;
}

/* The kernel fills only the first word of a mask. */
static bool is_same(const struct sigaction *a, const struct sigaction *b) {
    return a->sa_handler == b->sa_handler && a->sa_flags == b->sa_flags &&
           memcmp(&a->sa_mask, &b->sa_mask, sizeof(uint64_t)) == 0;
}

/* Beyond the last for want of room. */
static size_t index_for(struct fault *fault, const struct sigaction *action) {
    for (size_t i = 0; i < LENGTH(handlers); i++)
        if (fault->is_filled[i] && is_same(&fault->actions[i], action)) return i;
    size_t index = fault->claimed < LENGTH(handlers) ? fault->claimed++ : LENGTH(handlers);
    if (index >= LENGTH(handlers)) return index;
    fault->actions[index] = *action;
    fault->is_filled[index] = true;
    return index;
}

static void watch(int number) {
    struct fault *fault = fault_of(number);
    struct sigaction found, replaced;
    if (!fault || watching != getpid() || sigaction(number, NULL, &found)) return;
    bool is_default = found.sa_handler == SIG_DFL;
    if (found.sa_handler == SIG_IGN || action_behind(number, &found)) return;
    if (!is_default && number != SIGBUS && number != SIGABRT) return;
    size_t index = index_for(fault, &found);
    if (index >= LENGTH(handlers)) return;
    struct sigaction own = found;
    own.sa_sigaction = handlers[index];
    own.sa_flags = is_default ? SA_SIGINFO | SA_ONSTACK | SA_RESTART
                              : (int)((found.sa_flags | SA_SIGINFO) & ~SA_RESETHAND);
    sigaction(number, &own, &replaced);
    /* The program has set its own in between. */
    if (!is_same(&replaced, &found)) sigaction(number, &replaced, NULL);
}

static void restore_default(int number) {
    sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
}

/* A real fault is left to recur, so that the kernel's log and a core dump show it. */
static void act_as_default(int number, bool recurs) {
    if (!recurs && getpid() == 1) return; /* that process ignores what is sent to it */
    endings_note_signal(number);
    restore_default(number);
    if (recurs) return;
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    pthread_sigmask(SIG_UNBLOCK, &only, NULL);
    (void)raise(number);
}

static void handle(size_t index, int number, siginfo_t *info, void *context) {
    int error = errno;
    const struct sigaction *action = &fault_of(number)->actions[index];
    struct sigaction present;
    /* Else another handler has called this one, and `info` may be anything. */
    bool is_direct = !sigaction(number, NULL, &present) && present.sa_sigaction == handlers[index];
    bool has_info = is_direct && present.sa_flags & SA_SIGINFO;
    bool recurs =
        has_info && info->si_code > 0 && !(number == SIGBUS && info->si_code == BUS_MCEERR_AO);
    bool is_abort =
        has_info && number == SIGABRT && info->si_code == SI_TKILL && info->si_pid == getpid();
    if (recurs && number == SIGBUS && mapping_detach(info->si_addr)) {
        errno = error;
    } else if (action->sa_handler == SIG_DFL) {
        act_as_default(number, recurs);
        errno = error;
    } else {
        if (is_direct && action->sa_flags & SA_RESETHAND) restore_default(number), watch(number);
        errno = error;
        action->sa_sigaction(number, info, context);
        /* A CPU driver's LLVM returns, and abort() then ends the process past every handler. */
        if (is_abort) endings_note_signal(number);
    }
}

void signals_watch_again(void) {
    for (size_t i = 0; i < LENGTH(faults); i++) watch(faults[i].number);
}

void signals_watch(void) {
    if (watching) return;
    watching = getpid();
    signals_watch_again();
}

void signals_unwatch(bool keeps_sigbus) {
    watching = 0;
    for (size_t i = 0; i < LENGTH(faults); i++) {
        struct sigaction found;
        const struct sigaction *behind = sigaction(faults[i].number, NULL, &found)
                                             ? NULL
                                             : action_behind(faults[i].number, &found);
        if (behind && !(keeps_sigbus && faults[i].number == SIGBUS))
            sigaction(faults[i].number, behind, NULL);
    }
}

void signals_in_child(void) {
    if (watching) watching = getpid();
}

int signals_set_action(int number, const struct sigaction *wanted, struct sigaction *before) {
    if (sigaction(number, wanted, before)) return -1;
    const struct sigaction *behind = before ? action_behind(number, before) : NULL;
    if (behind) *before = *behind;
    if (wanted) watch(number);
    return 0;
}

sighandler_t signals_set_handler(int number, sighandler_t wanted) {
    struct sigaction before = {.sa_handler = signal(number, wanted)};
    if (before.sa_handler == SIG_ERR) return SIG_ERR;
    const struct sigaction *behind = action_behind(number, &before);
    watch(number);
    return behind ? behind->sa_handler : before.sa_handler;
}
