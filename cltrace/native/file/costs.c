/* What commands, waits and builds cost, by job and line. As the table fills up, new entries give up
 * their line or kernel, and then their job's name, so that every call is still counted. */
#include "file/costs.h"

#include <string.h>

#include "base/hash.h"
#include "file/format.h"
#include "file/writer.h"

enum {
    INDEX_SIZE = 2 * MAX_COSTS,
    ROOM_WITH_LINES = MAX_COSTS - 1024,
    ROOM_WITH_JOBS = MAX_COSTS - 2 * FIRST_ROUTINE, /* the rest holds every API, in a job and not */
};

static struct {
    uint64_t keys[MAX_COSTS];
    uint16_t index[INDEX_SIZE];
    uint16_t used;
} costs;

void costs_forget(void) {
    if (costs.used) memset(&costs, 0, sizeof costs);
}

struct cost *cost_at(uint16_t number) {
    return (struct cost *)writer_section(SECTION_COSTS) + number;
}

static uint16_t find_or_add(struct cost_key key, unsigned room) {
    uint64_t packed;
    memcpy(&packed, &key, sizeof packed);
    size_t at = hash_of(packed) % INDEX_SIZE;
    for (; costs.index[at]; at = (at + 1) % INDEX_SIZE)
        if (costs.keys[costs.index[at]] == packed) return costs.index[at];
    if (costs.used + 1U >= room) return 0;
    costs.index[at] = ++costs.used;
    costs.keys[costs.used] = packed;
    cost_at(costs.used)->key = key;
    publish(&header->costs_used, costs.used + 1U);
    return costs.used;
}

RARE static uint16_t coarser_number(struct cost_key key) {
    key.kernel_or_site = key.user_site = 0;
    uint16_t number = find_or_add(key, ROOM_WITH_JOBS);
    key.job = key.job ? OTHER_JOBS : 0;
    key.flags = 0;
    return number ? number : find_or_add(key, MAX_COSTS);
}

uint16_t cost_number(struct cost_key key) {
    uint16_t number = find_or_add(key, ROOM_WITH_LINES);
    return number ? number : coarser_number(key);
}
