/* The time in which a device had nothing to do, by the two lines that it lay between. It is
 * sampled like the commands' time, so gaps far shorter than a sample still add up truly. */
#include "opencl/idle.h"

#include <string.h>

#include "file/format.h"
#include "file/names.h"
#include "file/writer.h"
#include "opencl/call.h"
#include "opencl/charges.h"
#include "opencl/commands.h"
#include "opencl/contexts.h"
#include "opencl/sampler.h"
#include "process/origin.h"
#include "process/stops.h"

struct activity {
    struct line previous, latest; /* of the last two commands */
    uint64_t latest_began;
    uint64_t idle_since; /* the sample that first found nothing running, or 0 */
    bool is_busy;        /* in the present round of sampling */
};

static struct {
    struct activity devices[MAX_DEVICES];
    uint16_t gaps_used;
} idle;

void idle_forget(void) { memset(&idle, 0, sizeof idle); }

static void count_gap(uint8_t device, struct line after, struct line until, uint64_t ns) {
    struct gap *gaps = writer_section(SECTION_GAPS), *gap = gaps;
    bool has_line = after.site || until.site;
    struct gap key = {device,
                      has_line && charges_are_for_start_up(),
                      {0},
                      after.site,
                      after.user_site,
                      until.site,
                      until.user_site,
                      0};
    while (gap < gaps + idle.gaps_used && memcmp(gap, &key, offsetof(struct gap, ns)) != 0) gap++;
    if (gap == gaps + idle.gaps_used) {
        /* The last entries are kept for "no line", on every device. */
        if (idle.gaps_used >= MAX_GAPS - MAX_DEVICES && has_line) {
            count_gap(device, (struct line){0}, (struct line){0}, ns);
            return;
        }
        if (idle.gaps_used == MAX_GAPS) return;
        *gap = key;
        publish(&header->gaps_used, ++idle.gaps_used);
    }
    gap->ns += ns;
}

/* As many samples as would have fallen into it, had the sampler never dozed. */
static void end_gap(uint8_t device, uint64_t now) {
    struct activity *activity = &idle.devices[device];
    uint64_t since = activity->idle_since;
    if (since < stops_resumed_at()) since = stops_resumed_at();
    uint64_t samples = 1 + (now > since ? (now - since) / SAMPLE_NS : 0);
    count_gap(device, activity->previous, activity->latest, samples * SAMPLE_NS);
    activity->idle_since = 0;
}

void idle_note_call(const struct call *call) {
    const struct begin_body *begin = &call->body.begin;
    bool is_work =
        (begin->api != API_OTHER && begin->api < API_clEnqueueAcquireGLObjects) ||
        (begin->api >= API_clEnqueueMemcpyINTEL && begin->api <= API_clEnqueueCommandBufferKHR);
    if (!is_work || !commands_can_track(call->queue)) return;
    struct activity *activity = &idle.devices[begin->device];
    activity->previous = activity->latest;
    activity->latest = line_of(&call->origin);
    activity->latest_began = call->began;
    if (activity->idle_since) end_gap(begin->device, call->began);
}

void idle_note_busy(const struct queue *queue) {
    idle.devices[queue->device->number].is_busy = true;
}

void idle_after_round(uint64_t round_began) {
    for (size_t device = 0; device < MAX_DEVICES; device++) {
        struct activity *activity = &idle.devices[device];
        if (!activity->latest_began) continue;
        bool was_busy = activity->is_busy;
        activity->is_busy = false;
        if (!was_busy && !activity->idle_since) activity->idle_since = round_began;
        /* A command that waited for a flush has started, or one came during the round. */
        if (activity->idle_since && (was_busy || activity->latest_began >= round_began))
            end_gap((uint8_t)device, round_began);
    }
}
