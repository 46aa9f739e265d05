/* Reads the statuses of unfinished commands, and has time charged to the one that is running.
 *
 * Any thread may poll any queue at any time, and none waits for another. A poll pins a batch of
 * commands, asks the driver without the lock, and retires those that are still there; so each
 * final status is written once. */
#include "opencl/polling.h"

#include "base/clock.h"
#include "base/lock.h"
#include "base/recorder.h"
#include "file/format.h"
#include "file/totals.h"
#include "file/writer.h"
#include "opencl/api.h"
#include "opencl/call.h"
#include "opencl/calls.h"
#include "opencl/charges.h"
#include "opencl/commands.h"
#include "opencl/contexts.h"
#include "opencl/devices.h"
#include "opencl/failures.h"
#include "opencl/gates.h"
#include "opencl/idle.h"
#include "opencl/pocl.h"
#include "opencl/routes.h"
#include "opencl/sampler.h"
#include "opencl/spent.h"
#include "opencl/stalls.h"
#include "process/stops.h"

enum { BATCH = 64, UNASKED = INT32_MAX };
#define LONG_NS (SECOND / 4)
#define REPORT_NS (190 * MILLISECOND)

struct batch {
    struct queue *queue;
    struct command *commands[BATCH];
    size_t count;
    int32_t statuses[BATCH];
    uint64_t times[BATCH][4]; /* queued, submitted, started, ended */
    int32_t error;            /* of a query */
    bool is_in_order, infers;
    struct pocl_load load;
};

static void (*long_command_listener)(const struct command *command);

void polling_report_long_commands(void (*listener)(const struct command *command)) {
    long_command_listener = listener;
}

/* Unlocked. */
static int32_t query(const struct batch *batch, enum slot slot, size_t at, uint32_t name,
                     size_t size, void *answer) {
    word args[] = {
        {batch->commands[at]->object.handle}, {.size = name}, {.size = size}, {answer}, {NULL}};
    return route_forward(batch->queue->route, slot, LENGTH(args), args).code;
}

static void pin(struct batch *batch, struct queue *queue, uint64_t before) {
    batch->queue = queue;
    batch->count = 0;
    batch->error = 0;
    batch->is_in_order = !(queue->flags & QUEUE_OUT_OF_ORDER);
    batch->infers =
        batch->is_in_order && queue->device->errors_are_sticky && !user_event_has_failed();
    for (struct command *each = queue->oldest; each && each->call < before; each = each->later) {
        each->pins++;
        /* Of two threads' calls at once, it is not known which the driver took first. */
        if (each->earlier && each->call < each->earlier->returned) batch->infers = false;
        batch->statuses[batch->count] = UNASKED;
        batch->commands[batch->count] = each;
        if (++batch->count == BATCH) break;
    }
}

/* On NVIDIA a query after a wait costs microseconds, during which the device is idle. */
static void take_as_complete(struct batch *batch, uint64_t proven) {
    for (size_t i = 0; batch->infers && i < batch->count; i++)
        if (batch->commands[i]->returned < proven || batch->commands[i]->call == proven)
            batch->statuses[i] = CL_COMPLETE;
}

static void unpin(struct batch *batch) {
    for (size_t i = 0; i < batch->count; i++) command_unpin(batch->commands[i]);
    bool can_wait = batch->queue->references && sampler_is_running() && recorder.enabled;
    if (!can_wait) spent_release_of(batch->queue);
}

/* Unlocked. */
static int32_t status_of(struct batch *batch, size_t at) {
    if (batch->statuses[at] != UNASKED || batch->error || recorder.exiting)
        return batch->statuses[at];
    int32_t status = UNASKED;
    batch->error = query(batch, SLOT_clGetEventInfo, at, CL_EVENT_COMMAND_EXECUTION_STATUS,
                         sizeof status, &status);
    return batch->statuses[at] = batch->error ? UNASKED : status;
}

/* Unlocked. */
static void read_statuses(struct batch *batch) {
    size_t complete = 0;
    /* The newest first, since the device has usually caught up; then by halves. */
    for (size_t end = batch->infers ? batch->count : 0, at = end - 1; complete < end;
         at = (complete + end) / 2) {
        if (status_of(batch, at) != CL_COMPLETE) end = at;
        while (end > at && complete <= at) batch->statuses[complete++] = CL_COMPLETE;
    }
    for (size_t at = complete; at < batch->count; at++)
        if (status_of(batch, at) > 0 && batch->is_in_order) {
            while (++at < batch->count) batch->statuses[at] = UNASKED;
            break;
        }
    for (size_t at = 0; batch->queue->is_timed && at < batch->count; at++)
        for (uint32_t i = 0; batch->statuses[at] == CL_COMPLETE && i < 4; i++)
            if (recorder.exiting || query(batch, SLOT_clGetEventProfilingInfo, at,
                                          CL_PROFILING_COMMAND_QUEUED + i, 8, &batch->times[at][i]))
                batch->times[at][i] = 0;
}

/* Nobody knows what the device did during a stop, so no command is timed across one. */
static void start_after_stop(struct queue *queue) {
    if (queue->head_started < stops_resumed_at()) queue->head_started = stops_resumed_at();
}

/* Writes the status of those in `commands[first..end)` that no other poll has retired. */
static void retire(struct batch *batch, size_t first, size_t end, uint8_t flags, int32_t status) {
    struct queue *queue = batch->queue;
    uint64_t now = now_ns();
    if (sampler_is_late(now)) {
        flags |= STATUS_LATE;
        now = stops_look(); /* this thread may be the first to run after a stop */
        start_after_stop(queue);
    }
    while (first < end) {
        union body body = {.status = {KIND_STATUS, flags, 0, status, 0, 0, {0}}};
        struct status_body *record = &body.status;
        struct command *retired[STATUS_CALLS];
        bool is_head = false;
        uint16_t count = 0;
        for (; first < end && count < STATUS_CALLS; first++) {
            struct command *command = batch->commands[first];
            if (command->is_retired) continue;
            if (!count) is_head = command == queue->oldest;
            if (batch->statuses[first] == CL_COMPLETE && command->sampled_ns >= LONG_NS)
                long_command_listener(command);
            if (queue->is_timed && batch->statuses[first] == CL_COMPLETE)
                charge_device_times(command, batch->times[first], now);
            command_retire(command);
            retired[count] = command;
            record->calls[count++] = command->call;
        }
        if (!count) return;
        record->count = count;
        /* Commands behind the head of an in-order queue began after it was last seen unfinished. */
        record->rest_started =
            queue->looked > queue->head_started ? queue->looked : queue->head_started;
        record->first_started = is_head ? queue->head_started : 0;
        if (batch->is_in_order) queue->head_started = record->rest_started;
        writer_append(now, record->calls[0], &body);
        if (is_head) stalls_keep_ending(record->calls[0]);
        for (size_t i = 0; i < count; i++) {
            struct total *total = total_at(retired[i]->account.total);
            bool is_known = !(flags & (STATUS_UNREADABLE | STATUS_UNTRACKED));
            total->completed += is_known && status == CL_COMPLETE;
            total->failed += is_known && status < 0;
            charge_ending(retired[i]);
        }
    }
}

static void give_up(struct queue *queue, uint8_t flags, int32_t code) {
    struct batch batch;
    while (queue->oldest) {
        pin(&batch, queue, UINT64_MAX);
        retire(&batch, 0, batch.count, flags, code);
        unpin(&batch);
    }
}

static bool is_held(const struct command *command, int32_t status) {
    return command->gates || (status == CL_QUEUED && !command->hides_running) ||
           blockers_hold_back(&command->blockers, command->call);
}

static void sample(struct batch *batch, struct poll *poll) {
    struct device *device = batch->queue->device;
    for (size_t i = 0; i < batch->count; i++) {
        struct command *command = batch->commands[i];
        int32_t status = batch->statuses[i];
        if (status <= 0 || status == UNASKED || is_held(command, status)) continue;
        poll->saw_work = true;
        idle_note_busy(batch->queue);
        /* A CPU's driver says when a kernel runs; before that it may be compiling it. */
        device->reports_running |= device->is_cpu && status == CL_RUNNING;
        bool may_run = !device->reports_running || status == CL_RUNNING || command->hides_running;
        if (!may_run && !i) charge_preparation(command, poll->elapsed_ns);
        if (command->is_retired || !may_run) continue;
        command->sampled_ns += charge_sample(batch->queue, poll->elapsed_ns, command->call,
                                             command->account, command->staging_percent);
        return;
    }
}

static void note_unfinished_head(struct batch *batch, size_t at, uint64_t asked, bool reports) {
    struct queue *queue = batch->queue;
    const struct command *head = batch->commands[at];
    int32_t status = batch->statuses[at];
    queue->head_is_held = is_held(head, status);
    if (queue->head_is_held) queue->head_started = asked;
    if (batch->is_in_order) queue->looked = asked;
    if (!reports || asked < head->began + REPORT_NS || asked < queue->reported + REPORT_NS) return;
    stops_look();
    start_after_stop(queue);
    if (asked < stops_resumed_at()) return;
    queue->reported = asked;
    uint8_t flags = head->gates ? STATUS_HELD_BACK : 0;
    union body body = {
        .status = {KIND_STATUS, flags, 1, status, queue->head_started, 0, {head->call}}};
    uint64_t since = head->began > queue->head_started ? head->began : queue->head_started;
    stalls_report(&body, since, asked, commands_stall_limit_ns(queue->context, 0));
}

/* Gives whether the whole batch had ended. */
static bool apply_statuses(struct batch *batch, struct poll *poll, uint64_t asked) {
    struct queue *queue = batch->queue;
    const struct command *head = queue->oldest;
    size_t unfinished = batch->count;
    for (size_t at = 0, end; at < batch->count; at = end) {
        int32_t status = batch->statuses[at];
        for (end = at + 1; end < batch->count && batch->statuses[end] == status;) end++;
        if (status > 0 && unfinished == batch->count) unfinished = at;
        if (status > 0) continue;
        if (status && !poll->failed_call && !batch->commands[at]->is_retired)
            poll->failed_call = batch->commands[at]->call, poll->failed_code = status;
        retire(batch, at, end, poll->flags, status);
    }
    poll->saw_work |= head != queue->oldest;
    if (unfinished == batch->count) return true;
    if (batch->commands[unfinished] == queue->oldest && batch->statuses[unfinished] != UNASKED)
        note_unfinished_head(batch, unfinished, asked, poll->elapsed_ns);
    if (poll->elapsed_ns) sample(batch, poll);
    return false;
}

/* Gives whether all that it looked at had ended. */
static bool poll_commands(struct queue *queue, struct poll *poll) {
    struct context *context = queue->context;
    /* Commands that come meanwhile are left for the next poll, so that this one ends. */
    uint64_t before = queue->device->queries_flush ? queue->flushed : writer_head() + 1;
    bool has_ended = true;
    struct batch batch;
    do {
        if (context->dead || recorder.exiting) return false;
        pin(&batch, queue, before);
        if (!batch.count) break;
        take_as_complete(&batch, poll->proven);
        uint64_t asked = now_ns();
        bool may_compile = queue->device->is_cpu && batch.commands[0]->sampled_ns;
        batch.load = (struct pocl_load){.before = queue->device->libraries_loaded};
        unlock();
        read_statuses(&batch);
        if (may_compile) pocl_find_newest_kernel(&batch.load);
        lock();
        charges_leave_out_compiling(batch.commands[0], &batch.load);
        has_ended = apply_statuses(&batch, poll, asked);
        if (batch.error && !context->dead) {
            context->dead = batch.error;
            if (!poll->failed_call && queue->oldest)
                poll->failed_call = queue->oldest->call, poll->failed_code = batch.error;
        }
        unpin(&batch);
    } while (has_ended && batch.count == BATCH);
    return has_ended;
}

static void sample_blocking_transfer(struct queue *queue, struct poll *poll) {
    struct open_call *open = calls_transferring_on(queue);
    if (!open || (queue->oldest && queue->oldest->call < open->call) ||
        blockers_hold_back(&open->blockers, open->call))
        return;
    poll->saw_work = true;
    idle_note_busy(queue);
    open->sampled_ns +=
        charge_sample(queue, poll->elapsed_ns, open->call, open->account, open->staging_percent);
    uint64_t now = now_ns();
    if (open->sampled_ns < REPORT_NS || now < open->reported + REPORT_NS) return;
    open->reported = now;
    uint64_t since = now - open->sampled_ns, own = stops_limit_ns(open->stall_limit);
    uint64_t others = commands_stall_limit_ns(queue->context, open->stall_limit);
    union body body = {.status = {KIND_STATUS, 0, 1, CL_RUNNING, since, 0, {open->call}}};
    stalls_report(&body, since, now, own > others ? own : others);
}

void poll_queue(struct queue *queue, struct poll *poll) {
    struct context *context = queue->context;
    start_after_stop(queue);
    /* A sample's first query is slow. Short commands that came meanwhile would be passed over. */
    if (poll_commands(queue, poll) && poll->elapsed_ns && queue->oldest) poll_commands(queue, poll);
    /* A status query on a dead context can hang. Its commands are the suspects. */
    if (context->dead && queue->oldest) {
        calls_carry_recent();
        give_up(queue, STATUS_UNREADABLE, context->dead);
    }
    if (poll->elapsed_ns) sample_blocking_transfer(queue, poll);
}

void poll_and_report(struct queue *queue, struct poll *poll) {
    poll->failed_call = 0;
    poll_queue(queue, poll);
    if (poll->failed_call) failure_in_status(queue, poll->failed_call, poll->failed_code);
}

static void poll_others(const struct context *context, const struct queue *polled) {
    struct queue *queues[MAX_POLLED_QUEUES];
    size_t count = queues_pin_active(queues, LENGTH(queues));
    for (size_t i = 0; i < count; i++) {
        if (queues[i] != polled && (!context || queues[i]->context == context))
            poll_and_report(queues[i], &(struct poll){0});
        queue_unpin(queues[i]);
    }
}

/* At once, since the process may end with its next step. What it waited for may have been on
 * other queues too. */
void poll_after_wait(const struct call *call) {
    struct queue *queue = call->queue;
    bool is_lone_write = queue && queue->oldest && queue->oldest->call == call->seq &&
                         !call->awaited && queue->device->errors_are_sticky;
    if (queue && !(is_lone_write && sampler_is_running())) /* which is no suspect, and can wait */
        poll_and_report(queue, &(struct poll){STATUS_WAITED, .proven = call->awaited});
    if (call->context) poll_others(call->context, call->queue);
}

void poll_all(void) { poll_others(NULL, NULL); }

void queue_let_go(struct queue *queue) {
    if (queue->oldest) poll_and_report(queue, &(struct poll){0});
    if (queue->oldest) recorder.has_let_go_of_work = true;
    give_up(queue, STATUS_UNTRACKED, 0);
    spent_release_of(queue);
}
