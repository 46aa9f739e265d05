/* Events that the program keeps, and the host's arrays that they keep alive. */
#include "hazards/held_events.h"

#include <stdlib.h>

#include "base/text.h"
#include "file/format.h"
#include "file/names.h"
#include "hazards/hazards.h"
#include "opencl/call.h"
#include "opencl/commands.h"
#include "opencl/events.h"
#include "opencl/transfers.h"

enum { MANY_ARRAYS = 16 };
#define MUCH_PINNED (UINT64_C(256) << 20)

static struct {
    uint64_t pinned_at_last_look;
    struct event **found; /* for the visitors below */
    size_t found_count;
} held;

static void collect(void *event) { held.found[held.found_count++] = event; }

static void collect_if_pinning(void *object) {
    struct event *event = object;
    if (event->array_size && !command_is_unfinished(event->object.handle)) collect(event);
}

/* The caller frees the list. */
static struct event **list(void (*visit)(void *)) {
    held.found = (struct event **)malloc((events_alive() + 1) * sizeof(void *));
    held.found_count = 0;
    if (held.found) events_each(visit);
    return held.found;
}

static bool is_same_line(struct line a, struct line b) {
    return a.site == b.site && a.user_site == b.user_site;
}

/* The line that has a majority, if any has. */
static void add_commonest(const struct hazard *hazard, struct text *json) {
    (void)hazard;
    struct line line = {0};
    size_t lead = 0, count = 0;
    for (size_t i = 0; i < held.found_count; i++) {
        if (!lead) line = held.found[i]->line;
        lead = is_same_line(held.found[i]->line, line) ? lead + 1 : lead - 1;
    }
    for (size_t i = 0; i < held.found_count; i++) count += is_same_line(held.found[i]->line, line);
    text_add(json, "{\"site\":%u,\"user_site\":%u,\"count\":%zu}", line.site, line.user_site,
             count);
}

void held_events_add_holders(const struct hazard *hazard, struct text *json) {
    struct event **all = list(collect);
    add_commonest(hazard, json);
    free((void *)all);
}

static int by_array(const void *left, const void *right) {
    const struct event *a = *(struct event *const *)left, *b = *(struct event *const *)right;
    return (a->array > b->array) - (a->array < b->array);
}

/* pyopencl keeps a transfer's array until its event is waited for or dropped. Many transfers of
 * one array, or of its slices, keep no more than the program does. */
RARE static void look_at_pinned_arrays(const struct call *call) {
    held.pinned_at_last_look = events_pinned_bytes();
    struct event **pinning = list(collect_if_pinning);
    if (!pinning) return;
    qsort((void *)pinning, held.found_count, sizeof(void *), by_array);
    uint64_t arrays = 0, bytes = 0, end = 0, oldest = call->began - 1;
    for (size_t i = 0; i < held.found_count; i++) {
        const struct event *event = pinning[i];
        uint64_t own_end = event->array + event->array_size;
        arrays += event->array > end;
        if (own_end > end) bytes += own_end - (event->array > end ? event->array : end);
        if (own_end > end) end = own_end;
        if (event->time < oldest) oldest = event->time;
    }
    if (arrays >= MANY_ARRAYS && bytes >= MUCH_PINNED) {
        struct hazard_tally *tally =
            hazard_note(&(struct hazard){"growing_handles", LIKELY, call->body.begin.device,
                                         .what = "transfer events", .add_holders = add_commonest});
        double seconds = (double)(call->began - oldest) / (double)SECOND;
        *tally = (struct hazard_tally){1, call->began, bytes, (double)held.found_count / seconds};
    }
    free((void *)pinning);
}

void held_events_note(const struct call *call, struct event *event) {
    if (!call->route->is_pyopencl || !transfer_host_array(call) || call->origin.expected) return;
    if (events_pinned_bytes() < MUCH_PINNED) held.pinned_at_last_look = 0;
    event_pin_array(event, call);
    uint64_t pinned = events_pinned_bytes();
    if (pinned >= MUCH_PINNED && pinned > held.pinned_at_last_look / 8 * 9)
        look_at_pinned_arrays(call);
}
