/* Runs a program for cltrace/attach/asking.py, in the background and unnoticed by the traced one.
 *
 * A process that has called exec always ends with SIGCHLD, and after a double fork it would come
 * back to a container's first process. So its parent is a go-between that ends with no signal, and
 * that wait() passes over. The go-between borrows a thread, which sleeps until it can reap it. */
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/common.h"
#include "base/threads.h"

#ifndef SYS_close_range
#define SYS_close_range 436
#endif

enum { STACK_SIZE = 256 << 10, STATUS_FILE = 3, OWN_FILES = 4 };

/* It is on the caller's stack, and so is gone once `started` has been posted. */
struct request {
    char *const *argv, *const *environment;
    const int *files;
    int error;
    sem_t started;
};

static void answer(struct request **pending, int error) {
    struct request *request = *pending;
    if (!request) return;
    *pending = NULL;
    request->error = error;
    sem_post(&request->started);
}

/* Or a socket that the program closes would stay open. */
static bool keep_only(const int files[OWN_FILES]) {
    int copies[OWN_FILES];
    for (int i = 0; i < OWN_FILES; i++) copies[i] = fcntl(files[i], F_DUPFD, OWN_FILES);
    for (int i = 0; i < OWN_FILES; i++)
        if (copies[i] < 0 || dup2(copies[i], i) < 0) return false;
    if (syscall(SYS_close_range, OWN_FILES, ~0U, 0)) /* before Linux 5.9 */
        for (int file = getdtablesize(); file-- > OWN_FILES;) close(file);
    return fcntl(STATUS_FILE, F_SETFD, FD_CLOEXEC) == 0;
}

static int spawn(const struct request *request, pid_t *child) {
    if (!keep_only(request->files)) return EMFILE;
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_USEVFORK);
    return posix_spawn(child, *request->argv, NULL, &attributes, request->argv,
                       request->environment);
}

static int go_between(void *given) {
    struct request **pending = (struct request **)given;
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    pid_t child = 0;
    int error = spawn(*pending, &child), status = 0;
    answer(pending, error);
    if (error) return 0;
    sigset_t awaited;
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGCHLD);
    sigaddset(&awaited, SIGTERM);
    while (!waitpid(child, &status, WNOHANG))
        if (sigwaitinfo(&awaited, NULL) == SIGTERM) kill(child, SIGKILL);
    return write(STATUS_FILE, &status, sizeof status) < 0;
}

static void lend_thread(void *given) {
    struct request *pending = given;
    char *stack = malloc(STACK_SIZE);
    pid_t between = stack ? clone(go_between, stack + STACK_SIZE, CLONE_VM, (void *)&pending) : -1;
    int error = between < 0 ? errno : ECHILD;
    if (between > 0) waitpid(between, NULL, __WCLONE); /* no signal comes to this thread */
    answer(&pending, error);
    free(stack);
}

/* `files` are its stdin, stdout and stderr, and one that gets its wait status. It is killed when
 * this process ends. Gives 0, or an errno. */
EXPORTED int cltrace_start_helper(char *const argv[], char *const environment[],
                                  const int files[OWN_FILES]) {
    WITHOUT_CANCELLATION;
    struct request request = {argv, environment, .files = files};
    sem_init(&request.started, 0, 0);
    int error = thread_start(lend_thread, &request);
    while (!error && sem_wait(&request.started)) continue;
    sem_destroy(&request.started);
    return error ? error : request.error;
}
