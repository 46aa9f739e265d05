/* A call that has outlasted its limit gets a note, so that no wrap of the ring can erase the stall.
 * Its history has the status that showed it, and later gains those that say how long it lasted. */
#include "opencl/stalls.h"

#include <string.h>

#include "base/text.h"
#include "file/format.h"
#include "file/notes.h"
#include "file/writer.h"
#include "opencl/calls.h"
#include "process/stops.h"

enum { MAX_STALLS = 512 }; /* as many as can last at once: one a polled queue, and the open calls */

static struct {
    uint64_t newest_call;
    size_t count;
    struct stall {
        uint64_t call, kept_ns; /* its length by the last status in its history */
        uint32_t note;
    } latest[MAX_STALLS];
} stalls;

static struct stall *stall_of(uint64_t call) {
    if (call > stalls.newest_call) return NULL;
    for (size_t i = 0; i < stalls.count && i < MAX_STALLS; i++)
        if (stalls.latest[i].call == call) return &stalls.latest[i];
    return NULL;
}

static uint32_t begin_note(uint64_t call, uint64_t ns) {
    struct text json = TEXT(4);
    text_add(&json, "{}");
    calls_carry_recent();
    uint32_t note = note_write(&json, WORTH_STALL);
    stalls.latest[stalls.count++ % MAX_STALLS] = (struct stall){call, ns, note};
    if (call > stalls.newest_call) stalls.newest_call = call;
    return note;
}

void stalls_report(const union body *status, uint64_t since, uint64_t now, uint64_t limit_ns) {
    uint64_t call = status->status.calls[0], ns = stops_note_if_stalled(since, now, limit_ns);
    struct stall *known = ns ? stall_of(call) : NULL;
    uint32_t new_note = ns && !known ? begin_note(call, ns) : 0;
    writer_append(now, call, status);
    if (new_note) note_keep_history(new_note);
    if (!known || ns < 2 * known->kept_ns) return;
    known->kept_ns = ns;
    note_add_to_history(known->note);
}

void stalls_keep_ending(uint64_t call) {
    const struct stall *stall = stall_of(call);
    if (stall) note_add_to_history(stall->note);
}

void stalls_in_child(void) { memset(&stalls, 0, sizeof stalls); }
