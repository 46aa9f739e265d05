/* Each kernel's twin: the same source with a check at every access, in a program of its own. It
 * runs in the kernel's place, with the same arguments, so the program's own objects never change.
 * At any doubt the original runs, within guard zones. */
#include "debug/twins.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/lock.h"
#include "base/recorder.h"
#include "base/text.h"
#include "debug/check.h"
#include "debug/coverage.h"
#include "debug/guards.h"
#include "debug/own_kernels.h"
#include "debug/reports.h"
#include "debug/rewriter.h"
#include "debug/sources.h"
#include "opencl/api.h"
#include "opencl/buffers.h"
#include "opencl/call.h"
#include "opencl/contexts.h"
#include "opencl/routes.h"

enum { MAX_TWINS = 512, MAX_MISTAKES = 64 };

struct twin {
    struct context *context; /* pinned, and changed only with the lock too; NULL if it is free */
    const struct route *route;
    uint64_t key, last_use;
    void *kernel, *report; /* the twins of a context share one report */
    struct rewrite rewrite;
    bool has_run;
    uint32_t mistakes[MAX_MISTAKES], mistake_count; /* their sites */
};

static struct {
    struct twin all[MAX_TWINS];
    uint64_t uses;
} twins;

static _Thread_local struct check *launching;

void twins_in_child(void) {
    memset(&twins, 0, sizeof twins);
    launching = NULL;
}

/* Releasing anything of a dead context may hang. */
static void drop(struct twin *twin) {
    lock();
    struct twin was = *twin;
    bool may_release = was.context && !was.context->dead && !recorder.exiting;
    context_unpin(was.context);
    *twin = (struct twin){0};
    unlock();
    free(was.rewrite.memory);
    if (may_release && was.kernel) DRIVE(was.route, clReleaseKernel, {was.kernel});
    if (may_release && was.report) DRIVE(was.route, clReleaseMemObject, {was.report});
}

static struct twin *find_unwanted(void) {
    struct twin *found = NULL;
    lock();
    for (struct twin *each = twins.all; each < twins.all + MAX_TWINS; each++)
        if (each->context && context_is_given_up(each->context)) found = each;
    unlock();
    return found;
}

bool twins_have_unwanted(void) { return find_unwanted(); }

void twins_release_unwanted(void) {
    for (struct twin *unwanted; (unwanted = find_unwanted());) drop(unwanted);
}

static void *report_for(const struct check *check) {
    for (const struct twin *each = twins.all; each < twins.all + MAX_TWINS; each++)
        if (each->report && each->context == check->call->context && each->route == check->route &&
            !DRIVE(check->route, clRetainMemObject, {each->report}).code)
            return each->report;
    return report_make(check);
}

static struct twin *twin_of(const struct check *check) {
    struct context *context = check->call->context;
    uint64_t key = hash_bytes(check->source->hash, check->kernel, strlen(check->kernel));
    key = hash_with(hash_with(key, (uintptr_t)check->device), (uintptr_t)check->route);
    struct twin *twin = twins.all;
    for (struct twin *each = twins.all; each < twins.all + MAX_TWINS; each++) {
        if (each->context == context && each->key == key) return each;
        if (each->last_use < twin->last_use) twin = each;
    }
    drop(twin);
    lock();
    context->pins++;
    *twin = (struct twin){.context = context, .route = check->route, .key = key};
    unlock();
    struct rewrite *rewrite = &twin->rewrite;
    *rewrite = rewrite_kernel(check);
    if (!*rewrite->source) return twin;
    coverage_begin_build(check);
    twin->kernel = own_kernel_build(check, "\n", rewrite->source, rewrite->options, check->kernel);
    coverage_end_build();
    if (!twin->kernel) rewrite->gap = "the device's compiler refuses its source with the checks";
    return twin;
}

static bool set(const struct check *check, void *kernel, size_t at, size_t size,
                const void *value) {
    return !DRIVE(check->route, clSetKernelArg, {kernel}, {.size = at}, {.size = size},
                  {.text = value})
                .code;
}

/* How far into its memory the argument points, and that memory's size. */
static void measure(struct check *check, const struct checked_argument *argument, bool is_local,
                    uint64_t bounds[2]) {
    bounds[0] = argument->is_svm ? argument->origin : 0;
    bounds[1] = is_local ? argument->scalar.size : bounds[0] + argument->size;
    if (is_local || argument->buffer || !argument->unsaved) return;
    bounds[0] = UINT64_MAX / 2;
    bounds[1] = UINT64_MAX;
    check->gap = "memory that cltrace did not see being made";
}

static bool set_arguments(struct check *check, const struct twin *twin) {
    size_t at = 0;
    if (!set(check, twin->kernel, at++, sizeof twin->report, (const void *)&twin->report))
        return false;
    for (char *line = (char *)twin->rewrite.pointers; *line; line++) {
        bool is_local = starts_with(line, "local");
        size_t position = strtoul(line + strcspn(line, " "), &line, 10);
        uint64_t bounds[2];
        if (position >= check->count) return false;
        measure(check, &check->arguments[position], is_local, bounds);
        if (!set(check, twin->kernel, at++, sizeof bounds, bounds)) return false;
    }
    for (uint32_t i = 0; i < check->count; i++) {
        const struct scalar *scalar = &check->arguments[i].scalar;
        word args[] = {{twin->kernel}, {.size = at + i}, {.size = scalar->size}, {scalar->bytes}};
        bool is_address = scalar->setter != SLOT_clSetKernelArg;
        if (!scalar->is_set || !check->route->next[scalar->setter]) return false;
        if (is_address) memcpy(&args[2], scalar->bytes, sizeof(word));
        if (route_forward(check->route, scalar->setter, is_address ? 3 : 4, args).code)
            return false;
    }
    return true;
}

void twin_build(const struct check *check) {
    if (check->source && check->source->file_count && own_kernels_can_run(check->route))
        twin_of(check)->last_use = ++twins.uses;
}

/* Gives why the twin cannot run, or NULL. */
static const char *make_ready(struct check *check) {
    if (!check->source || !check->source->file_count)
        return "its program was made from a binary, or by linking";
    if (check->call->origin.expected) return "it was within expected_errors()";
    if (!own_kernels_can_run(check->route))
        return "the library that launches it does not import the functions that checks need";
    struct twin *twin = twin_of(check);
    twin->last_use = ++twins.uses;
    check->from_rewriter = twin->rewrite.for_capsules;
    if (!twin->kernel) return twin->rewrite.gap;
    if (!twin->report) twin->report = report_for(check);
    if (!twin->report) return "the device had no memory left for the checks";
    check->gap = *twin->rewrite.gap ? twin->rewrite.gap : NULL;
    if (!set_arguments(check, twin))
        return "its arguments could not be given to the checked kernel";
    if (*twin->rewrite.follows_pointers && !report_list_svm(check, twin->report, twin->kernel))
        return "it follows pointers, and the memory that they may reach could not be listed";
    check->twin = twin;
    return NULL;
}

void twin_prepare(struct check *check) {
    const char *obstacle = make_ready(check);
    if (obstacle) check->gap = obstacle;
    launching = check->twin ? check : NULL;
    if (check->twin && !check->twin->has_run) coverage_begin_build(check); /* PoCL compiles now */
}

word twin_forward(const struct route *route, enum slot slot, size_t count, word *args) {
    struct check *check = launching;
    if (!check || check->call->args != args) return route_forward(route, slot, count, args);
    launching = NULL;
    word changed[9];
    memcpy(changed, args, count * sizeof *args);
    changed[1].pointer = check->twin->kernel;
    word result = route_forward(route, slot, count, changed);
    if (!result.code) return result;
    /* If the launch itself is at fault, the original gets the driver's own answer. */
    check->twin = NULL;
    check->gap = "with its checks it needs more than the device has for a work-group of that size";
    if (!check->has_guards) check->has_guards = guards_set(check);
    return route_forward(route, slot, count, args);
}

void twin_finish(struct check *check, bool has_completed) {
    launching = NULL;
    coverage_end_build();
    struct twin *twin = check->twin;
    if (!twin) return;
    twin->has_run = true;
    if (has_completed) check->strays = report_read(check, twin->report, &twin->rewrite);
    if (has_completed && check->strays->met_strangers)
        check->gap = "pointers to memory that cltrace does not know";
    if (has_completed && !check->strays->is_lost) return;
    check->gap = "the launch failed, or its checks' report could not be read";
    check->twin = NULL;
    /* What is in it now must never be put down to a later launch. */
    void *report = twin->report;
    for (struct twin *each = twins.all; each < twins.all + MAX_TWINS; each++) {
        if (each->report != report) continue;
        each->report = NULL;
        if (!check->call->context->dead) DRIVE(each->route, clReleaseMemObject, {report});
    }
}

bool twin_has_new_mistake(struct check *check) {
    struct twin *twin = check->twin;
    uint32_t known = twin ? twin->mistake_count : 0;
    for (size_t i = 0; twin && check->strays && i < check->strays->count; i++) {
        uint32_t site = check->strays->all[i].site, at = 0;
        while (at < twin->mistake_count && twin->mistakes[at] != site) at++;
        if (at == twin->mistake_count && at < MAX_MISTAKES)
            twin->mistakes[twin->mistake_count++] = site;
    }
    return twin && twin->mistake_count > known;
}
