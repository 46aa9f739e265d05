/* The thread that asks the driver. While work is in flight it samples about a thousand times a
 * second; otherwise it only keeps the heartbeat. */
#include "opencl/sampler.h"

#include <string.h>

#include "base/clock.h"
#include "base/lock.h"
#include "base/notices.h"
#include "base/recorder.h"
#include "base/threads.h"
#include "file/format.h"
#include "file/writer.h"
#include "opencl/calls.h"
#include "opencl/commands.h"
#include "opencl/contexts.h"
#include "opencl/failures.h"
#include "opencl/idle.h"
#include "opencl/polling.h"
#include "opencl/spent.h"
#include "process/stops.h"

#define IDLE_NS (125 * MILLISECOND)
/* Waking the thread costs the program a system call, so it does not doze off at once. */
#define LINGER_NS (20 * MILLISECOND)
#define LATE_NS (400 * MILLISECOND)
#define FILE_CHECK_NS (2 * SECOND)
#define HELD_FAILURE_NS (2 * SECOND)
#define DRIVER_PATIENCE_NS (100 * MILLISECOND)
#define LAST_POLL_PATIENCE_NS (500 * MILLISECOND)

static struct {
    struct wakeup wakeup;
    bool is_started, is_running, is_dozing, is_in_driver, is_overdue;
    void (*at_heartbeat)(uint64_t now);
    int paused;
    uint64_t samples, last_round, last_work, last_beat, last_file_check;
    uint64_t random;
} sampler;

/* A fixed period could keep in step with a program's loop. */
static uint64_t random_part_of_a_period(void) {
    sampler.random = sampler.random * UINT64_C(6364136223846793005) + 1;
    return (sampler.random >> 33) % SAMPLE_NS;
}

/* Gives the time that the next sample stands for. */
static uint64_t rest(void) {
    if (sampler.last_round - sampler.last_work < LINGER_NS) {
        sleep_unlocked(SAMPLE_NS / 2 + random_part_of_a_period());
        return now_ns() - sampler.last_round;
    }
    sampler.is_dozing = true;
    sleep_until_woken(&sampler.wakeup, IDLE_NS);
    if (!sampler.is_dozing) {
        sampler.last_work = now_ns();
        sleep_unlocked(random_part_of_a_period());
    }
    sampler.is_dozing = false;
    return SAMPLE_NS;
}

static void sample(uint64_t elapsed_ns) {
    struct queue *queues[MAX_POLLED_QUEUES];
    size_t count = queues_pin_active(queues, LENGTH(queues));
    struct poll poll = {.elapsed_ns = elapsed_ns};
    if (count || sampler.last_round < sampler.last_work + IDLE_NS) stops_expect_driver();
    stops_note_polling(sampler.last_round, commands_stall_limit_ns(NULL, 0));
    sampler.is_in_driver = true;
    for (size_t i = 0; i < count; i++) {
        poll_and_report(queues[i], &poll);
        queue_unpin(queues[i]);
    }
    idle_after_round(sampler.last_round);
    calls_report_held_back(now_ns());
    spent_release_left_over();
    if (sampler.last_round > HELD_FAILURE_NS)
        failures_settle_older_than(sampler.last_round - HELD_FAILURE_NS);
    sampler.is_in_driver = false;
    sampler.samples++;
    stops_note_polling(0, 0);
    if (poll.saw_work) sampler.last_work = sampler.last_round;
}

static void run(void *unused) {
    (void)unused;
    lock();
    for (bool is_alone = false; recorder.enabled && !is_alone;) {
        writer_map_ahead();
        uint64_t elapsed_ns = rest(), now = stops_look();
        if (stops_resumed_at() > sampler.last_round) elapsed_ns = SAMPLE_NS;
        sampler.is_overdue = now - sampler.last_round > LATE_NS;
        sampler.last_round = now;
        if (!sampler.paused && !recorder.exiting) sample(elapsed_ns);
        sampler.is_overdue = false;
        if (now - sampler.last_beat >= IDLE_NS / 2) {
            sampler.last_beat = now;
            sampler.at_heartbeat(now);
            stops_beat();
            unlock();
            is_alone = threads_are_only_own(); /* the process ends with its last thread */
            lock();
        }
        if (now - sampler.last_file_check >= FILE_CHECK_NS)
            sampler.last_file_check = now, writer_check_file();
    }
    sampler.is_started = sampler.is_running = false;
    stops_unwatch();
    unlock();
}

void sampler_start(void (*at_heartbeat)(uint64_t now)) {
    if (sampler.is_started) return;
    sampler.is_started = true;
    sampler.at_heartbeat = at_heartbeat;
    sampler.last_round = sampler.random = now_ns();
    int error = thread_start(run, NULL);
    sampler.is_running = !error;
    if (error) say("cannot start a thread (%s); statuses are read only at waits", strerror(error));
    if (!error) stops_watch();
    if (!error) header->sight = recorder.sight |= SIGHT_SAMPLER;
}

void sampler_wake(void) {
    if (!sampler.is_dozing) return;
    sampler.is_dozing = false;
    wake(&sampler.wakeup);
}

/* With no look for so long, nobody knows when a command really ended. */
bool sampler_is_late(uint64_t now) {
    return !sampler.is_running || sampler.is_overdue || now > sampler.last_round + LATE_NS;
}

bool sampler_is_running(void) { return sampler.is_running; }

/* It stays out for as long as the caller then keeps the lock. */
void sampler_wait_until_out_of_driver(void) {
    sampler.paused++;
    uint64_t deadline = now_ns() + DRIVER_PATIENCE_NS;
    while ((sampler.is_in_driver || recorder.holding_libc_locks) && now_ns() < deadline)
        sleep_unlocked(SAMPLE_NS / 20);
    spent_wait_for_releases();
    sampler.paused--;
}

/* Not on the exiting thread, where a query that hangs would keep the process from ending. */
void sampler_poll_for_the_last_time(void) {
    uint64_t deadline = now_ns() + LAST_POLL_PATIENCE_NS;
    for (size_t before = SIZE_MAX, left = queues_unfinished(); left && left < before;
         before = left, left = queues_unfinished()) {
        uint64_t wanted = sampler.samples + 1 + sampler.is_in_driver;
        if (!sampler.is_running) poll_all();
        while (sampler.is_running && !recorder.exiting && sampler.samples < wanted &&
               now_ns() < deadline) {
            sampler_wake();
            sleep_unlocked(SAMPLE_NS / 4);
        }
    }
}

void sampler_in_child(void) { memset(&sampler, 0, sizeof sampler); }
