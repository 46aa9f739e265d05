/* Runs a program without the traced one noticing: no SIGCHLD, no fork handlers, and nothing for its
 * wait() to find. A go-between that sends no signal at its end starts the program, and reaps it.
 * Both block every signal, since one to the process group is meant for the traced program. */
#include "debug/child.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/threads.h"

enum { STACK_SIZE = 256 << 10 };

struct errand {
    char *const *argv;
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    unsigned seconds;
    enum child_end end;
};

/* It shares the memory of the thread that waits for it. */
static int go_between(void *given) {
    struct errand *errand = given;
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    pid_t child;
    if (posix_spawnp(&child, *errand->argv, &errand->files, &errand->attributes, errand->argv,
                     environ))
        return 0;
    sigset_t ended;
    sigemptyset(&ended);
    sigaddset(&ended, SIGCHLD);
    int status = 0;
    for (unsigned waited = 0; !waitpid(child, &status, WNOHANG); waited++) {
        if (waited == errand->seconds) {
            kill(child, SIGKILL);
            waitpid(child, &status, 0);
            errand->end = CHILD_TIMED_OUT;
            return 0;
        }
        sigtimedwait(&ended, NULL, &(struct timespec){.tv_sec = 1});
    }
    errand->end = status ? CHILD_FAILED : CHILD_SUCCEEDED;
    return 0;
}

enum child_end child_run(char *const argv[], int input, int output, unsigned seconds) {
    WITHOUT_CANCELLATION;
    char *stack = malloc(STACK_SIZE);
    if (!stack) return CHILD_NOT_STARTED;
    struct errand errand = {argv, .seconds = seconds, .end = CHILD_NOT_STARTED};
    sigset_t all, before;
    sigfillset(&all);
    posix_spawnattr_init(&errand.attributes);
    posix_spawnattr_setflags(&errand.attributes, POSIX_SPAWN_USEVFORK);
    posix_spawn_file_actions_init(&errand.files);
    posix_spawn_file_actions_adddup2(&errand.files, input, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&errand.files, output, STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&errand.files, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pid_t between = clone(go_between, stack + STACK_SIZE, CLONE_VM | CLONE_VFORK, &errand);
    if (between > 0) waitpid(between, NULL, __WCLONE);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    posix_spawn_file_actions_destroy(&errand.files);
    posix_spawnattr_destroy(&errand.attributes);
    free(stack);
    return errand.end;
}
