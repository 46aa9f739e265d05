/* How much of a transfer is the host's work, during which an NVIDIA GPU does nothing for it.
 *
 * The driver moves pageable memory through a pinned buffer, piece by piece, and the copy of one
 * piece overlaps with nothing. No status shows that, so it is estimated from the rates. */
#include "opencl/staging.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/notices.h"
#include "base/text.h"
#include "opencl/api.h"
#include "opencl/buffers.h"
#include "opencl/call.h"
#include "opencl/sampler.h"
#include "opencl/transfers.h"

/* Measured on an H100. Rates are in bytes a nanosecond. */
enum { PIECE = 1 << 20, SUBMIT_NS = 10000, COPY_RATE = 9, USUAL_LINK_RATE = 24 };
#define LINK_PAYLOAD 0.75

enum { MAX_MAPS = 256 };

/* A map is the one way to pinned memory in OpenCL. */
static struct {
    struct map {
        const void *buffer;
        uint32_t number; /* the buffer's, since its handle may be reused */
        uintptr_t start, size;
    } all[MAX_MAPS];
    size_t count;
} maps;

static double link_figure(const char *pci, const char *name) {
    char path[128], text[16] = "";
    (void)snprintf(path, sizeof path, "/sys/bus/pci/devices/%s/%s", pci, name);
    return read_start(path, text, sizeof text - 1) ? (double)strtol(text, NULL, 10) : 0;
}

/* Not the current speed, which drops while the card is idle. */
double staging_link_rate(const char *pci) {
    double gigabits = link_figure(pci, "max_link_speed") * link_figure(pci, "max_link_width");
    return gigabits > 0 ? gigabits / 8 * LINK_PAYLOAD : USUAL_LINK_RATE;
}

static bool is_alive(const struct map *map) {
    const struct buffer *buffer = buffer_find(map->buffer);
    return buffer && buffer->number == map->number;
}

static void forget(size_t at) { maps.all[at] = maps.all[--maps.count]; }

void after_map_buffer(struct call *call) {
    const struct buffer *buffer = buffer_find(call->args[1].pointer);
    if (!buffer || buffer->uses_host_memory || !call->queue || call->queue->device->link_rate == 0)
        return;
    for (size_t at = maps.count == MAX_MAPS ? MAX_MAPS : 0; at--;)
        if (!is_alive(&maps.all[at])) forget(at);
    if (maps.count == MAX_MAPS)
        SAY_ONCE("more than %d maps are open; transfers from further ones get too little time",
                 MAX_MAPS);
    else
        maps.all[maps.count++] = (struct map){buffer->object.handle, buffer->number,
                                              call->result.size, call->body.begin.bytes};
}

void after_unmap(struct call *call) {
    for (size_t at = maps.count; at--;)
        if (maps.all[at].start == call->args[2].size) {
            forget(at);
            return;
        }
}

static bool is_pinned(uintptr_t address) {
    for (const struct map *map = maps.all; map < maps.all + maps.count; map++)
        if (address - map->start < map->size && is_alive(map)) return true;
    return false;
}

uint8_t staging_percent(const struct call *call) {
    if (!call->event || !call->queue || signatures[call->slot].roles[2] != 'B') return 0;
    double link_rate = call->queue->device->link_rate;
    if (link_rate == 0) return 0;
    uintptr_t array = transfer_host_array(call);
    double bytes = (double)call->body.begin.bytes, host_ns = SUBMIT_NS;
    double device_ns = bytes / link_rate;
    if (array && !is_pinned(array)) {
        double piece = bytes < PIECE ? bytes : PIECE;
        host_ns += piece / COPY_RATE;
        device_ns = piece / link_rate + (bytes - piece) / COPY_RATE;
    }
    double whole_ns = host_ns + device_ns;
    return (uint8_t)(100 * host_ns / (whole_ns < SAMPLE_NS ? whole_ns : SAMPLE_NS));
}
