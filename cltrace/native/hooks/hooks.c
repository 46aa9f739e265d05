/* The one way of every hooked call: describe it, record it, pass it on, record how it ended. The
 * driver gets the program's own arguments, but for an event or an error code that was not asked
 * for, and the program gets the driver's own result. */
#include "hooks/hooks.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/lock.h"
#include "base/recorder.h"
#include "base/text.h"
#include "debug/debug.h"
#include "file/format.h"
#include "file/writer.h"
#include "hazards/accesses.h"
#include "hazards/hazards.h"
#include "hazards/held_events.h"
#include "hazards/ordering.h"
#include "hooks/extensions.h"
#include "hooks/imports.h"
#include "hooks/life.h"
#include "hooks/steps.h"
#include "opencl/api.h"
#include "opencl/buffers.h"
#include "opencl/call.h"
#include "opencl/calls.h"
#include "opencl/command_buffers.h"
#include "opencl/commands.h"
#include "opencl/contexts.h"
#include "opencl/events.h"
#include "opencl/failures.h"
#include "opencl/gates.h"
#include "opencl/kernels.h"
#include "opencl/polling.h"
#include "opencl/probes.h"
#include "opencl/programs.h"
#include "opencl/routes.h"
#include "opencl/sampler.h"
#include "opencl/spent.h"
#include "opencl/transfers.h"
#include "process/python.h"
#include "process/signals.h"

/* So that in the copies at the end of this file, the hook is a constant. */
#define INLINED static inline __attribute__((always_inline))
#define LOOK_FOR_LIBRARIES_NS (100 * MILLISECOND)

INLINED const struct steps *steps_of(const struct signature *hook) {
    return &steps[hook - signatures];
}

/* An event that has no room is released at once, which must then be possible. */
INLINED bool can_hold_event(const struct call *call) {
    return commands_can_track(call->queue) && (commands_have_room() || spent_can_be_released());
}

INLINED void read_arguments(struct call *call, const struct signature *hook) {
    struct begin_body *begin = &call->body.begin;
    size_t offsets = 0;
#pragma GCC unroll 9 /* a launch's */
    for (size_t at = 0; at < hook->count; at++) {
        word arg = call->args[at];
        switch (hook->roles[at]) {
        case 'Q':
            call_on_queue(call, queue_of(call->route, arg.pointer));
            break;
        case 'P':
            arg = ask_word(call->route, SLOT_clGetProgramInfo, arg.pointer, CL_PROGRAM_CONTEXT);
            /* fall through */
        case 'C':
            call_in_context(call, context_of(call->route, arg.pointer));
            break;
        case 'M':
            call_on_queue(call, command_buffer_queue(call));
            break;
        case 'K':
            kernel_describe(call, arg.pointer);
            break;
        case 'R':
            transfer_use_buffer(call, at, ACCESS_READ);
            break;
        case 'W':
            transfer_use_buffer(call, at, ACCESS_WRITE);
            break;
        case 'r':
            transfer_use_svm(call, at, ACCESS_READ);
            break;
        case 'w':
            transfer_use_svm(call, at, ACCESS_WRITE);
            break;
        case 'o':
            begin->ranges[offsets++].offset = arg.size;
            break;
        case 'n':
            transfer_of_bytes(call, arg.size);
            break;
        case 'g':
            transfer_of_region(call, arg.sizes);
            break;
        case 'B':
            begin->flags |= arg.count ? CALL_BLOCKING : 0;
            break;
        case 'l':
            call->waits = arg.handles;
            call->wait_count = arg.handles ? call->args[at - 1].count : 0;
            break;
        case 'E':
            /* A status needs an event. For a marker the event is the point: NULL is an error. */
            call->extras->own_event = NULL;
            call->holds_event = can_hold_event(call);
            call->is_untracked = !call->holds_event && commands_can_track(call->queue);
            if (!arg.handles && call->holds_event && call->slot != SLOT_clEnqueueMarker)
                call->args[at].handles = &call->extras->own_event;
            call->event = call->args[at].handles;
            break;
        default:
            break;
        }
    }
}

/* Unlocked. Gives the error code. */
INLINED int32_t forward(struct call *call, const struct signature *hook) {
    enum slot slot = (enum slot)(hook - signatures); /* known to the compiler, unlike the call's */
    word *last = &call->args[hook->count - 1];
    bool has_error_argument = hook->roles[hook->count - 1] == 'X';
    if (has_error_argument && !last->error) last->error = &call->extras->own_error;
    call->result = route_as_program(call->route, slot, hook->count, call->args);
    if (has_error_argument) return *last->error;
    if (slot == SLOT_clSVMAlloc) /* it has no code; pyopencl raises this one */
        return call->result.pointer || !call->args[2].size ? 0 : CL_OUT_OF_RESOURCES;
    bool has_code = slot != SLOT_clSVMFree && steps_of(hook)->after != after_extension_lookup;
    return has_code ? call->result.code : 0;
}

/* Its error is kept from the program, which meets its own later. */
RARE static enum launch_end wait_to_pinpoint(const struct call *launch) {
    /* The event that it waits for may be set by the program's next line. */
    bool can_wait = recorder.debugs ? check_is_prepared(launch) : !user_events_are_unset();
    if (!can_wait || !commands_can_track(launch->queue)) return LAUNCH_UNKNOWN;
    if (launch->context->dead) return LAUNCH_FAILED;
    struct call wait = {.route = launch->route, .origin = launch->origin, .wait_count = 1};
    wait.waits = launch->event;
    wait.body.begin.api = API_clWaitForEvents;
    wait.body.begin.flags = CALL_BLOCKING | CALL_BY_RECORDER;
    launch->queue->pins++;
    call_on_queue(&wait, launch->queue);
    before_flush(&wait);
    call_begin(&wait);
    word args[] = {{.size = 1}, {.handles = launch->event}};
    unlock();
    int32_t code = route_forward(wait.route, SLOT_clWaitForEvents, LENGTH(args), args).code;
    lock();
    call_end(&wait, code ? OUTCOME_FAILED : OUTCOME_RETURNED, code, now_ns());
    poll_after_wait(&wait);
    call_unpin(&wait);
    return code || launch->context->dead ? LAUNCH_FAILED : LAUNCH_COMPLETED;
}

/* Unlocked. */
static void pass_event(const struct call *call, enum slot slot, void *event) {
    route_forward(call->route, slot, 1, &(word){event});
}

INLINED void conclude(struct call *call, uint64_t time, bool holds_event) {
    const struct begin_body *begin = &call->body.begin;
    void *event = call->event ? *call->event : NULL;
    bool pinpoints = recorder.pinpoint && holds_event && begin->api == API_clEnqueueNDRangeKernel;
    if (event) call->made = (uintptr_t)event;
    bool is_given = event && call->event != &call->extras->own_event;
    struct event *given = is_given ? event_add(call, event) : NULL;
    if (given) held_events_note(call, given);
    uint64_t sampled_ns = call_end(call, OUTCOME_RETURNED, 0, time);
    if (pinpoints) { /* a second reference: the sampler may be done with the first at any time */
        unlock();
        pass_event(call, SLOT_clRetainEvent, event);
        lock();
    }
    int references = holds_event + pinpoints;
    if (event)
        references -= commands_track(call, event, sampled_ns, holds_event) ||
                      (holds_event && call->borrows_event);
    if (call->is_untracked) {
        union body body = {.status = {KIND_STATUS, STATUS_UNTRACKED, 1, .calls = {call->seq}}};
        writer_append(now_ns(), call->seq, &body);
    }
    enum launch_end end = pinpoints ? wait_to_pinpoint(call) : LAUNCH_UNKNOWN;
    if (call->check) check_after(call, end);
    if (event && begin->flags & CALL_BLOCKING) before_flush(call);
    /* Only a read: a write may return once its data is copied, and clFinish after a timeout. */
    if (signatures[call->slot].roles[1] == 'R') call->awaited = call->seq;
    if (begin->flags & CALL_BLOCKING) poll_after_wait(call);
    if (!references || recorder.exiting) return;
    unlock();
    while (references--) pass_event(call, SLOT_clReleaseEvent, event);
    lock();
}

/* Called with the lock, and returns with it. */
INLINED void record(struct call *call, const struct signature *hook) {
    struct begin_body *begin = &call->body.begin;
    gates_find(call);
    if (recorder.debugs) check_build_twin(call);
    if (!failure_is_held() || !failure_is_retried_by(call)) call_begin(call);
    if (hook->api >= API_clBuildProgram && hook->api <= API_clLinkProgram && !call->is_retry)
        program_record_options(call);
    if (!hook->api && begin->flags & CALL_RELEASED_BEFORE) hazard_of_second_release(call);
    if (recorder.debugs) check_plan(call);
    order_begin(call);
    if (call->check) check_before(call);
    if (begin->flags & CALL_BLOCKING && call->slot != SLOT_clWaitForEvents) before_flush(call);
    if (call->slot == SLOT_clWaitForEvents && call->queue && call->queue->oldest) sampler_wake();
    bool is_own_event = call->event == &call->extras->own_event;
    bool retains = call->event && !is_own_event && call->holds_event;
    call->borrows_event = retains && call->route->is_pyopencl && !recorder.pinpoint;
    if (call->gates && begin->flags & CALL_BLOCKING) spent_wait_for_releases();
    unlock();
    int32_t code = forward(call, hook);
    uint64_t time = now_ns();
    bool has_event = !code && call->event && *call->event;
    if (has_event) event_prefetch(*call->event), commands_prefetch(*call->event);
    retains &= !recorder.exiting;
    if (has_event && retains && !call->borrows_event)
        pass_event(call, SLOT_clRetainEvent, *call->event);
    lock();
    if (!header) return; /* a callback has forked, and this is the child */
    order_end(call, code);
    process_renew_exit_handler();
    if (code) {
        if (call->check) check_after(call, LAUNCH_UNKNOWN);
        failure_of_call(call, code);
        return;
    }
    if (steps_of(hook)->after) steps_of(hook)->after(call);
    if (recorder.debugs) debug_note_call(call);
    conclude(call, time, has_event && (retains || is_own_event));
}

/* Unlocked. A call that only changes what the recorder knows. */
INLINED void follow(struct call *call, const struct signature *hook) {
    int32_t code = forward(call, hook);
    if (!code && call->slot == SLOT_clSetKernelArg && argument_is_settled(call->args)) return;
    /* pyopencl raises its errors, and only then is it known which were mere probing. */
    bool is_failure = code && !call->route->is_pyopencl && !ends_with(hook->name, "Info");
    if (code) free(call->to_free_on_failure);
    if (is_failure) python_origin(&call->origin);
    if (!is_failure && (code || !steps_of(hook)->after)) return;
    lock();
    if (!code) {
        steps_of(hook)->after(call);
        if (recorder.debugs) debug_note_call(call);
    } else if (code == CL_DEVICE_NOT_FOUND && call->slot == SLOT_clGetDeviceIDs)
        probe_missed(&call->origin);
    else if (process_records())
        failure_of_routine(call, hook->name, code, NULL);
    unlock();
}

/* Python's side says when it loads a library. This finds those that were loaded otherwise. */
static void look_for_libraries(uint64_t now) {
    static _Atomic uint64_t next_look;
    if (now < atomic_load_explicit(&next_look, memory_order_relaxed)) return;
    next_look = now + LOOK_FOR_LIBRARIES_NS;
    imports_rebind(FOUND_LATE);
}

/* Unlocked. */
INLINED void run(struct call *call, const struct signature *hook) {
    if (hook->api) python_origin(&call->origin);
    if (hook->api || steps_of(hook)->before) {
        lock();
        /* A forked child that only drops its parent's buffers and events gets no recording. */
        bool is_wait = call->slot == SLOT_clWaitForEvents;
        if (hook->api && (is_wait || process_records())) read_arguments(call, hook);
        if (steps_of(hook)->before) steps_of(hook)->before(call);
        /* Already now, since the callback may run before this call returns. */
        if (steps_of(hook)->before == before_callback && recorder.debugs) debug_note_call(call);
        bool may_record = hook->api || steps_of(hook)->before == before_release_buffer;
        bool is_recorded =
            may_record && call->body.begin.api && (header || is_wait) && process_records();
        struct due due;
        due.count = 0;
        if (is_recorded) record(call, hook), spent_take_due(call, &due);
        call_unpin(call);
        unlock();
        if (is_recorded) {
            spent_release_due(&due);
            if (hook->roles[0] == 'P') signals_watch_again(); /* a compiler sets handlers */
            look_for_libraries(call->began);
            return;
        }
    }
    if (hook->api)
        call->result = route_as_program(call->route, call->slot, hook->count, call->args);
    else if (!call->is_swallowed)
        follow(call, hook);
}

// NOLINTBEGIN(clang-analyzer-core.StackAddressEscape): `args` ends with the call too
INLINED word run_slot(unsigned index, enum slot slot, word *args) {
    const struct signature *hook = &signatures[slot];
    struct route *route = route_at(index);
    if (!recorder.enabled) return route_as_program(route, slot, hook->count, args);
    if (lock_is_own()) { /* a signal's handler has interrupted the recorder */
        accesses_lose_sight();
        return route_forward(route, slot, hook->count, args);
    }
    struct extras extras;
    struct call call = {.route = route, .slot = slot, .args = args, .extras = &extras};
    call.body.begin.api = (uint8_t)hook->api;
    run(&call, hook);
    return call.result;
}

/* Every launch makes these calls. Each gets a straight copy of the code, without what is
 * RARE, since the driver leaves the caches and the branch predictors cold. */
#define STRAIGHT __attribute__((flatten, hot, noinline))

STRAIGHT static word run_set_argument(unsigned index, word *args) {
    return run_slot(index, SLOT_clSetKernelArg, args);
}

STRAIGHT static word run_launch(unsigned index, word *args) {
    return run_slot(index, SLOT_clEnqueueNDRangeKernel, args);
}

STRAIGHT static word run_release_event(unsigned index, word *args) {
    return run_slot(index, SLOT_clReleaseEvent, args);
}

word hook_run(unsigned index, enum slot slot, word *args) {
    if (slot == SLOT_clSetKernelArg) return run_set_argument(index, args);
    if (slot == SLOT_clEnqueueNDRangeKernel) return run_launch(index, args);
    if (slot == SLOT_clReleaseEvent) return run_release_event(index, args);
    return run_slot(index, slot, args);
}
// NOLINTEND(clang-analyzer-core.StackAddressEscape)
