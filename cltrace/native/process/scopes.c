/* Jobs, expected errors and the application's spans. Python keeps the current one in a context
 * variable; it is written down when a call is made within it, and again after each quarter lap. */
#include "process/scopes.h"

#include <string.h>
#include <time.h>

#include "base/clock.h"
#include "base/lock.h"
#include "base/text.h"
#include "file/format.h"
#include "file/jobs.h"
#include "file/names.h"
#include "file/writer.h"
#include "process/origin.h"

enum { ANNOUNCED = 256 };

/* As cltrace/attach/scopes.py packs it. The scopes around it follow, innermost first. */
struct scope {
    uint32_t number, parent;
    double job_size;
    uint64_t began, cpu_began;
    uint8_t trace_id[16], span_id[8];
    uint8_t trace_flags, is_job, has_job, expected;
    uint16_t stall_limit;
    uint8_t is_first_run;
    char job[MAX_NAME + 1];
    char item[MAX_ITEM]; /* filled up with zeros */
};

static struct {
    uint32_t announced[ANNOUNCED];
    _Atomic uint32_t epoch;
} scopes;

/* The scope of the thread's latest call. */
static _Thread_local struct current {
    uint32_t scope, scope_epoch;
    uint16_t job, item_size;
    uint8_t job_row;
    uint64_t scoped_call; /* the latest that was made within `scope` */
    char item[MAX_ITEM];
} current;

void scopes_forget_announced(void) {
    memset(scopes.announced, 0, sizeof scopes.announced);
    scopes.epoch++;
}

static uint16_t job_of(const struct scope *scope) {
    return scope->has_job ? name_of(NAME_JOB, scope->job) : 0;
}

static void write_scope(const struct scope *scope, enum kind kind, bool raised) {
    union body body = {{0}};
    body.scope =
        (struct scope_body){(uint8_t)kind,   scope->trace_flags,    job_of(scope), scope->parent,
                            scope->job_size, .began = scope->began, scope->is_job, raised};
    memcpy(body.scope.trace_id, scope->trace_id, sizeof scope->trace_id);
    memcpy(body.scope.span_id, scope->span_id, sizeof scope->span_id);
    size_t size = strnlen(scope->item, MAX_ITEM);
    size_t kept = size < sizeof body.scope.item ? size : sizeof body.scope.item;
    memcpy(body.scope.item, scope->item + size - kept, kept);
    writer_append(now_ns(), scope->number, &body);
}

RARE static void announce(const struct scope *chain, size_t size) {
    for (size_t depth = size / sizeof *chain; header && depth--;) {
        uint32_t number = chain[depth].number, *announced = &scopes.announced[number % ANNOUNCED];
        if (number && *announced != number) write_scope(&chain[depth], KIND_SCOPE, false);
        if (number) *announced = number;
    }
}

void scopes_enter(const void *chain, size_t size, struct origin *origin) {
    const struct scope *scope = chain;
    if (size < sizeof *scope) return;
    struct current *thread = &current;
    if (thread->scope != scope->number || thread->scope_epoch != scopes.epoch) {
        lock();
        announce(chain, size);
        thread->job = job_of(scope);
        thread->job_row = scope->has_job ? job_row(thread->job) : 0;
        thread->scope = scope->number;
        thread->scoped_call = 0;
        thread->item_size = (uint16_t)strnlen(scope->item, MAX_ITEM);
        memcpy(thread->item, scope->item, MAX_ITEM);
        thread->scope_epoch = scopes.epoch;
        unlock();
    }
    origin->scope = scope->number;
    origin->job = thread->job;
    origin->job_row = thread->job_row;
    origin->is_first_run = scope->is_first_run;
    origin->job_size = scope->job_size;
    origin->stall_limit = scope->stall_limit;
    origin->expected = scope->expected;
    memcpy(origin->trace_id, scope->trace_id, sizeof scope->trace_id);
    memcpy(origin->span_id, scope->span_id, sizeof scope->span_id);
}

/* The item goes with each call, and not among the names: there may be millions of them. */
void scopes_note_call(uint32_t scope, uint64_t call, bool is_by_recorder) {
    struct current *thread = &current;
    if (scope != thread->scope) return;
    if (!is_by_recorder) thread->scoped_call = call;
    writer_append_list(KIND_ITEM, call, thread->item, 0, (thread->item_size + 7U) / 8);
}

void scopes_describe(uint64_t call, struct text *json) {
    const struct current *thread = &current;
    if (!call || call != thread->scoped_call) return;
    text_add(json, ",\"job\":%u", thread->job);
    if (thread->item_size) text_field(json, "item", thread->item, thread->item_size);
}

bool scopes_begin_job(const char *name) { return jobs_begin(job_row(name_of(NAME_JOB, name))); }

static void count_run(const struct scope *chain, size_t size, bool raised) {
    const struct scope *outer = size >= 2 * sizeof *chain && chain[1].has_job ? &chain[1] : NULL;
    uint64_t now = now_ns(), cpu = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    jobs_end(&(struct run){
        .job = job_row(job_of(chain)),
        .outer_job = outer ? job_row(job_of(outer)) : 0,
        .is_first = chain->is_first_run,
        .raised = raised,
        .ns = now - chain->began,
        .cpu_ns = cpu > chain->cpu_began ? cpu - chain->cpu_began : 0, /* a fork resets the clock */
        .ended = now,
        .size = chain->job_size,
        .item = chain->item,
    });
}

void scopes_item_of(const struct origin *origin, char item[MAX_ITEM + 1]) {
    const struct current *thread = &current;
    size_t size = origin->scope && origin->scope == thread->scope ? thread->item_size : 0;
    memcpy(item, thread->item, size);
    item[size] = '\0';
}

void scopes_end(const void *chain, size_t size, bool raised) {
    if (size < sizeof(struct scope)) return;
    count_run(chain, size, raised);
    if (!header) return;
    announce(chain, size);
    write_scope(chain, KIND_SCOPE_END, raised);
}
