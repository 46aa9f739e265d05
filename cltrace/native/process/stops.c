/* Tells a stopped process from one whose sampler hangs in the driver. A stop is a second in which
 * none of the recorder's code has run; so while the sampler has work, a second thread that never
 * enters the driver shows that the process still runs. When idle, that thread never wakes. */
#include "process/stops.h"

#include <pthread.h>
#include <string.h>
#include <time.h>

#include "base/clock.h"
#include "base/lock.h"
#include "base/recorder.h"
#include "base/threads.h"
#include "file/format.h"
#include "file/notes.h"
#include "file/writer.h"

#define STOPPED_NS SECOND
#define TICK_NS (250 * MILLISECOND)

static struct {
    struct wakeup wakeup;
    bool is_watching, has_thread, is_needed, is_parked;
    uint64_t awake_at, resumed_at, polling_since, polling_limit_ns;
} stops;

uint64_t stops_look(void) {
    uint64_t now = now_ns();
    if (stops.is_watching && now - stops.awake_at > STOPPED_NS) {
        header->stops++;
        header->stopped_ns += now - stops.awake_at;
        header->resumed_at = stops.resumed_at = now;
    }
    stops.awake_at = now;
    publish(&header->awake_at, stops.is_watching && stops.has_thread ? now : 0);
    return now;
}

uint64_t stops_resumed_at(void) { return stops.resumed_at; }

void stops_beat(void) {
    uint64_t wall = clock_ns(CLOCK_REALTIME), now = stops_look();
    /* The two must be of one moment, and the stop may have come between them. */
    if (stops.resumed_at == now) wall = clock_ns(CLOCK_REALTIME);
    writer_beat(now, wall);
}

static double from_binary16(uint16_t bits) {
    unsigned exponent = bits >> 10 & 31, fraction = bits & 1023;
    uint64_t units = exponent ? (uint64_t)(1024 + fraction) << (exponent - 1) : fraction;
    return (double)units / (1 << 24);
}

uint64_t stops_limit_ns(uint16_t of_job) {
    double seconds = of_job ? from_binary16(of_job) : recorder.stall_seconds;
    return (uint64_t)((seconds < 1e9 ? seconds : 1e9) * (double)SECOND);
}

uint64_t stops_note_if_stalled(uint64_t since, uint64_t now, uint64_t limit_ns) {
    if (since < stops_resumed_at()) since = stops_resumed_at();
    if (now <= since || now - since < limit_ns) return 0;
    notes_raise_gravity(GRAVITY_STALL);
    return now - since;
}

/* If a query hangs, the heartbeat stops, and this cell tells readers why. */
void stops_note_polling(uint64_t since, uint64_t limit_ns) {
    header->polling_since = stops.polling_since = since;
    stops.polling_limit_ns = limit_ns;
}

static void watch(void *unused) {
    (void)unused;
    pthread_setname_np(pthread_self(), "cltrace-watch");
    lock();
    while (stops.is_watching) {
        uint64_t now = stops_look(), polling_since = stops.polling_since;
        if (polling_since) stops_note_if_stalled(polling_since, now, stops.polling_limit_ns);
        stops.is_parked = !stops.is_needed && !polling_since;
        stops.is_needed = false;
        sleep_until_woken(&stops.wakeup, stops.is_parked ? INT64_MAX : TICK_NS);
    }
    stops.has_thread = stops.is_parked = false;
    unlock();
}

/* Without the thread, readers take any long poll for a hang, and this file takes it for a stop. */
void stops_watch(void) {
    stops.awake_at = now_ns();
    stops.is_watching = true;
    if (!stops.has_thread) stops.has_thread = !thread_start(watch, NULL);
}

void stops_unwatch(void) {
    stops.is_watching = false;
    if (stops.has_thread) wake(&stops.wakeup);
}

void stops_expect_driver(void) {
    stops.is_needed = true;
    if (stops.is_parked) wake(&stops.wakeup);
    stops.is_parked = false;
}

void stops_in_child(void) { memset(&stops, 0, sizeof stops); }
