/* Who holds a device's memory: its live, peak and pooled bytes, and the live objects of each line.
 * The figures are kept here and copied to the file, since a forked child starts from them. */
#include "file/holdings.h"

#include <inttypes.h>

#include "base/hash.h"
#include "base/text.h"
#include "file/format.h"
#include "file/jobs.h"
#include "file/names.h"
#include "file/writer.h"

enum { INDEX_SIZE = 2 * MAX_HOLDINGS, TOP_LINES = 8 };

static struct {
    struct memory_figures memory[MAX_DEVICES];
    struct holding lines[MAX_HOLDINGS];
    uint16_t index[INDEX_SIZE]; /* a position in `lines`, plus 1 */
    uint16_t used;
    uint64_t alive[HELD_KINDS];
} holdings;

static void publish_line(uint16_t number) {
    if (!header) return;
    ((struct holding *)writer_section(SECTION_HOLDINGS))[number] = holdings.lines[number];
    publish(&header->holdings_used, holdings.used);
}

void holdings_publish(void) {
    for (uint16_t number = 0; number < holdings.used; number++) publish_line(number);
    for (size_t device = 0; device < MAX_DEVICES; device++)
        header->memory[device] = holdings.memory[device];
}

static uint64_t key_of(const struct holding *line) {
    return (uint64_t)line->job << 48 | (uint64_t)line->site << 32 |
           (uint64_t)line->user_site << 16 | (uint64_t)line->device << 8 | line->kind;
}

static uint16_t find_or_add(struct holding line) {
    size_t at = hash_of(key_of(&line)) % INDEX_SIZE;
    for (; holdings.index[at]; at = (at + 1) % INDEX_SIZE)
        if (key_of(&holdings.lines[holdings.index[at] - 1]) == key_of(&line))
            return holdings.index[at] - 1;
    /* Jobs crowd out no line, and the last entries are kept for "no line", on every device. */
    if (line.job && holdings.used >= MAX_HOLDINGS / 2) {
        line.job = 0;
        return find_or_add(line);
    }
    if ((line.site || line.user_site) && holdings.used >= MAX_HOLDINGS - HELD_KINDS * MAX_DEVICES)
        return find_or_add((struct holding){.device = line.device, .kind = line.kind});
    holdings.lines[holdings.used] = line;
    holdings.index[at] = ++holdings.used;
    return holdings.used - 1;
}

uint16_t holding_number(uint8_t device, enum held kind, struct line made) {
    return find_or_add(
        (struct holding){device, (uint8_t)kind, made.site, .user_site = made.user_site});
}

uint16_t holding_of_buffers(uint8_t device, struct line made, uint8_t job) {
    return find_or_add(
        (struct holding){device, HELD_BUFFERS, made.site, made.user_site, .job = job});
}

/* Comes before the device's own figures change. A new peak then costs no walk over the lines:
 * each notes what it held at the peak only when it next changes. */
void holding_change_bytes(uint16_t number, int count, uint64_t bytes, bool is_pooled) {
    struct holding *line = &holdings.lines[number];
    uint64_t peak = holdings.memory[line->device].peak;
    if (line->peak != peak) line->at_peak = line->bytes, line->peak = peak;
    line->bytes += (uint64_t)count * bytes;
    if (is_pooled) line->pooled += (uint64_t)count * bytes;
    if (line->job) jobs_change_bytes(line->job, count * (int64_t)bytes);
    holding_change(number, count);
}

void holding_change(uint16_t number, int count) {
    holdings.lines[number].count += (uint64_t)count;
    holdings.alive[holdings.lines[number].kind] += (uint64_t)count;
    publish_line(number);
}

uint64_t holdings_alive(enum held kind) { return holdings.alive[kind]; }

void memory_change(uint8_t device, int64_t live, int64_t pool_held) {
    struct memory_figures *figures = &holdings.memory[device];
    figures->live += (uint64_t)live;
    figures->pool_held += (uint64_t)pool_held;
    if (figures->live > figures->peak) figures->peak = figures->live;
    if (header) header->memory[device] = *figures;
}

struct memory_figures memory_of(uint8_t device) { return holdings.memory[device]; }

static bool outweighs(const struct holding *line, const struct holding *other) {
    return line->bytes != other->bytes ? line->bytes > other->bytes : line->count > other->count;
}

static bool is_same_line(const struct holding *one, const struct holding *other) {
    return one->site == other->site && one->user_site == other->user_site &&
           one->device == other->device && one->kind == other->kind;
}

/* A line has an entry for each job. Gives false for all but the first that holds anything. */
static bool add_up_line(const struct holding *entry, struct holding *sum) {
    *sum = *entry;
    for (const struct holding *each = holdings.lines; each < holdings.lines + holdings.used;
         each++) {
        if (each == entry || !each->count || !is_same_line(each, entry)) continue;
        if (each < entry) return false;
        sum->count += each->count;
        sum->bytes += each->bytes;
    }
    return true;
}

void holdings_add_top(uint8_t device, enum held kind, struct text *json) {
    struct holding top[TOP_LINES + 1], sum;
    size_t count = 0;
    for (struct holding *line = holdings.lines; line < holdings.lines + holdings.used; line++) {
        if (!line->count || line->kind != kind ||
            (device != ANY_DEVICE && line->device != device) || !add_up_line(line, &sum))
            continue;
        size_t at = count;
        for (; at && outweighs(&sum, &top[at - 1]); at--) top[at] = top[at - 1];
        top[at] = sum;
        count += count < TOP_LINES;
    }
    for (size_t i = 0; i < count; i++)
        text_add(json,
                 "%s{\"site\":%u,\"user_site\":%u,\"count\":%" PRIu64 ",\"bytes\":%" PRIu64 "}",
                 i ? "," : "", top[i].site, top[i].user_site, top[i].count, top[i].bytes);
}

void holdings_describe(uint8_t device, struct text *json) {
    text_add(json, ",\"allocations\":[");
    holdings_add_top(device, HELD_BUFFERS, json);
    text_add(json, "],\"contexts\":[");
    holdings_add_top(device, HELD_CONTEXTS, json);
    text_add(json, "]");
}
