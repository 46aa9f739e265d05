/* Counts that outlive the ring: of calls by kernel and size, and of errors. As a table fills up,
 * new entries grow coarser, so that every call is still counted somewhere. */
#include "file/totals.h"

#include <math.h>
#include <string.h>

#include "base/hash.h"
#include "base/notices.h"
#include "file/format.h"
#include "file/writer.h"

enum {
    INDEX_SIZE = 2 * MAX_TOTALS,
    ROOM_WITH_SIZES = MAX_TOTALS - 3072,
    ROOM_WITH_KERNELS = MAX_TOTALS - 1024,
    ROOM_WITH_DEVICES = MAX_TOTALS - 512, /* the rest holds every API, expected and not */
};

static struct {
    struct {
        uint64_t key;
        uint16_t number;
    } index[INDEX_SIZE];
    struct recent {
        uint64_t facts[6];
        uint16_t number;
    } recent[64];
    uint16_t used, counters_used;
} totals;

void totals_forget(void) {
    if (totals.used) memset(&totals, 0, sizeof totals);
    totals.counters_used = 0;
}

struct total *total_at(uint16_t number) {
    return (struct total *)writer_section(SECTION_TOTALS) + number;
}

/* ceil(4 * log2(size)), as the readers work it out, in 9 bits. */
static uint64_t step_of(double size) {
    static const double quarters[] = {1, 1.189207115002721, 1.4142135623730951, 1.681792830507429};
    if (isnan(size)) return 511;
    if (size <= 1) return 0;
    if (size >= 0x1p63) return 510;
    uint64_t doublings = 63 - (uint64_t)__builtin_clzll((uint64_t)size), step = 4 * doublings;
    double rest = size / (double)(UINT64_C(1) << doublings);
    for (size_t i = 0; i < LENGTH(quarters); i++) step += rest > quarters[i];
    return step;
}

struct subject {
    uint8_t api, device, expected, sized;
    uint16_t kernel;
};

static uint16_t find_or_add(struct subject kind, uint64_t steps, const double *sizes,
                            unsigned room) {
    uint64_t key = steps << 32 | (uint64_t)kind.kernel << 16 | (uint64_t)kind.api << 8 |
                   (uint64_t)kind.device << 2 | (uint64_t)kind.expected << 1 | kind.sized;
    size_t at = hash_of(key) % INDEX_SIZE;
    for (; totals.index[at].number; at = (at + 1) % INDEX_SIZE)
        if (totals.index[at].key == key) return totals.index[at].number;
    if (totals.used + 1U >= room) return 0;
    struct total total = {kind.api, kind.device, kind.expected, kind.sized, .kernel = kind.kernel};
    for (size_t i = 0; i < DIMENSION_COUNT; i++)
        total.smallest[i] = total.largest[i] = kind.sized ? sizes[i] : NAN;
    totals.index[at].key = key;
    totals.index[at].number = ++totals.used;
    *total_at(totals.used) = total;
    publish(&header->totals_used, totals.used + 1U);
    return totals.used;
}

__attribute__((noinline)) static uint16_t look_up(const struct begin_body *call) {
    double sizes[DIMENSION_COUNT] = {(double)call->bytes, NAN, call->job_size};
    const uint64_t *items = call->global_size;
    if (call->api == API_clEnqueueNDRangeKernel)
        sizes[DIMENSION_WORK_ITEMS] = (double)items[0] * (double)items[1] * (double)items[2];
    uint64_t steps = step_of(sizes[0]) << 18 | step_of(sizes[1]) << 9 | step_of(sizes[2]);
    struct subject kind = {call->api, call->device, call->expected, true, call->kernel};
    uint16_t number = find_or_add(kind, steps, sizes, ROOM_WITH_SIZES);
    if (number) {
        struct total *total = total_at(number);
        for (size_t i = 0; i < DIMENSION_COUNT; i++) {
            if (sizes[i] < total->smallest[i]) total->smallest[i] = sizes[i];
            if (sizes[i] > total->largest[i]) total->largest[i] = sizes[i];
        }
        return number;
    }
    kind.sized = false;
    number = find_or_add(kind, 0, sizes, ROOM_WITH_KERNELS);
    if (number) return number;
    SAY_ONCE("there is no room for more totals; further kernels are counted as other");
    kind.kernel = 0;
    number = find_or_add(kind, 0, sizes, ROOM_WITH_DEVICES);
    kind.device = 0;
    return number ? number : find_or_add(kind, 0, sizes, MAX_TOTALS);
}

/* Loops repeat their calls exactly. */
uint16_t total_number(const struct begin_body *call) {
    const uint64_t *items = call->global_size;
    uint64_t kind = (uint64_t)call->kernel << 24 | (uint64_t)call->api << 16 |
                    (uint64_t)call->device << 8 | call->expected;
    uint64_t facts[] = {kind, call->bytes, items[0], items[1], items[2], 0}, differences = 0;
    memcpy(&facts[5], &call->job_size, sizeof call->job_size); /* it is often NaN */
    struct recent *recent = &totals.recent[(call->kernel * 5U + call->api) % LENGTH(totals.recent)];
    for (size_t i = 0; i < LENGTH(facts); i++) differences |= facts[i] ^ recent->facts[i];
    if (differences || !recent->number) {
        memcpy(recent->facts, facts, sizeof facts);
        recent->number = look_up(call);
    }
    return recent->number;
}

static bool count_if_known(struct counter kind) {
    struct counter *counters = writer_section(SECTION_COUNTERS);
    for (struct counter *each = counters; each < counters + totals.counters_used; each++)
        if (memcmp(each, &kind, offsetof(struct counter, count)) == 0) {
            each->count++;
            return true;
        }
    return false;
}

void totals_count_error(uint8_t device, uint8_t api, bool expected, int32_t code) {
    struct counter kind = {device, api, expected, 0, code, 1};
    if (count_if_known(kind)) return;
    /* The last two counters take all that has no room. */
    if (totals.counters_used >= MAX_COUNTERS - 2) {
        SAY_ONCE("there is no room for more kinds of error; further ones are counted as other");
        kind = (struct counter){0, 0, expected, 0, 0, 1};
    }
    if (count_if_known(kind) || totals.counters_used == MAX_COUNTERS) return;
    ((struct counter *)writer_section(SECTION_COUNTERS))[totals.counters_used] = kind;
    publish(&header->counters_used, ++totals.counters_used);
}
