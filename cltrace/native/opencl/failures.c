/* What is written when a call or a command fails. Only a first failure gets a note.
 *
 * After a memory error pyopencl collects garbage and tries again, and what that cures is no
 * failure. So a call of pyopencl's that fails is held open until pyopencl raises its error, or a
 * retry carries the same call on; the sampler settles any that is forgotten. */
#include "opencl/failures.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/lock.h"
#include "base/recorder.h"
#include "base/text.h"
#include "base/threads.h"
#include "file/format.h"
#include "file/holdings.h"
#include "file/names.h"
#include "file/notes.h"
#include "file/totals.h"
#include "file/writer.h"
#include "opencl/api.h"
#include "opencl/call.h"
#include "opencl/calls.h"
#include "opencl/commands.h"
#include "opencl/contexts.h"
#include "opencl/devices.h"
#include "opencl/polling.h"
#include "opencl/probes.h"
#include "opencl/routes.h"
#include "process/origin.h"
#include "process/python.h"

#define QUIET_NS (60 * SECOND)

enum { NOTED_KINDS = 1024, MAX_MESSAGE = 300, MAX_COMPILER_ERROR = 500 };

struct failure {
    struct failure *next;
    struct call call; /* its arguments have gone, once it is held */
    uint32_t thread;
    int32_t code;
    uint64_t time;
    struct stack stack;
    char details[6 * MAX_COMPILER_ERROR + 64]; /* JSON fields */
};

static struct {
    struct failure *held; /* one for each thread at most */
    struct told_failure last_told;
    struct {
        uint64_t key, last;
        uint32_t note;
    } noted[NOTED_KINDS];
} failures;

static _Thread_local bool has_held_failure;
static _Thread_local struct told_failure last_told;

/* The failed call, and above it the note if that was its first failure. */
static _Thread_local uint64_t latest_token;
enum { TOKEN_CALL_BITS = 44 };

bool failure_is_held(void) { return has_held_failure; }

uint64_t failure_latest_token(void) { return latest_token; }

struct told_failure failure_last_told(bool in_this_thread) {
    return in_this_thread ? last_told : failures.last_told;
}

void failure_was_caught(uint64_t token) {
    uint64_t call = token & ((UINT64_C(1) << TOKEN_CALL_BITS) - 1);
    writer_append(now_ns(), call, &(union body){.list = {.kind = KIND_CAUGHT}});
    note_add_to_history((uint32_t)(token >> TOKEN_CALL_BITS));
}

void failures_in_child(void) {
    memset(&failures, 0, sizeof failures);
    last_told = failures.last_told;
    has_held_failure = false;
}

static bool is_memory_code(int32_t code) {
    return code >= CL_OUT_OF_HOST_MEMORY && code <= CL_MEM_OBJECT_ALLOCATION_FAILURE;
}

static bool is_misuse(int32_t code) {
    return code <= CL_INVALID_VALUE && code != NVIDIA_ILLEGAL_ACCESS;
}

/* A call that blocks passes on the device's failures, but a transfer is also a buffer's first use,
 * which is when some drivers find that it does not fit. */
static bool is_refusal(const struct begin_body *begin, int32_t code) {
    if (code == NVIDIA_ILLEGAL_ACCESS) return false;
    if (is_misuse(code) || !(begin->flags & CALL_BLOCKING)) return true;
    return code == CL_MEM_OBJECT_ALLOCATION_FAILURE && begin->bytes;
}

static uint32_t write_note(const struct failure *failure, const struct raised *raised,
                           bool is_refused) {
    const struct origin *origin = &failure->call.origin;
    struct text json = TEXT(8192);
    text_add(&json, "{\"stack_sites\":[");
    for (size_t depth = failure->stack.depth; depth--;)
        text_add(&json, "%u%s", failure->stack.sites[depth], depth ? "," : "");
    text_add(&json, "]%s", failure->details);
    if (raised) text_field(&json, "message", raised->message, MAX_MESSAGE);
    if (raised && raised->kernel) text_field(&json, "kernel", raised->kernel, MAX_NAME);
    if (memcmp(origin->span_id, (uint8_t[8]){0}, sizeof origin->span_id) != 0) {
        text_add(&json, ",\"trace\":[\"");
        text_hex(&json, origin->trace_id, sizeof origin->trace_id);
        text_add(&json, "\",\"");
        text_hex(&json, origin->span_id, sizeof origin->span_id);
        text_add(&json, "\"]");
    }
    holdings_describe(failure->call.body.begin.device, &json);
    text_add(&json, "}");
    if (!is_refused) return note_write(&json, WORTH_DEVICE);
    return note_write(&json, is_misuse(failure->code) ? WORTH_MISUSE : WORTH_SHORTAGE);
}

/* Whether the context survived is the best evidence there is. Gives whether a command has failed.
 */
static bool poll_around(const struct context *context, uint8_t device) {
    struct queue *queues[MAX_POLLED_QUEUES];
    size_t count = queues_pin_active(queues, LENGTH(queues));
    struct poll poll = {0};
    for (size_t i = 0; i < count; i++)
        if (!context || queues[i]->context == context) poll_queue(queues[i], &poll);
    for (size_t i = 0; i < count; i++) {
        /* The guilty kernel may be in another context. */
        if (context && context->dead && queues[i]->device->number == device)
            poll_queue(queues[i], &(struct poll){0});
        queue_unpin(queues[i]);
    }
    return poll.failed_call;
}

/* As in cltrace/detect/limits.py. */
static uint64_t limits_exceeded(const struct begin_body *begin, int32_t code) {
    const struct device *device = device_numbered(begin->device);
    uint64_t most = device->max_alloc_bytes;
    if (code == CL_INVALID_BUFFER_SIZE) return most && begin->bytes > most;
    if (!is_memory_code(code)) return 0;
    if (device->memory_bytes > most) most = device->memory_bytes;
    bool is_local_too_large = begin->api == API_clEnqueueNDRangeKernel && device->local_mem_bytes &&
                              begin->local_mem > device->local_mem_bytes;
    return is_local_too_large ? 2 : most && begin->bytes > most;
}

static uint64_t kind_of(const struct failure *failure, uint8_t flags) {
    const struct begin_body *begin = &failure->call.body.begin;
    /* On a dead context only the first error says anything new. */
    if (flags & FAILURE_DEAD) return (uint64_t)begin->context << 8 | flags;
    uint64_t place = (uint64_t)begin->site << 48 | (uint64_t)begin->user_site << 32 |
                     (uint64_t)begin->kernel << 16 | (uint64_t)begin->api << 8 | begin->device;
    uint64_t manner = (uint64_t)failure->code << 16 | limits_exceeded(begin, failure->code) << 8;
    return place * UINT64_C(0x9E3779B97F4A7C15) + (manner | flags);
}

static void write_failure(const struct failure *failure, uint8_t flags,
                          const struct raised *raised) {
    const struct context *context = failure->call.context;
    const struct begin_body *begin = &failure->call.body.begin;
    uint64_t wall = clock_ns(CLOCK_REALTIME) - (now_ns() - failure->time);
    bool has_failed_command = false;
    if ((context && context->dead) || !is_misuse(failure->code))
        has_failed_command = poll_around(context, begin->device);
    if (context && context->dead) flags |= FAILURE_DEAD;
    writer_check_file();
    bool is_refused = !flags && !has_failed_command && is_refusal(begin, failure->code);
    notes_raise_gravity(is_refused ? GRAVITY_REFUSAL : GRAVITY_DEVICE);
    uint64_t key = kind_of(failure, flags);
    __typeof__(*failures.noted) *noted = &failures.noted[hash_of(key) % NOTED_KINDS];
    bool is_first = noted->key != key || !noted->note ||
                    (!(flags & FAILURE_DEAD) && failure->time > noted->last + QUIET_NS);
    if (is_first) {
        calls_carry_recent();
        noted->note = write_note(failure, raised, is_refused);
    }
    noted->key = key;
    noted->last = failure->time;
    struct memory_figures memory = memory_of(begin->device);
    union body body = {{0}};
    body.failure = (struct failure_body){KIND_FAILURE, flags,         0,           failure->code,
                                         wall,         memory.live,   memory.peak, memory.pool_held,
                                         noted->note,  begin->context};
    writer_append(failure->time, failure->call.seq, &body);
    if (is_first) note_keep_history(noted->note);
    latest_token = failure->call.seq | (uint64_t)(is_first ? noted->note : 0) << TOKEN_CALL_BITS;
    if (flags & FAILURE_PROBED) return;
    last_told = (struct told_failure){failure->call.seq, noted->note,          failure->code,
                                      is_refused,        flags & FAILURE_DEAD, begin->bytes > 0};
    failures.last_told = last_told;
}

/* One that only the recorder has seen, and the program may never ask for. */
void failure_in_status(struct queue *queue, uint64_t call, int32_t code) {
    struct failure failure = {.call.seq = call, .code = code, .time = now_ns()};
    queue->pins++;
    call_on_queue(&failure.call, queue);
    write_failure(&failure, FAILURE_PROBED, NULL);
    call_unpin(&failure.call);
}

static void settle(struct failure *failure, const struct raised *raised) {
    struct call *call = &failure->call;
    const struct begin_body *begin = &call->body.begin;
    int32_t code = failure->code;
    latest_token = 0;
    last_told = failures.last_told = (struct told_failure){0};
    call_end(call, OUTCOME_FAILED, code, failure->time);
    totals_count_error(begin->device, begin->api, begin->expected, code);
    if (code == CL_DEVICE_NOT_FOUND) probes_forget_misses(); /* this failure tells of them */
    /* With no known queue, that code means only what it says. */
    bool is_fatal =
        code == NVIDIA_ILLEGAL_ACCESS || (code == CL_INVALID_COMMAND_QUEUE && call->queue);
    if (is_fatal && call->context && !call->context->dead) call->context->dead = code;
    if (!begin->expected || !is_refusal(begin, code)) write_failure(failure, 0, raised);
    call_unpin(call);
}

static struct failure **link_of_own(void) {
    struct failure **link = &failures.held;
    while (*link && (*link)->thread != thread_id()) link = &(*link)->next;
    return link;
}

static struct failure *take_own(void) {
    struct failure **link = link_of_own(), *failure = *link;
    if (failure) *link = failure->next;
    has_held_failure = false;
    return failure;
}

static void settle_own(const struct raised *raised) {
    struct failure *failure = take_own();
    if (failure) settle(failure, raised);
    free(failure);
}

void failures_settle_older_than(uint64_t time) {
    for (struct failure **link = &failures.held; *link;) {
        struct failure *failure = *link;
        link = &failure->next;
        if (failure->time >= time) continue;
        for (link = &failures.held; *link != failure;) link = &(*link)->next;
        *link = failure->next;
        settle(failure, NULL);
        free(failure);
        link = &failures.held;
    }
}

static void add_kernel_limits(const struct call *call, struct text *json) {
    static const struct {
        const char *key;
        uint32_t query;
    } limits[] = {{"work_group_size", CL_KERNEL_WORK_GROUP_SIZE},
                  {"local_mem_size", CL_KERNEL_LOCAL_MEM_SIZE},
                  {"private_mem_size", CL_KERNEL_PRIVATE_MEM_SIZE}};
    void *kernel = call->args[1].pointer, *device = call->queue->device->handle;
    enum slot slot = SLOT_clGetKernelWorkGroupInfo;
    size_t sizes[3];
    if (!ask(call->route, slot, kernel, device, CL_KERNEL_COMPILE_WORK_GROUP_SIZE, sizeof sizes,
             sizes))
        return;
    text_add(json, ",\"kernel_limits\":{\"compile_work_group_size\":[%zu,%zu,%zu]", sizes[0],
             sizes[1], sizes[2]);
    for (size_t i = 0; i < LENGTH(limits); i++)
        if (ask(call->route, slot, kernel, device, limits[i].query, sizeof *sizes, sizes))
            text_add(json, ",\"%s\":%zu", limits[i].key, sizes[0]);
    text_add(json, "}");
}

/* Only the message: the indented lines after it quote the kernel's source. */
static void add_compiler_error(const struct call *call, struct text *json) {
    void *program = call->args[0].pointer;
    void **devices = ask_all(call->route, SLOT_clGetProgramInfo, program, NULL, CL_PROGRAM_DEVICES);
    for (void **device = devices; device && *device && !json->used; device++) {
        char *log = ask_all(call->route, SLOT_clGetProgramBuildInfo, program, *device,
                            CL_PROGRAM_BUILD_LOG);
        for (char *rest = log; rest && !json->used;) {
            const char *line = strsep(&rest, "\r\n");
            if (!strchr(" \t", *line) && strcasestr(line, "error"))
                text_field(json, "compiler_error", line, MAX_COMPILER_ERROR);
        }
        free(log);
    }
    free((void *)devices);
}

/* Takes over the call's pins. */
static void describe(struct failure *failure, struct call *call, int32_t code) {
    *failure = (struct failure){NULL, *call, thread_id(), code, .time = now_ns()};
    const struct begin_body *begin = &call->body.begin;
    struct text json = {failure->details, sizeof failure->details, 0};
    bool can_ask = call->context && !call->context->dead && !call->context->is_inherited;
    if (call->open) call->open->transferring = NULL;
    if (!begin->expected || !is_refusal(begin, code)) {
        if (can_ask && call->queue && begin->api == API_clEnqueueNDRangeKernel)
            add_kernel_limits(call, &json);
        if (can_ask && call->args &&
            (begin->api == API_clBuildProgram || begin->api == API_clCompileProgram))
            add_compiler_error(call, &json);
        unlock();
        python_stack(&failure->stack);
        lock();
    }
    call->queue = NULL;
    call->context = NULL;
}

void failure_of_call(struct call *call, int32_t code) {
    struct failure failure, *held = NULL;
    latest_token = 0;
    describe(&failure, call, code);
    const struct begin_body *begin = &call->body.begin;
    bool will_be_raised = recorder.pyopencl_reports_errors;
    bool may_be_retried = is_memory_code(code) && !call->is_retry;
    if (call->route->is_pyopencl && !(begin->flags & CALL_IMPLICIT) &&
        (will_be_raised || may_be_retried))
        held = malloc(sizeof *held);
    bool was_awaiting_error = has_held_failure;
    if (was_awaiting_error) settle_own(NULL);
    if (!held) {
        settle(&failure, NULL);
        has_held_failure = was_awaiting_error;
        return;
    }
    *held = failure;
    held->next = failures.held;
    failures.held = held;
    has_held_failure = true;
}

/* Of a function that is not recorded when it succeeds. */
void failure_of_routine(struct call *call, const char *routine, int32_t code,
                        const struct raised *raised) {
    enum slot slot = slot_named(routine);
    enum api api = slot < SLOT_COUNT ? signatures[slot].api : API_OTHER;
    call->body.begin.api = (uint8_t)(api ? api : name_of(NAME_ROUTINE, routine));
    if (!call->context) call_in_context(call, context_newest());
    call_begin(call);
    struct failure failure;
    describe(&failure, call, code);
    settle(&failure, raised);
}

bool failure_is_retried_by(struct call *call) {
    const struct failure *held = *link_of_own();
    if (!held || !call->route->is_pyopencl || !is_memory_code(held->code)) return false;
    const struct begin_body *first = &held->call.body.begin, *again = &call->body.begin;
    if (first->api != again->api || first->site != call->origin.site ||
        first->kernel != again->kernel || first->bytes != again->bytes)
        return false;
    struct failure *failure = take_own();
    call->body = failure->call.body;
    call->seq = failure->call.seq;
    call->began = failure->call.began;
    call->open = failure->call.open;
    call->is_retry = true;
    call_unpin(&failure->call);
    free(failure);
    return true;
}

/* Gives whether the error is that of a call which the recorder saw fail. */
bool failure_was_raised(int32_t code, const struct raised *raised) {
    if (!has_held_failure) return false;
    const struct failure *held = *link_of_own();
    /* A pool raises a code of its own, once it has nothing more to free. */
    bool is_same =
        !held || held->code == code || (is_memory_code(held->code) && is_memory_code(code));
    settle_own(is_same ? raised : NULL);
    return is_same;
}

/* A pool has found a block after all. */
void failure_was_cured(void) {
    struct failure *failure = take_own();
    if (!failure) return;
    call_end(&failure->call, OUTCOME_RAISED, 0, failure->time);
    call_unpin(&failure->call);
    free(failure);
}
