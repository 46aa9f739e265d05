/* Programs that look at their signals, and handle them. */
#include "program.h"

#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

static struct sigaction earlier;
static volatile sig_atomic_t handled;

static void tell(const char *line) { CHECK(write(STDOUT_FILENO, line, strlen(line)) > 0); }

static void count(int number) { handled += number != 0; }

static void print_actions(void) {
    sigset_t blocked;
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    for (int number = 1; number < SIGRTMAX; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action)) continue;
        const char *kind = action.sa_handler == SIG_DFL   ? "default"
                           : action.sa_handler == SIG_IGN ? "ignored"
                           : action.sa_handler == count   ? "own"
                                                          : "another's";
        printf("%d %s %x %d\n", number, kind, action.sa_flags, sigismember(&blocked, number));
    }
}

void scenario_actions(void) {
    launch(queue, new_kernel("kernel void work() {}"), 1);
    OK(clFinish(queue));
    print_actions();
    for (int number = SIGILL; number <= SIGSEGV; number++)
        if (number != SIGKILL) printf("%d\n", signal(number, count) == SIG_DFL);
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    launch(queue, new_kernel("kernel void work() {}"), 2);
    OK(clFinish(queue));
    print_actions();
}

static void clean_up_and_pass_on(int number, siginfo_t *info, void *state) {
    tell("cleaned up\n");
    if (earlier.sa_handler != SIG_DFL) {
        earlier.sa_sigaction(number, info, state);
    } else if (has_option("exits")) {
        _exit(7);
    } else {
        sigaction(number, &earlier, NULL);
        OK(raise(number));
    }
}

void scenario_chained(void) {
    int number = has_option("segv") ? SIGSEGV : SIGTERM;
    struct sigaction own = {.sa_sigaction = clean_up_and_pass_on, .sa_flags = SA_SIGINFO};
    OK(sigaction(number, &own, &earlier));
    OK(raise(number));
    tell("still alive\n");
}

static sigjmp_buf before_fault;

static void recover(int number) { siglongjmp(before_fault, number); }

/* The handler is for the first fault only. */
void scenario_own_mapping(void) {
    OK(sigaction(SIGBUS, &(struct sigaction){.sa_handler = recover, .sa_flags = SA_RESETHAND},
                 NULL));
    volatile char *empty = mmap(NULL, 1, PROT_READ, MAP_SHARED, memfd_create("empty", 0), 0);
    if (sigsetjmp(before_fault, true)) tell("recovered\n");
    OK(clFinish(queue));
    printf("%d\n", *empty);
}

static void fork_and_wait(int number) {
    pid_t child = fork();
    if (!child) _exit(0);
    waitpid(child, NULL, 0);
    count(number);
}

void scenario_fork_in_handler(void) {
    OK(sigaction(SIGALRM, &(struct sigaction){.sa_handler = fork_and_wait}, NULL));
    for (int forks = 0; forks < 60; forks++) {
        OK(setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 500}, NULL));
        while (handled == forks) OK(clFlush(queue));
    }
    tell("done\n");
}
