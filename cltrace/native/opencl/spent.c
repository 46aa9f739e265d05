/* Releases the events whose status has been read.
 *
 * On some drivers a release waits for another thread's blocking transfer. That may in turn wait for
 * a user event which this thread is yet to set. So during such a call no thread of the program's
 * releases anything. What cannot be put off goes to a thread that nothing waits for. */
#include "opencl/spent.h"

#include "base/clock.h"
#include "base/lock.h"
#include "base/recorder.h"
#include "base/threads.h"
#include "opencl/calls.h"
#include "opencl/commands.h"
#include "opencl/polling.h"

#define PATIENCE_NS (100 * MILLISECOND)

enum {
    MOST_PUT_OFF = 256,
    EVENT_BYTES = 384, /* a guess at the driver's object, which only a prefetch rests on */
};

static struct {
    atomic_uint releasing; /* threads */
    bool has_thread;
} spent;

void spent_in_child(void) { spent.releasing = spent.has_thread = 0; }

bool spent_can_be_released(void) { return !calls_bar_releases(); }

void spent_wait_for_releases(void) {
    for (uint64_t deadline = now_ns() + PATIENCE_NS; spent.releasing && now_ns() < deadline;)
        sleep_unlocked(MILLISECOND / 20);
}

/* Unlocked. A program that releases something in an exit handler expects it to go. */
static void release(const struct route *route, void **events, size_t count) {
    for (size_t i = 0; i < count && (!recorder.exiting || this_thread.is_releasing); i++)
        route_forward(route, SLOT_clReleaseEvent, 1, &(word){events[i]});
    spent.releasing--;
}

static void release_some(struct queue *queue) {
    void *taken[64];
    size_t count = queue_take_spent(queue, taken, LENGTH(taken));
    const struct route *route = queue->route;
    spent.releasing++;
    unlock();
    release(route, taken, count);
    lock();
}

static void release_aside(void *unused) {
    (void)unused;
    lock();
    while (!recorder.exiting && queue_with_spent()) release_some(queue_with_spent());
    queues_pin_active(NULL, 0);
    spent.has_thread = false;
    unlock();
}

/* An event may keep its queue or a buffer alive, and a full table would lose statuses. */
RARE static void put_off(const struct queue *queue) {
    bool is_urgent = this_thread.is_releasing || !queue->references || !recorder.enabled ||
                     commands_spent() > MOST_PUT_OFF;
    if (queue->spent && is_urgent && !spent.has_thread && !recorder.exiting)
        spent.has_thread = !thread_start(release_aside, NULL);
}

void spent_release_of(struct queue *queue) {
    if (recorder.exiting && !this_thread.is_releasing) return;
    for (size_t round = 0; queue->spent && spent_can_be_released() && round < 256; round++)
        release_some(queue);
    put_off(queue);
}

/* Events are best released by the program's own thread, after an enqueue that leaves the device
 * busy. A release from another thread fights it for the driver's locks and the allocator's. One
 * goes for each that comes, so that the driver reuses warm memory, and now and then one more. */
void spent_take_due(const struct call *call, struct due *due) {
    struct queue *queue = call->queue;
    if (!queue || !call->event || !spent_can_be_released() || recorder.exiting) return;
    queue->due += 1 + (++queue->enqueues % 8 == 0);
    if (call->body.begin.flags & CALL_BLOCKING && queue->due < MAX_DUE - 1) return;
    due->route = queue->route;
    due->count = queue_take_spent(queue, due->events, queue->due);
    if (queue->spent) prefetch(queue->spent->object.handle, EVENT_BYTES);
    queue->due = 0;
    queue->program_takes_spent = true;
    if (due->count) spent.releasing++;
}

void spent_release_due(struct due *due) {
    if (due->count) release(due->route, due->events, due->count);
}

static void release_everywhere(bool is_by_sampler) {
    struct queue *queues[MAX_POLLED_QUEUES];
    size_t count = queues_pin_active(queues, LENGTH(queues));
    for (size_t i = 0; i < count; i++) {
        bool is_left = !is_by_sampler || !queues[i]->program_takes_spent;
        queues[i]->program_takes_spent = false;
        if (is_by_sampler && calls_are_blocking()) /* it must go on sampling */
            put_off(queues[i]);
        else if (is_left)
            spent_release_of(queues[i]);
        queue_unpin(queues[i]);
    }
}

void spent_release_all(void) {
    this_thread.is_releasing = true;
    release_everywhere(false);
    this_thread.is_releasing = false;
}

void spent_release_left_over(void) { release_everywhere(true); }
