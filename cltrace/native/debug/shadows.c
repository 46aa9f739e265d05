/* Copies of the buffers that kernels are given, mapped in the capsule's file, so that they outlive
 * the context and the process. A buffer is copied again only if something may have written it. */
#include "debug/shadows.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "base/lock.h"
#include "base/text.h"
#include "debug/check.h"
#include "file/mappings.h"
#include "hazards/accesses.h"
#include "opencl/buffers.h"
#include "opencl/kernels.h"
#include "opencl/routes.h"

enum { ALIGNMENT = 1 << 16 /* suits any page size */, CHUNK = 4 << 20 };

static struct {
    struct shadow all[2 * MAX_ARGUMENTS];
    size_t count;
    uint64_t size;
} shadows;

uint64_t shadows_end(void) { return ALIGNMENT + shadows.size; }

void shadows_in_child(void) {
    while (shadows.count) mapping_close(shadows.all[--shadows.count].contents);
    shadows.size = 0;
}

void shadows_drop(void) {
    for (struct shadow *each = shadows.all; each < shadows.all + shadows.count; each++) {
        mapping_close(each->contents);
        lock();
        buffer_unmention(each->buffer);
        unlock();
    }
    shadows.count = shadows.size = 0;
}

static uint64_t room_for(uint64_t size) { return (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT; }

/* Its own, or that of a buffer of about its size which has been released. */
static struct shadow *reuse(const struct checked_argument *argument) {
    struct shadow *found = NULL;
    lock();
    for (struct shadow *each = shadows.all; each < shadows.all + shadows.count; each++) {
        bool fits = argument->size <= each->room && each->room <= 2 * room_for(argument->size);
        bool is_own = each->buffer == argument->buffer;
        if (fits && is_own && (!each->is_wanted || each->handle == argument->handle)) {
            found = each;
            break;
        }
        if (fits && !each->buffer->pins && !each->is_wanted) found = each;
    }
    unlock();
    return found;
}

static struct shadow *append(int file, uint64_t size, uint64_t room) {
    struct shadow shadow = {.offset = shadows_end(), .room = room_for(size)};
    if (shadows.count == LENGTH(shadows.all) || shadows.size + shadow.room > room) return NULL;
    shadow.contents = mapping_open(file, (off_t)shadow.offset, shadow.room);
    if (!shadow.contents) return NULL;
    shadows.size += shadow.room;
    shadows.all[shadows.count] = shadow;
    return &shadows.all[shadows.count++];
}

/* Gives whether each argument up to `largest` has a place. */
static bool place(struct check *check, int file, uint64_t room, uint64_t largest) {
    bool is_whole = true;
    for (size_t i = 0; i < shadows.count; i++) shadows.all[i].is_wanted = false;
    for (uint32_t i = 0; i < check->count; i++) {
        struct checked_argument *argument = &check->arguments[i];
        argument->shadow = NULL;
        if (!argument->buffer || argument->unsaved || room_for(argument->size) > largest) continue;
        struct shadow *shadow = reuse(argument);
        argument->shadow = shadow = shadow ? shadow : append(file, argument->size, room);
        is_whole &= shadow != NULL;
        if (!shadow) continue;
        bool is_same = shadow->buffer == argument->buffer && shadow->handle == argument->handle &&
                       shadow->size == argument->size;
        if (!is_same || !argument->version || shadow->version != argument->version)
            shadow->is_valid = false;
        lock();
        argument->buffer->mentions++;
        buffer_unmention(shadow->buffer);
        unlock();
        shadow->buffer = argument->buffer;
        shadow->handle = argument->handle;
        shadow->size = argument->size;
        shadow->version = argument->version;
        shadow->is_wanted = true;
    }
    return is_whole;
}

static bool read_part(const struct check *check, const struct checked_argument *argument,
                      uint64_t offset, uint64_t size, char *into) {
    const struct route *route = check->route;
    word queue = {check->queue}, blocking = {.size = 1};
    if (argument->image.type)
        return !DRIVE(route, clEnqueueReadImage, queue, {argument->handle}, blocking,
                      {(size_t[3]){0}}, {.sizes = argument->image.region}, {0}, {0}, {into}, {0},
                      {NULL}, {NULL})
                    .code;
    if (argument->is_svm)
        return !DRIVE(route, clEnqueueSVMMemcpy, queue, blocking, {into},
                      {(char *)argument->handle + offset}, {.size = size}, {0}, {NULL}, {NULL})
                    .code;
    /* The padded buffer can be read whatever the program's flags forbid. */
    word from = {argument->padded ? argument->padded : argument->handle};
    offset += argument->padded ? GUARD_SIZE : 0;
    return !DRIVE(route, clEnqueueReadBuffer, queue, from, blocking, {.size = offset},
                  {.size = size}, {into}, {0}, {NULL}, {NULL})
                .code;
}

void shadows_refresh(struct check *check, int file, uint64_t room) {
    uint64_t needed = 0, count = 0;
    for (uint32_t i = 0; i < check->count; i++)
        if (check->arguments[i].buffer) needed += room_for(check->arguments[i].size), count++;
    /* Small arguments, such as tables of indexes, are worth keeping without the rest. */
    uint64_t largest = needed > room ? room / count : room;
    if (!place(check, file, room, largest)) {
        shadows_drop();
        place(check, file, room, largest);
    }
    for (uint32_t i = 0; i < check->count; i++) {
        struct checked_argument *argument = &check->arguments[i];
        struct shadow *shadow = argument->shadow;
        if (!shadow && argument->buffer && !argument->unsaved)
            check->contents_lost = "above CLTRACE_CAPSULE_MB, or half of the disk's free space";
        if (shadow && !shadow->is_valid)
            shadow->is_valid = read_part(check, argument, 0, argument->size, shadow->contents);
        if (!shadow || (shadow->is_valid && !mapping_is_detached(shadow->contents))) continue;
        argument->shadow = NULL;
        shadow->is_wanted = false;
        check->contents_lost = shadow->is_valid ? "lost, since the disk was full or the file cut"
                                                : "in memory that the host may not read";
    }
}

static void add_changes(struct effect *effect, uint64_t offset, const char *now, const char *before,
                        size_t size) {
    size_t head = same_start(now, before, size);
    if (head == size) return;
    if (!effect->end) effect->start = offset + head;
    effect->end = offset + size - same_end(now, before, size);
    for (size_t at = 0; at + 4 <= size; at += 4)
        effect->bytes += memcmp(now + at, before + at, 4) != 0 ? 4 : 0;
}

void shadows_compare(struct check *check) {
    char *chunk = malloc(CHUNK);
    for (uint32_t i = 0; chunk && i < check->count; i++) {
        const struct checked_argument *argument = &check->arguments[i];
        struct effect *effect = &check->effects[i];
        effect->is_known = argument->shadow && argument->is_writable && !argument->image.type;
        for (uint64_t at = 0; effect->is_known && at < argument->size; at += CHUNK) {
            size_t size = argument->size - at < CHUNK ? argument->size - at : CHUNK;
            effect->is_known = read_part(check, argument, at, size, chunk);
            add_changes(effect, at, chunk, argument->shadow->contents + at, size);
            effect->is_known &= !mapping_is_detached(argument->shadow->contents);
        }
    }
    free(chunk);
}

static void erase(int file, const struct shadow *shadow, uint64_t from) {
    if (from < shadow->room &&
        fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)(shadow->offset + from),
                  (off_t)(shadow->room - from)))
        memset(shadow->contents + from, 0, shadow->room - from);
}

/* A capsule should hold nothing of the user's but its own launch's. */
void shadows_erase_others(const struct check *check, int file) {
    for (size_t i = 0; i < shadows.count; i++) shadows.all[i].is_wanted = false;
    for (uint32_t i = 0; i < check->count; i++)
        if (check->arguments[i].shadow) check->arguments[i].shadow->is_wanted = true;
    for (struct shadow *each = shadows.all; each < shadows.all + shadows.count; each++)
        erase(file, each, each->is_wanted ? each->size : 0);
}
