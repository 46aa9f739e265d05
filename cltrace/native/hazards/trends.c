/* What has only piled up for minutes. A figure's floor is its lowest value in a window, so the
 * swings of the work itself do not count. */
#include "hazards/trends.h"

#include <string.h>

#include "base/clock.h"
#include "base/recorder.h"
#include "base/text.h"
#include "file/format.h"
#include "file/holdings.h"
#include "hazards/hazards.h"
#include "hazards/held_events.h"
#include "opencl/contexts.h"
#include "opencl/events.h"

enum { WINDOWS = 10, THIRD = WINDOWS / 3, EVENTS = HELD_KINDS, HANDLE_KINDS };
#define MUCH_MEMORY (UINT64_C(64) << 20)

struct trend {
    uint64_t floors[WINDOWS]; /* the newest last, and still open */
    uint64_t base;            /* the floor when it last fell */
    unsigned windows;         /* since then */
};

static const struct {
    const char *name;
    uint64_t many;
} handles[HANDLE_KINDS] = {
    [HELD_CONTEXTS] = {"contexts", 8},   [HELD_QUEUES] = {"queues", 32},
    [HELD_PROGRAMS] = {"programs", 100}, [HELD_KERNELS] = {"kernels", 1000},
    [EVENTS] = {"events", 20000},
};

static struct {
    struct trend memory[MAX_DEVICES], handles[HANDLE_KINDS];
    uint64_t window_ends;
} trends;

void trends_forget(void) { memset(&trends, 0, sizeof trends); }

/* Gives how much it grew over the windows if it is piling up, or 0. */
static uint64_t close_window(struct trend *trend, uint64_t much) {
    const uint64_t *floors = trend->floors, floor = floors[WINDOWS - 1];
    if (!trend->windows || floor < floors[WINDOWS - 2]) trend->base = floor, trend->windows = 0;
    if (++trend->windows < WINDOWS || floor - trend->base < much) return 0;
    uint64_t early = floors[THIRD] - floors[0], late = floor - floors[WINDOWS - 1 - THIRD];
    bool is_steady = early && floors[WINDOWS - 1 - THIRD] > floors[THIRD];
    /* A warm-up slows down. */
    return is_steady && 3 * late >= 2 * early && floor > floors[WINDOWS - 3] ? floor - floors[0]
                                                                             : 0;
}

static void follow(struct trend *trend, uint64_t value, uint64_t much, bool closes,
                   const struct hazard *hazard) {
    uint64_t *floor = &trend->floors[WINDOWS - 1];
    if (value < *floor) *floor = value;
    if (!closes) return;
    uint64_t growth = close_window(trend, much);
    memmove(trend->floors, trend->floors + 1, sizeof trend->floors - sizeof *floor);
    *floor = value;
    if (!growth) return;
    double seconds = (double)((WINDOWS - 1) * recorder.trend_window_ns) / (double)SECOND;
    *hazard_note(hazard) = (struct hazard_tally){1, now_ns(), value, (double)growth / seconds};
}

static void add_holders(const struct hazard *hazard, struct text *json) {
    enum held kind = HELD_BUFFERS;
    while (hazard->what && hazard->what != handles[kind].name) kind++;
    holdings_add_top(kind == HELD_BUFFERS ? hazard->device : ANY_DEVICE, kind, json);
}

void trends_look(uint64_t now) {
    bool closes = now >= trends.window_ends;
    if (closes) trends.window_ends = now + recorder.trend_window_ns;
    for (uint8_t device = 0; device < (uint8_t)MAX_DEVICES; device++) {
        struct memory_figures memory = memory_of(device);
        struct hazard hazard = {"growing_memory", LIKELY, device, .add_holders = add_holders};
        follow(&trends.memory[device], memory.live - memory.pool_held, MUCH_MEMORY, closes,
               &hazard);
    }
    for (unsigned kind = HELD_CONTEXTS; kind < HANDLE_KINDS; kind++) {
        struct hazard hazard = {"growing_handles", LIKELY, context_newest_device(),
                                .what = handles[kind].name};
        hazard.add_holders = kind == EVENTS ? held_events_add_holders : add_holders;
        uint64_t alive = kind == EVENTS ? events_alive() : holdings_alive(kind);
        follow(&trends.handles[kind], alive, handles[kind].many, closes, &hazard);
    }
}
