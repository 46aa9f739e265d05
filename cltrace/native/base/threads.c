/* The present thread, and the recorder's own. Those take no signal, and nothing ever joins them. */
#include "base/threads.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { STACK_SIZE = 1 << 20 };

struct start {
    void (*run)(void *);
    void *argument;
};

_Thread_local struct thread this_thread;
static atomic_uint own_threads;

uint32_t thread_id(void) {
    struct thread *thread = &this_thread;
    if (!thread->id) thread->id = (uint32_t)syscall(SYS_gettid);
    return thread->id;
}

static void *run_and_count(void *given) {
    struct start start = *(struct start *)given;
    free(given);
    own_threads++;
    pthread_setname_np(pthread_self(), "cltrace");
    start.run(start.argument);
    own_threads--;
    return NULL;
}

int thread_start(void (*run)(void *), void *argument) {
    struct start *start = malloc(sizeof *start);
    if (!start) return ENOMEM;
    *start = (struct start){run, argument};
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    int error = pthread_create(&thread, &attributes, run_and_count, start);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    if (error) free(start);
    return error;
}

/* It opens no file: that could take the descriptor which the program is about to get. A main thread
 * that has ended stays listed, but has no working directory. */
bool threads_are_only_own(void) {
    enum { OTHER_LINKS = 2, MAIN_THREAD = 1 };
    struct stat tasks;
    if (readlink("/proc/self/cwd", &(char){0}, 1) >= 0 || errno != ENOENT) return false;
    return !stat("/proc/self/task", &tasks) &&
           tasks.st_nlink == OTHER_LINKS + MAIN_THREAD + own_threads;
}

void threads_in_child(void) { this_thread.id = own_threads = 0; }

int cancellation_disable(void) {
    int state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    return state;
}

void cancellation_restore(const int *state) { pthread_setcancelstate(*state, &(int){0}); }
