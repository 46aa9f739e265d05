/* Counts how each launch was checked, in the table of hazards, so that silence claims no more than
 * that. cltrace/debug/unchecked.py puts it in words. */
#include "debug/coverage.h"

#include "base/lock.h"
#include "debug/check.h"
#include "debug/checks.h"
#include "file/format.h"
#include "file/writer.h"
#include "hazards/hazards.h"
#include "opencl/call.h"

enum { MAX_KERNELS_NAMED = 48 }; /* real hazards need the room */

static bool may_name(uint16_t kernel) {
    static uint16_t named[MAX_KERNELS_NAMED];
    static size_t count;
    for (size_t i = 0; i < count; i++)
        if (named[i] == kernel) return true;
    if (count == MAX_KERNELS_NAMED) return false;
    named[count++] = kernel;
    return true;
}

void coverage_note_launch(const struct check *check) {
    const struct begin_body *begin = &check->call->body.begin;
    struct actor actor = {.kernel = begin->kernel, .api = begin->api};
    struct hazard hazard = {.cause = "unchecked", .confidence = POSSIBLE, .device = begin->device};
    hazard.what = check_is_full(check) ? "nothing"
                  : check->twin        ? "part"
                  : check->is_chosen   ? "all"
                                       : "not_chosen";
    if (check->gap && may_name(begin->kernel)) {
        hazard.actors[0] = &actor;
        hazard.type = check->gap;
    }
    hazard_note(&hazard);
    for (uint32_t i = 0; !check->twin && check->is_chosen && i < check->count; i++) {
        const struct checked_argument *argument = &check->arguments[i];
        if (argument->unguarded) check_note_gap(check->call, argument->unguarded, argument->buffer);
    }
}

static struct hazard_tally *building;

void coverage_begin_build(const struct check *check) {
    const struct begin_body *begin = &check->call->body.begin;
    lock();
    building = hazard_note(&(struct hazard){"unchecked", POSSIBLE, begin->device, .what = "build"});
    building->amount = begin->kernel;
    unlock();
}

void coverage_end_build(void) {
    if (!building) return;
    lock();
    if (header) building->count--;
    building = NULL;
    unlock();
}
