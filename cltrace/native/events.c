/* The events that the program holds, whether or not their commands have ended. */
#include "recorder.h"

#include <inttypes.h>
#include <stdlib.h>

enum { MAX_EVENTS = 32768, MANY_ARRAYS = 16 };
#define MUCH_PINNED (UINT64_C(256) << 20)

static struct table events = TABLE(4096, MAX_EVENTS, "events");
static struct {
    struct event *spare; /* never freed, so that a launch does not allocate */
    uint64_t unlisted;   /* alive, but beyond the table's room */
    uint64_t pinned, pinned_at_last_look;
    struct event **found; /* for the visitors below */
    size_t found_count;
} held;

struct event *event_find(const void *handle) { return table_find(&events, handle); }

void event_prefetch(const void *handle) { table_prefetch(&events, handle); }

uint64_t events_alive(void) { return events.count + held.unlisted; }

void event_unpin_array(struct event *event) {
    held.pinned -= event->array_size;
    event->array_size = 0;
    if (held.pinned < MUCH_PINNED) held.pinned_at_last_look = 0;
}

static void forget(void *object) {
    struct event *event = object;
    if (event->array_size) event_unpin_array(event);
    table_remove(&events, object);
    event->object.next = (struct object *)held.spare;
    held.spare = event;
}

void events_forget(void) {
    table_each(&events, forget);
    held.unlisted = 0;
}

static void collect(void *event) { held.found[held.found_count++] = event; }

static void collect_if_pinning(void *object) {
    struct event *event = object;
    if (event->array_size && !command_is_unfinished(event->object.handle)) collect(event);
}

/* The caller frees the list. */
static struct event **list(void (*visit)(void *)) {
    held.found = (struct event **)malloc((events.count + 1) * sizeof(void *));
    held.found_count = 0;
    if (held.found) table_each(&events, visit);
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

void events_add_holders(const struct hazard *hazard, struct text *json) {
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
    held.pinned_at_last_look = held.pinned;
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

void event_add(const struct call *call, void *handle) {
    struct event *event = event_find(handle);
    if (event) forget(event); /* its release went unseen */
    event = held.spare ? held.spare : events.count < MAX_EVENTS ? calloc(1, sizeof *event) : NULL;
    held.unlisted += !event;
    if (!event) return;
    held.spare = (struct event *)event->object.next;
    event->object.handle = handle;
    event->queue = call->queue ? call->queue->object.handle : NULL;
    event->references = 1;
    event->line = line_of(&call->origin);
    event->is_awaited = call->body.begin.flags & CALL_BLOCKING;
    clock_copy(&event->clock, &call->extras->clock);
    table_add(&events, &event->object);
    event->array = transfer_host_array(call);
    if (!event->array || !call->route->is_pyopencl || call->origin.expected) return;
    event->array_size = call->body.begin.bytes;
    event->time = call->began;
    held.pinned += event->array_size;
    if (held.pinned >= MUCH_PINNED && held.pinned > held.pinned_at_last_look / 8 * 9)
        look_at_pinned_arrays(call);
}

void after_retain_event(struct call *call) {
    struct event *event = event_find(call->args[0].pointer);
    if (event)
        event->references++;
    else if (held.unlisted)
        held.unlisted++;
}

void before_release_event(struct call *call) {
    struct event *event = event_find(call->args[0].pointer);
    if (event && !--event->references) forget(event);
    if (!event && held.unlisted) held.unlisted--;
}
