/* The life of a process's recording: its opening, its forks and its end. Until the first recorded
 * call there is no file and no thread. */
#include "hooks/life.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/lock.h"
#include "base/notices.h"
#include "base/recorder.h"
#include "base/settings.h"
#include "base/text.h"
#include "base/threads.h"
#include "debug/debug.h"
#include "file/costs.h"
#include "file/folder.h"
#include "file/format.h"
#include "file/holdings.h"
#include "file/jobs.h"
#include "file/names.h"
#include "file/notes.h"
#include "file/totals.h"
#include "file/writer.h"
#include "hazards/builds.h"
#include "hazards/hazards.h"
#include "hazards/ordering.h"
#include "hazards/remade_kernels.h"
#include "hazards/trends.h"
#include "hooks/imports.h"
#include "opencl/buffers.h"
#include "opencl/call.h"
#include "opencl/calls.h"
#include "opencl/charges.h"
#include "opencl/command_buffers.h"
#include "opencl/commands.h"
#include "opencl/contexts.h"
#include "opencl/events.h"
#include "opencl/failures.h"
#include "opencl/idle.h"
#include "opencl/kernels.h"
#include "opencl/polling.h"
#include "opencl/probes.h"
#include "opencl/programs.h"
#include "opencl/sampler.h"
#include "opencl/spent.h"
#include "opencl/stalls.h"
#include "process/endings.h"
#include "process/identity.h"
#include "process/load.h"
#include "process/python.h"
#include "process/scopes.h"
#include "process/signals.h"
#include "process/stops.h"

static struct {
    bool is_broken; /* the recording could not be made: said once, and not tried again */
    bool uses_opencl;
    bool is_stuck; /* the lock could not be had at the exit */
    atomic_bool watches_main_thread;
    uint64_t calls;
    struct lineage lineage;
} process;

/* In these, a signal's handler has forked while its thread had the lock. */
static _Thread_local unsigned forks_under_lock;

/* Objects may have come and gone unseen. */
static void forget_objects(void) {
    commands_forget();
    events_forget();
    order_forget();
    trends_forget();
    command_buffers_forget();
    programs_forget();
    kernels_forget();
    buffers_forget();
    contexts_forget();
}

void process_enable(void) {
    recorder.is_chosen = true;
    if (recorder.enabled || process.is_broken || setting_is_on("CLTRACE_DISABLE")) return;
    forget_objects();
    recorder.device_timing = setting_is_on("CLTRACE_DEVICE_TIMING");
    debug_configure();
    recorder.pinpoint = recorder.debugs || setting_is_on("CLTRACE_PINPOINT");
    recorder.stall_seconds = setting_number("CLTRACE_STALL_SECONDS", 10);
    recorder.trend_window_ns =
        (uint64_t)(setting_number("_CLTRACE_TREND_SECONDS", 30) * (double)SECOND);
    polling_report_long_commands(hazard_if_cut_short);
    recorder.enabled = true;
}

void process_disable(void) {
    recorder.is_chosen = true;
    if (!atomic_exchange(&recorder.enabled, false)) return;
    failures_settle_older_than(UINT64_MAX);
    struct queue *queues[MAX_POLLED_QUEUES];
    for (size_t count = 1, round = 0; count && round < 64; round++) {
        count = queues_pin_active(queues, LENGTH(queues));
        for (size_t i = 0; i < count; i++) {
            queue_let_go(queues[i]);
            queue_unpin(queues[i]);
        }
    }
    forget_objects();
    spent_release_all();
    sampler_wait_until_out_of_driver(); /* it may be asking about a borrowed event */
    signals_unwatch(header);            /* the recording stays mapped until the exit */
}

/* From here on, OpenCL does not survive a fork. Drivers set handlers of their own, and put back
 * what they found before they end the process; so the recorder's go first. */
void process_uses_opencl(void) {
    process.uses_opencl = true;
    signals_watch();
}

void before_platforms(struct call *call) {
    (void)call;
    if (recorder.enabled) process_uses_opencl();
}

RARE static bool open_recording(void) {
    WITHOUT_CANCELLATION;
    signals_watch();
    char folder[PATH_MAX];
    struct text identity = TEXT(8192);
    int error = folder_choose(folder, sizeof folder);
    identity_describe(&identity, process.lineage);
    if (recorder.debugs) debug_choose_folder(folder, &identity);
    text_add(&identity, "}");
    if (!error) error = writer_open(folder, &identity);
    if (error) {
        say("cannot record in %s (%s); this process runs untraced", folder,
            error == NO_SHARE_LEFT ? "recordings would take over half of the disk's room"
                                   : strerror(error));
        process.is_broken = true;
        recorder.enabled = false;
        return false;
    }
    recorder.pid = getpid();
    names_publish();
    holdings_publish();
    jobs_publish();
    scopes_forget_announced();
    return true;
}

void process_leave_driver(void) {
    recorder.exiting = true;
    sampler_wait_until_out_of_driver();
}

void process_end(enum ending ending, uint64_t code) {
    /* With no call on record, the recording's one use is to say why. */
    bool has_reason =
        probes_have_failed() || (names_have_unseen_callers() && !process.lineage.forked_from);
    if (!header && recorder.enabled && has_reason) open_recording();
    if (!header) return;
    writer_check_file();
    endings_remove_draft();
    if (recorder.enabled) probes_report();
    failures_settle_older_than(UINT64_MAX);
    sampler_poll_for_the_last_time();
    writer_check_file();
    load_note_end();
    stops_beat();
    header->ending_code = code;
    header->ending = ending;
    header->state = STATE_EXITED;
}

/* A signal's handler may have interrupted a thread that has the lock, and may call exit there. */
static bool lock_at_exit(void) {
    if (!process.is_stuck && !lock_is_own() && lock_within(SECOND)) return true;
    process.is_stuck = recorder.exiting = true;
    recorder.enabled = false;
    struct header *cells = header;
    if (cells) cells->ending = ENDING_EXIT, cells->state = STATE_EXITED;
    return false;
}

static void at_exit(void) {
    if (recorder.exiting || !lock_at_exit()) return;
    process_end(ENDING_EXIT, 0);
    process_leave_driver();
    unlock();
}

/* After KeyboardInterrupt, Python ends by a signal, and no other exit handler runs. */
static void at_python_exit(void) {
    lock();
    process_end(ENDING_EXIT, 0);
    unlock();
}

void process_find_python(void) { python_find(at_python_exit); }

static void at_main_thread_exit(void *unused) {
    (void)unused;
    at_exit();
}

/* Drivers register their own teardown as they go, and the latest runs first. Only the exiting
 * thread's destructors are sure to come before all of that. */
void process_watch_for_exit(void) {
    if (thread_id() != (uint32_t)getpid() || atomic_exchange(&process.watches_main_thread, true))
        return;
    int (*at_thread_exit)(void (*)(void *), void *, void *) =
        dlsym(RTLD_DEFAULT, "__cxa_thread_atexit_impl");
    if (at_thread_exit) at_thread_exit(at_main_thread_exit, NULL, &process);
    (void)dlerror();
}

/* For an exit from any other thread: ever more rarely, since each takes memory. */
void process_renew_exit_handler(void) {
    uint64_t calls = ++process.calls;
    if (calls > 32 && calls & (calls - 1)) return;
    recorder.holding_libc_locks++;
    unlock(); /* it takes a lock of the C library's, under which the program's code can run */
    (void)atexit(at_exit);
    recorder.holding_libc_locks--;
    lock();
}

static void at_heartbeat(uint64_t now) {
    trends_look(now);
    endings_withdraw_if_survived(now);
    lock_forget_masks();
    unlock();
    signals_watch_again();
    debug_at_heartbeat(now);
    lock();
}

bool process_records(void) {
    if (!header && (!recorder.enabled || !open_recording())) return false;
    if (recorder.enabled) {
        process_uses_opencl();
        if (!sampler_is_running()) sampler_start(at_heartbeat);
    }
    return true;
}

static void before_fork(void) {
    if (lock_is_own()) {
        forks_under_lock++;
        return;
    }
    lock();
    sampler_wait_until_out_of_driver(); /* or the child could inherit a lock of the driver's */
}

static void in_parent(void) {
    if (forks_under_lock)
        forks_under_lock--;
    else
        unlock();
}

/* The recorder's state is half changed, and the child may yet return into that. */
static void leave_child_untraced(void) {
    forks_under_lock--;
    recorder.enabled = false;
    recorder.exiting = process.is_broken = process.is_stuck = true;
    writer_abandon();
}

static void in_child(void) {
    lock_in_child();
    threads_in_child();
    signals_in_child();
    python_in_child();
    if (forks_under_lock) {
        leave_child_untraced();
        return;
    }
    process.lineage.forked_from = getppid();
    process.lineage.opencl_in_parent = process.uses_opencl;
    recorder.holding_libc_locks = 0;
    writer_close();
    sampler_in_child();
    stops_in_child();
    probes_forget_misses();
    calls_in_child();
    stalls_in_child();
    debug_in_child();
    commands_in_child();
    spent_in_child();
    contexts_in_child();
    builds_in_child();
    remade_kernels_in_child();
    order_forget();
    trends_forget();
    failures_in_child();
    imports_in_child();
    notes_in_child();
    totals_forget();
    costs_forget();
    charges_in_child();
    jobs_in_child();
    idle_forget();
    unlock();
}

__attribute__((constructor)) static void when_loaded(void) {
    pthread_atfork(before_fork, in_parent, in_child);
}

/* After every exit handler, so that their calls are on record too. */
__attribute__((destructor)) static void when_exited(void) {
    if (!lock_at_exit()) return;
    recorder.exiting = true;
    if (!header || header->state != STATE_EXITED) process_end(ENDING_EXIT, 0);
    /* The driver has torn itself down, so each moment more is one in which a thread of its that is
     * still at work can crash the process. PoCL's do, as they compile. */
    char folder[PATH_MAX];
    if (recorder.has_let_go_of_work || queues_unfinished()) {
        writer_touch();
    } else {
        writer_give_back_space();
        /* A pool ends its workers with a signal. */
        if (recorder.enabled && !folder_choose(folder, sizeof folder))
            folder_take_back_space(folder);
    }
    unlock();
}
