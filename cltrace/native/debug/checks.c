/* A launch under CLTRACE_DEBUG: wait for what it waits for, ready its twin or its guard zones, save
 * its inputs, and once it has ended, look. These waits are the recorder's own, and so order
 * nothing. */
#include "debug/checks.h"

#include <pthread.h>

#include "base/lock.h"
#include "base/recorder.h"
#include "base/text.h"
#include "base/threads.h"
#include "debug/arguments.h"
#include "debug/capsule.h"
#include "debug/check.h"
#include "debug/coverage.h"
#include "debug/debug.h"
#include "debug/guards.h"
#include "debug/histories.h"
#include "debug/host_arrays.h"
#include "debug/reports.h"
#include "debug/shadows.h"
#include "debug/sources.h"
#include "debug/summaries.h"
#include "debug/suspects.h"
#include "debug/twins.h"
#include "debug/types.h"
#include "file/format.h"
#include "file/holdings.h"
#include "file/names.h"
#include "file/notes.h"
#include "file/writer.h"
#include "hazards/accesses.h"
#include "hazards/hazards.h"
#include "opencl/buffers.h"
#include "opencl/call.h"
#include "opencl/commands.h"
#include "opencl/gates.h"

/* Above this, comparing is worth its time only where commands can race. */
enum { ALWAYS_COMPARED = 16 << 20 };

static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;

bool checks_take_turn(void) {
    if (this_thread.must_not_wait) return false;
    pthread_mutex_lock(&turn);
    return this_thread.must_not_wait = true;
}

void checks_end_turn(void) {
    this_thread.must_not_wait = false;
    pthread_mutex_unlock(&turn);
}

void debug_at_heartbeat(uint64_t now) {
    if (!recorder.debugs || pthread_mutex_trylock(&turn)) return;
    capsule_drop_idle_draft(now);
    pthread_mutex_unlock(&turn);
}

void debug_in_child(void) {
    if (!recorder.debugs) return;
    turn = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    guards_in_child();
    capsule_in_child();
    twins_in_child();
    summaries_in_child();
    host_arrays_in_child();
}

void check_note_gap(const struct call *call, const char *what, const struct buffer *buffer) {
    struct actor actor = buffer ? (struct actor){.line = buffer->made} : actor_of(call);
    hazard_note(&(struct hazard){
        "unchecked", POSSIBLE, call->body.begin.device, {&actor}, buffer, .what = what});
}

/* What a user event holds back may be let go by the program's next line. A caller that is not seen
 * may have put any queue behind one. */
static bool may_be_held_back(void) {
    return commands_are_held_back() || (user_events_are_unset() && names_have_unseen_callers());
}

static bool can_wait_for(const struct call *call) {
    if (!commands_can_track(call->queue) || call->context->dead) return false;
    bool is_held = call->gates || may_be_held_back();
    if (is_held || this_thread.must_not_wait)
        check_note_gap(call, is_held ? "held_back" : "in_callback", NULL);
    return !is_held && !this_thread.must_not_wait;
}

void check_build_twin(struct call *call) {
    if (call->body.begin.api != API_clEnqueueNDRangeKernel || !commands_can_track(call->queue) ||
        call->context->dead || call->gates || may_be_held_back() || call->origin.expected)
        return;
    struct check check = {0};
    arguments_identify(&check, call);
    if (!suspects_would_include(check.kernel, &call->origin)) return;
    unlock();
    if (checks_take_turn()) {
        check.source = source_of(check.route, call->args[1].pointer, check.device);
        twin_build(&check);
        checks_end_turn();
    }
    lock();
}

void check_plan(struct call *call) {
    histories_note_use(call);
    if (call->body.begin.api == API_clEnqueueNDRangeKernel && can_wait_for(call))
        call->check = arguments_gather(call);
}

/* Unlocked. */
static bool prepare(struct check *check) {
    const struct call *call = check->call;
    if (call->wait_count &&
        DRIVE(check->route, clWaitForEvents, {.size = call->wait_count}, {.handles = call->waits})
            .code)
        return false;
    if (DRIVE(check->route, clFinish, {check->queue}).code) return false;
    check->source = source_of(check->route, call->args[1].pointer, check->device);
    if (check->is_chosen) twin_prepare(check);
    check->has_guards = !check_is_full(check) && guards_set(check);
    summaries_before(check);
    if (check->is_chosen && capsule_is_wanted(check)) capsule_stage(check);
    return true;
}

void check_before(struct call *call) {
    struct check *check = call->check;
    arguments_identify(check, call);
    arguments_describe(check);
    unlock();
    checks_take_turn();
    lock();
    if (may_be_held_back() || call->context->dead) return;
    bool can_race = call->queue->flags & QUEUE_OUT_OF_ORDER || holdings_alive(HELD_QUEUES) > 1;
    check->compares = can_race || call->body.begin.bytes <= ALWAYS_COMPARED;
    for (uint32_t i = 0; i < check->count; i++) {
        struct checked_argument *argument = &check->arguments[i];
        if (argument->buffer) argument->version = accesses_version(argument->buffer);
        types_note_use(check, i);
    }
    check->is_chosen = suspects_include(check->kernel, &call->origin);
    unlock();
    check->is_prepared = prepare(check);
    lock();
}

bool check_is_prepared(const struct call *call) { return call->check && call->check->is_prepared; }

static void note_overrun(const struct check *check) {
    const struct checked_argument *argument = check->arguments;
    while (!argument->before_start && !argument->past_end) argument++;
    struct actor actor = actor_of(check->call);
    actor.position = (uint8_t)(argument - check->arguments);
    actor.writes = true;
    struct hazard_tally *tally =
        hazard_note(&(struct hazard){"buffer_overrun",
                                     CONFIRMED,
                                     check->call->body.begin.device,
                                     {&actor},
                                     argument->buffer,
                                     .what = argument->past_end ? "past_end" : "before_start",
                                     .argument = argument->name});
    size_t reach = argument->past_end ? argument->past_end : argument->before_start;
    if (reach > tally->amount) tally->amount = reach;
    notes_raise_gravity(GRAVITY_DEVICE);
}

static void note_strays(const struct check *check) {
    const struct strays *strays = check->strays;
    size_t gravest = 0;
    for (size_t i = strays->count; i--;)
        if (stray_writes(strays, i)) gravest = i;
    struct actor actor = actor_of(check->call);
    struct text json = TEXT(2048);
    stray_describe(&json, strays, gravest);
    struct hazard hazard = {"buffer_overrun",
                            CONFIRMED,
                            check->call->body.begin.device,
                            {&actor},
                            .stray = json.used < json.room ? json.data : NULL};
    int position = stray_position(strays, gravest);
    if (position >= 0 && (uint32_t)position < check->count) {
        actor.position = (uint8_t)position;
        hazard.buffer = check->arguments[position].buffer;
        hazard.argument = check->arguments[position].name;
    }
    hazard_note(&hazard);
    notes_raise_gravity(GRAVITY_DEVICE);
}

static bool has_strays(const struct check *check) { return check->strays && check->strays->count; }

/* Unlocked. Gives whether it made a bad access. */
static bool look(struct check *check, enum launch_end end) {
    twin_finish(check, end == LAUNCH_COMPLETED);
    bool is_overrun = end == LAUNCH_COMPLETED && check->has_guards && guards_read(check);
    is_overrun |= has_strays(check);
    if (end == LAUNCH_COMPLETED) summaries_after(check);
    if (end == LAUNCH_COMPLETED && check->compares) shadows_compare(check);
    if (check->call->origin.expected || !(is_overrun || end == LAUNCH_FAILED)) {
        if (check->non_finite && capsule_can_be_saved())
            capsule_keep(check, "completed");
        else
            capsule_pass(check, end == LAUNCH_COMPLETED);
        return false;
    }
    check->non_finite = NULL; /* the bad access may be their cause */
    bool is_new = twin_has_new_mistake(check);
    if (capsule_is_wanted(check) || (is_new && capsule_has_room()))
        capsule_keep(check, is_overrun ? "overrun" : "failed");
    return is_overrun;
}

void check_after(struct call *call, enum launch_end end) {
    struct check *check = call->check;
    unlock();
    bool is_overrun = check->is_prepared && look(check, end);
    lock();
    if (is_overrun) (has_strays(check) ? note_strays : note_overrun)(check);
    if (end != LAUNCH_UNKNOWN) coverage_note_launch(check);
    if (header) accesses_check(call, &call->extras->clock, call->stamp, check->effects);
    summaries_settle(check);
    checks_end_turn();
    arguments_free(check);
    call->check = NULL;
}
