/* What the recorder may ask the driver, and what it makes of the answers. Scenarios about held
 * commands exit with them still held, so that no sample can fall on the moment of their release. */
#include "program.h"

enum { MANY_QUERIES = 60 };

static struct bench bench;
static void *blocker;

/* Prints how often the command that was not flushed had been asked about. */
void scenario_unflushed(void) {
    bench = bench_new(option("device"));
    void *flushed, *unflushed, *busy = queue_new(bench, 0);
    launch(bench.queue, "flushed", NULL, &flushed);
    CHECK(!cl.clFlush(bench.queue));
    launch(bench.queue, "unflushed", NULL, &unflushed);
    launch(busy, "slow", NULL, NULL); /* keeps the sampler going */
    CHECK(!cl.clFlush(busy));
    wait_for_queries(MANY_QUERIES);
    printf("%ld\n", driver_queries_of(unflushed));
    CHECK(!cl.clWaitForEvents(1, &unflushed));
}

static void start_slow_kernel(void) {
    bench = bench_new(NVIDIA_GPU);
    driver.waits_last = true;
    launch(bench.queue, "slow", NULL, &blocker);
}

void scenario_held_by_user_event(void) {
    start_slow_kernel();
    void *queue = queue_new(bench, option("out_of_order"));
    launch(queue, "held", cl.clCreateUserEvent(bench.context, NULL), NULL);
    wait_for_queries(MANY_QUERIES);
}

void scenario_held_by_other_queue(void) {
    start_slow_kernel();
    launch(queue_new(bench, option("out_of_order")), "held", blocker, NULL);
    wait_for_queries(MANY_QUERIES);
}

static void *read_after_blocker(void *queue) {
    cl.clEnqueueReadBuffer(queue, bench.buffer, 1, 0, 8, NULL, 1, &blocker, NULL);
    return NULL;
}

void scenario_blocking_read_held_by_other_queue(void) {
    start_slow_kernel();
    pthread_detach(start_thread(read_after_blocker, queue_new(bench, option("out_of_order"))));
    WAIT_UNTIL(driver.waiting_threads);
    wait_for_queries(MANY_QUERIES);
}

void scenario_device_times(void) {
    driver.makes_times_up = option("made_up");
    bench = bench_new(NVIDIA_GPU);
    for (int i = 0; i < 10; i++) launch(bench.queue, "slow", NULL, NULL);
    wait_for_queries(MANY_QUERIES);
    CHECK(!cl.clFinish(bench.queue));
}

/* The commands never end, so only letting go of their events can free the queue. */
void scenario_release_with_work_in_flight(void) {
    bench = bench_new(option("device"));
    for (int i = 0; i < 200; i++) launch(bench.queue, "slow", NULL, NULL);
    bench_release(bench);
    check_that_all_is_released();
}

static void *launch_slow(void *unused) {
    launch(bench.queue, "slow", NULL, NULL);
    return unused;
}

static void let_another_thread_overtake(void) {
    pthread_join(start_thread(launch_slow, NULL), NULL);
}

/* The driver has the quick kernel first, but the slow one's call returns first. */
void scenario_overtaken_launch(void) {
    bench = bench_new(NVIDIA_GPU);
    driver_callback = let_another_thread_overtake;
    launch(bench.queue, "quick", NULL, NULL);
}

static void launch_slow_meanwhile(int32_t status) {
    CHECK(status == CL_COMPLETE);
    driver.after_status_query = NULL;
    let_another_thread_overtake();
}

void scenario_launch_during_a_query(void) {
    bench = bench_new(NVIDIA_GPU);
    driver.after_status_query = launch_slow_meanwhile;
    launch(bench.queue, "quick", NULL, NULL);
    wait_for_queries(MANY_QUERIES);
}

static void end_if_unfinished(int32_t status) {
    if (status != CL_COMPLETE) driver_step();
}

static void wait_until_seen_to_end(void *event) {
    WAIT_UNTIL(driver_queries_of(event) >= 2);
    CHECK(!cl.clReleaseEvent(event));
}

/* Two at a time. The first is unmapped, and the second released as it is. */
static void map_many_others(void) {
    for (int round = 0; round < 600; round++) {
        void *buffers[2], *mapped[2];
        for (size_t i = 0; i < 2; i++) {
            buffers[i] = i ? cl.clCreateBuffer(bench.context, 0, 8, NULL, NULL) : bench.buffer;
            mapped[i] = cl.clEnqueueMapBuffer(bench.queue, buffers[i], 1, CL_MAP_WRITE, 0, 8, 0,
                                              NULL, NULL, NULL);
        }
        CHECK(!cl.clEnqueueUnmapMemObject(bench.queue, buffers[0], mapped[0], 0, NULL, NULL));
        CHECK(!cl.clReleaseMemObject(buffers[1]));
    }
}

/* Kernels and writes in turn, each of which ends once it has been sampled. */
void scenario_one_sample_each(void) {
    enum { PAGEABLE, MAPPED, UNMAPPED, RELEASED, AMID_OTHER_MAPS, AFTER_OTHER_MAPS };
    size_t memory = option("memory"), bytes = option("bytes");
    bench = bench_new(option("device"));
    if (memory == AFTER_OTHER_MAPS) map_many_others();
    void *event,
        *pinned = cl.clCreateBuffer(bench.context, CL_MEM_ALLOC_HOST_PTR, bytes, NULL, NULL);
    char *host =
        cl.clEnqueueMapBuffer(bench.queue, pinned, 1, CL_MAP_WRITE, 0, bytes, 0, NULL, NULL, NULL);
    if (memory == AMID_OTHER_MAPS) map_many_others();
    if (memory == PAGEABLE) host = (char *)&bench;
    if (memory == UNMAPPED) cl.clEnqueueUnmapMemObject(bench.queue, pinned, host, 0, NULL, NULL);
    if (memory == RELEASED) cl.clReleaseMemObject(pinned);
    driver.writes_are_slow = true;
    driver.after_status_query = end_if_unfinished;
    for (int i = 0; i < 100; i++) {
        launch(bench.queue, "slow", NULL, &event);
        CHECK(!cl.clFlush(bench.queue));
        wait_until_seen_to_end(event);
        CHECK(!cl.clEnqueueWriteBuffer(bench.queue, bench.buffer, 0, 0, bytes, host, 0, NULL,
                                       &event));
        CHECK(!cl.clFlush(bench.queue));
        wait_until_seen_to_end(event);
    }
}

/* While a thread is in a blocking call, only the program's own enqueues release events. */
void scenario_many_blocking_reads(void) {
    start_slow_kernel();
    pthread_detach(start_thread(read_after_blocker, queue_new(bench, 0)));
    WAIT_UNTIL(driver.waiting_threads);
    void *queue = queue_new(bench, 0);
    for (size_t i = 1, between = option("reads_between_launches"); i <= 3000; i++) {
        CHECK(!cl.clEnqueueReadBuffer(queue, bench.buffer, 1, 0, 8, NULL, 0, NULL, NULL));
        if (i % between == 0) launch(queue, "quick", NULL, NULL);
    }
    WAIT_UNTIL(driver.live_objects < 300); /* the first thread's read is still under way */
    printf("%ld\n", driver.waiting_threads);
}
