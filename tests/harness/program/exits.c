/* How a process ends while the sampler is at work. */
#include "program.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static struct bench bench;

static void *start_work(void *unused) {
    bench = bench_new(NVIDIA_GPU);
    launch(bench.queue, "slow", NULL, NULL);
    wait_for_queries(1);
    return unused;
}

/* The test lets the sampler run on for a while. */
static void tear_down(void) {
    driver.is_torn_down = true;
    pause_for_test();
}

/* Drivers register their teardown as they go, so later than the recorder's first call. */
static void *start_work_and_register(void *unused) {
    start_work(NULL);
    CHECK(!atexit(tear_down));
    launch(bench.queue, "slow", NULL, NULL);
    return unused;
}

void scenario_exit_of_main_thread(void) { start_work_and_register(NULL); }

void scenario_exit_of_idle_main_thread(void) {
    pthread_join(start_thread(start_work_and_register, NULL), NULL);
}

static void *work_and_exit(void *unused) {
    start_work_and_register(unused);
    exit(0);
}

void scenario_exit_of_other_thread(void) { pthread_join(start_thread(work_and_exit, NULL), NULL); }

static void deinit_layer(void) {
    CHECK(!((int32_t (*)(void))recorder_function("clDeinitLayer"))());
    tear_down();
}

void scenario_deinit(void) {
    start_work(NULL);
    deinit_layer();
}

void scenario_deinit_during_call(void) {
    start_work(NULL);
    void *kernel = cl.clCreateKernel(NULL, "slow", NULL), *event;
    driver_callback = deinit_layer;
    CHECK(!cl.clEnqueueNDRangeKernel(bench.queue, kernel, 1, NULL, (size_t[]){1}, NULL, 0, NULL,
                                     &event));
}

static void *finish(void *unused) {
    cl.clFinish(bench.queue);
    return unused;
}

/* One thread waits for the kernel in vain; the main thread goes on, and exits. */
void scenario_hung_query(void) {
    start_work(NULL);
    driver.queries_hang = driver.waits_last = true;
    WAIT_UNTIL(driver.hung_queries);
    launch(bench.queue, "later", NULL, NULL);
    pthread_detach(start_thread(finish, NULL));
    WAIT_UNTIL(driver.waiting_threads);
    pause_for_test();
}

void scenario_query_hangs_at_exit(void) {
    start_work(NULL);
    driver.queries_hang = true;
}

static void exit_at_once(int number) {
    (void)number;
    exit(3); // NOLINT(bugprone-signal-handler,cert-sig30-c,cert-msc54-cpp): as programs do
}

/* The recorder reads the sizes under its lock, so that is where the signal comes. */
void scenario_exit_in_signal_handler(void) {
    start_work(NULL);
    CHECK(signal(SIGSEGV, exit_at_once) != SIG_ERR);
    const size_t *sizes = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    void *kernel = cl.clCreateKernel(NULL, "any", NULL);
    cl.clEnqueueNDRangeKernel(bench.queue, kernel, 1, NULL, sizes, NULL, 0, NULL, NULL);
}

/* The signal is blocked only once the sampler has started, so that cannot inherit the mask. */
void scenario_sigwait(void) {
    start_work(NULL);
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &only, NULL);
    kill(getpid(), SIGTERM);
    wait_for_queries(10); /* a thread that could take it has run */
    int number = 0;
    CHECK(!sigwait(&only, &number) && number == SIGTERM);
}

static atomic_int handled;

static void handle(int number) { handled = number; }

void before_own_handlers(void) {
    CHECK(signal(SIGTERM, handle) != SIG_ERR && signal(SIGHUP, SIG_IGN) != SIG_ERR);
}

void scenario_own_handlers(void) {
    start_work(NULL);
    CHECK(signal(SIGINT, handle) != SIG_ERR);
    for (int round = 0; round < 2; round++) {
        launch(bench.queue, "any", NULL, NULL);
        CHECK(!raise(SIGHUP) && !raise(SIGTERM) && handled == SIGTERM);
        CHECK(!raise(SIGINT) && handled == SIGINT);
        ((void (*)(void))recorder_function("cltrace_disable"))();
    }
}

void scenario_fatal_signal(void) {
    start_work(NULL);
    (void)raise(SIGILL);
}
