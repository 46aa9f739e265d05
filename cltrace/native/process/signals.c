/* Notes which signal ends the process, without changing whether or how it does. Only a signal whose
 * action is the default is watched; a handler that the program sets later simply replaces this. */
#include "process/signals.h"

#include <dlfcn.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "process/endings.h"

/* Not SIGPIPE or the user's two: libraries look at their actions to decide on their own. */
static const int fatal[] = {SIGHUP, SIGINT,  SIGQUIT, SIGILL,  SIGABRT, SIGBUS,
                            SIGFPE, SIGSEGV, SIGALRM, SIGTERM, SIGXCPU};

static void note_signal(int number, siginfo_t *info, void *context);

static bool is_watched(int number, struct sigaction *action) {
    return sigaction(number, NULL, action) == 0 && action->sa_sigaction == note_signal;
}

static void restore_default(int number) {
    sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
}

static void note_signal(int number, siginfo_t *info, void *context) {
    (void)context;
    struct sigaction action;
    bool is_direct = is_watched(number, &action);
    bool can_recur = number == SIGSEGV || number == SIGBUS || number == SIGILL || number == SIGFPE;
    /* The program's own handler has passed it on, as it would not have to the default. */
    if (!is_direct && !can_recur) return;
    endings_note_signal(number);
    restore_default(number);
    /* A fault is left to recur, so that the kernel's log and a core dump show the real one. */
    if (can_recur && (!is_direct || (action.sa_flags & SA_SIGINFO && info->si_code > 0))) return;
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    pthread_sigmask(SIG_UNBLOCK, &only, NULL);
    (void)raise(number);
}

static struct sigaction of_compiler;

static void note_abort(int number, siginfo_t *info, void *context) {
    (void)context;
    struct sigaction action;
    sigaction(number, &of_compiler, &action);
    bool is_direct = action.sa_sigaction == note_abort && action.sa_flags & SA_SIGINFO;
    if (is_direct && info->si_code == SI_TKILL && info->si_pid == getpid())
        endings_note_signal(number);
    (void)raise(number); /* it comes as this handler returns, and goes to the compiler's */
}

/* A CPU driver's LLVM takes SIGABRT and returns, and abort() then ends the process past every
 * handler. That is how a kernel's damage to the heap shows, so this one handler is preceded. */
void signals_watch_past_compiler(void) {
    static atomic_bool is_done;
    struct sigaction found, own = {.sa_sigaction = note_abort, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    Dl_info library;
    if (is_done || getpid() == 1 || sigaction(SIGABRT, NULL, &found)) return;
    if (found.sa_sigaction == note_signal || !dladdr(found.sa_sigaction, &library)) return;
    const char *name = base_name(library.dli_fname);
    if (!strstr(name, "pocl") && !strstr(name, "LLVM")) return;
    if (atomic_exchange(&is_done, true)) return;
    of_compiler = found;
    sigaction(SIGABRT, &own, &found);
    /* The program has set its own in between. */
    if (found.sa_sigaction != of_compiler.sa_sigaction) sigaction(SIGABRT, &found, NULL);
}

void signals_watch(void) {
    if (getpid() == 1) return; /* for it the default is to ignore them */
    struct sigaction action,
        own = {.sa_sigaction = note_signal, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    for (size_t i = 0; i < LENGTH(fatal); i++)
        if (sigaction(fatal[i], NULL, &action) == 0 && action.sa_handler == SIG_DFL)
            sigaction(fatal[i], &own, NULL);
}

void signals_unwatch(void) {
    struct sigaction action;
    for (size_t i = 0; i < LENGTH(fatal); i++)
        if (is_watched(fatal[i], &action)) restore_default(fatal[i]);
    if (sigaction(SIGABRT, NULL, &action) == 0 && action.sa_sigaction == note_abort)
        sigaction(SIGABRT, &of_compiler, NULL);
}
