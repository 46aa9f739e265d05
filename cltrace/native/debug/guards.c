/* Guard zones. The program's buffer is really a sub-buffer in the middle of a padded one, and is
 * made to answer as if it were not. An entry lasts until the driver destroys its buffer. */
#include "debug/guards.h"

#include <stdlib.h>
#include <string.h>

#include "base/lock.h"
#include "base/recorder.h"
#include "base/table.h"
#include "base/text.h"
#include "debug/check.h"
#include "debug/types.h"
#include "opencl/api.h"
#include "opencl/routes.h"

enum {
    MAX_GUARDED = 1 << 16,
    DEVICE_FLAGS = CL_MEM_READ_WRITE | CL_MEM_WRITE_ONLY | CL_MEM_READ_ONLY,
    HOST_FLAGS = CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_NO_ACCESS,
    GUARDABLE_FLAGS = DEVICE_FLAGS | HOST_FLAGS | CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR,
};

struct guarded {
    struct object object;
    const struct route *route;
    void *held;   /* one reference: to the padded buffer, or for a sub-buffer to its parent */
    bool is_part; /* a sub-buffer that the program made */
    size_t size, origin, host_flags;
    bool is_image; /* a part that images.c has made; `host_flags` are those that it lacks */
};

static struct table guarded = TABLE(4096, MAX_GUARDED, "buffers with guard zones");
static struct object *unused; /* a driver must not be called from its own callback */

void *guards_around(const void *handle) {
    const struct guarded *entry = table_find(&guarded, handle);
    return entry && !entry->is_part ? entry->held : NULL;
}

static struct guarded find(const void *handle) {
    lock();
    const struct guarded *entry = table_find(&guarded, handle);
    struct guarded copy = entry ? *entry : (struct guarded){0};
    unlock();
    return copy;
}

static void when_destroyed(void *handle, void *entry) {
    (void)handle;
    if (recorder.exiting) return;
    lock();
    table_remove(&guarded, entry);
    ((struct object *)entry)->next = unused;
    unused = entry;
    unlock();
}

void guards_release_unused(void) {
    while (!recorder.exiting) {
        lock();
        struct guarded *entry = (struct guarded *)unused;
        if (entry) unused = entry->object.next;
        unlock();
        if (!entry) return;
        DRIVE(entry->route, clReleaseMemObject, {entry->held});
        free(entry);
    }
}

void guards_in_child(void) { unused = NULL; }

static bool remember(struct guarded facts) {
    struct guarded *entry = malloc(sizeof *entry);
    if (!entry) return false;
    *entry = facts;
    if (DRIVE(facts.route, clSetMemObjectDestructorCallback, {facts.object.handle},
              {when_destroyed}, {entry})
            .code) {
        free(entry);
        return false;
    }
    lock();
    table_add(&guarded, &entry->object);
    unlock();
    return true;
}

static void *part_of(const struct route *route, void *padded, size_t flags, size_t origin,
                     size_t size, int32_t *error) {
    size_t region[] = {GUARD_SIZE + origin, size};
    return DRIVE(route, clCreateSubBuffer, {padded}, {.size = flags},
                 {.size = CL_BUFFER_CREATE_TYPE_REGION}, {region}, {error})
        .pointer;
}

/* The padded buffer has no host flags, so that its zones can be read and written. */
static void *make_guarded(const struct route *route, void *context, size_t flags, size_t size,
                          const void *host) {
    size_t padded_size = size + 2UL * GUARD_SIZE;
    char *copy = host ? calloc(1, padded_size) : NULL;
    if (host && !copy) return NULL;
    if (host) memcpy(copy + GUARD_SIZE, host, size);
    void *padded = DRIVE(route, clCreateBuffer, {context}, {.size = flags & ~(size_t)HOST_FLAGS},
                         {.size = padded_size}, {copy}, {NULL})
                       .pointer;
    free(copy);
    if (!padded) return NULL;
    void *made = part_of(route, padded, flags & (DEVICE_FLAGS | HOST_FLAGS), 0, size, NULL);
    struct guarded facts = {{made, NULL}, route, padded, false, size, 0, flags & HOST_FLAGS, false};
    if (made && remember(facts)) return made;
    if (made) DRIVE(route, clReleaseMemObject, {made});
    DRIVE(route, clReleaseMemObject, {padded});
    return NULL;
}

/* Whatever is amiss, the driver gets the program's own call, and gives its own answer. */
word guards_make_buffer(const struct route *route, enum slot slot, size_t count, word *args) {
    guards_release_unused();
    const word *last = args + count - 4;
    size_t flags = last[0].size, size = last[1].size, host_flags = flags & HOST_FLAGS;
    bool has_properties = count == 6 && args[1].sizes && *args[1].sizes;
    bool is_plain = !has_properties && !(flags & ~(size_t)GUARDABLE_FLAGS) &&
                    !(host_flags & (host_flags - 1)) && size && size < SIZE_MAX / 2 &&
                    !last[2].pointer == !(flags & CL_MEM_COPY_HOST_PTR);
    bool is_possible = route->next[SLOT_clCreateBuffer] && route->next[SLOT_clCreateSubBuffer] &&
                       route->next[SLOT_clSetMemObjectDestructorCallback];
    lock();
    bool has_room = guarded.count < guarded.limit;
    unlock();
    void *made = is_plain && is_possible && has_room && recorder.enabled
                     ? make_guarded(route, args[0].pointer, flags, size, last[2].pointer)
                     : NULL;
    if (!made) return route_forward(route, slot, count, args);
    if (last[3].error) *last[3].error = 0;
    return (word){made};
}

/* The padded buffer has neither the size nor the host flags that such a call goes against. */
static bool is_amiss(const struct guarded *parent, const word *args) {
    const size_t *region = args[3].sizes;
    size_t host_flags = args[1].size & HOST_FLAGS;
    bool is_forbidden = host_flags && parent->host_flags && host_flags != parent->host_flags &&
                        host_flags != CL_MEM_HOST_NO_ACCESS;
    return is_forbidden || args[2].count != CL_BUFFER_CREATE_TYPE_REGION || !region ||
           region[0] >= parent->size || region[1] > parent->size - region[0];
}

/* Drivers differ in what they refuse, and NVIDIA's takes a region beyond its buffer. So the call
 * is tried on a plain buffer like the program's, which is never touched. */
static int32_t try_on_plain_buffer(const struct guarded *parent, const word *args) {
    const struct route *route = parent->route;
    lock();
    word context = ask_word(route, SLOT_clGetMemObjectInfo, parent->held, CL_MEM_CONTEXT);
    word flags = ask_word(route, SLOT_clGetMemObjectInfo, parent->held, CL_MEM_FLAGS);
    unlock();
    flags.size = (flags.size & DEVICE_FLAGS) | parent->host_flags;
    word plain = DRIVE(route, clCreateBuffer, context, flags, {.size = parent->size}, {0}, {0});
    int32_t code = CL_INVALID_VALUE;
    if (!plain.pointer) return code;
    word part = DRIVE(route, clCreateSubBuffer, plain, args[1], args[2], args[3], {&code});
    if (part.pointer) DRIVE(route, clReleaseMemObject, part);
    DRIVE(route, clReleaseMemObject, plain);
    return code;
}

/* A sub-buffer cannot have sub-buffers, so this is one of the padded buffer. */
word guards_make_sub_buffer(const struct route *route, word *args) {
    struct guarded parent = find(args[0].pointer);
    if (!parent.held || parent.is_part)
        return route_forward(route, SLOT_clCreateSubBuffer, 5, args);
    const size_t *region = args[3].sizes;
    size_t flags = args[1].size, host_flags = flags & HOST_FLAGS;
    int32_t refusal = is_amiss(&parent, args) ? try_on_plain_buffer(&parent, args) : 0;
    if (refusal || !region) {
        if (args[4].error) *args[4].error = refusal ? refusal : CL_INVALID_VALUE;
        return (word){NULL};
    }
    if (!host_flags) flags |= parent.host_flags;
    void *made = part_of(route, parent.held, flags, region[0], region[1], args[4].error);
    if (made && remember((struct guarded){
                    {made, NULL}, route, args[0].pointer, true, region[1], region[0], 0, false}))
        DRIVE(route, clRetainMemObject, args[0]);
    return (word){made};
}

void guards_note_image(const struct route *route, void *image, void *buffer, size_t flags) {
    if (remember((struct guarded){{image, NULL}, route, buffer, true, 0, 0, flags, true}))
        DRIVE(route, clRetainMemObject, {buffer});
}

word guards_answer(const struct route *route, enum slot slot, word *args) {
    word result = route_forward(route, slot, 5, args);
    struct guarded entry = find(args[0].pointer);
    if (result.code || !entry.held || !args[3].pointer) return result;
    uint32_t name = args[1].count;
    word answer = {NULL};
    if (name == CL_MEM_ASSOCIATED_MEMOBJECT || name == CL_IMAGE_BUFFER) {
        answer.pointer = entry.is_part ? entry.held : NULL;
    } else if (name == CL_MEM_OFFSET) {
        answer.size = entry.origin;
    } else if (name == CL_MEM_FLAGS && entry.is_image) {
        memcpy(&answer, args[3].pointer, sizeof answer);
        answer.size = (answer.size & ~(size_t)CL_MEM_USE_HOST_PTR) | entry.host_flags;
    } else if (name == CL_MEM_FLAGS && !entry.is_part) {
        DRIVE(route, clGetMemObjectInfo, {entry.held}, args[1], {.size = sizeof answer}, {&answer},
              {NULL});
        answer.size |= entry.host_flags;
    } else if (name != CL_MEM_HOST_PTR || !entry.is_image) {
        return result;
    }
    memcpy(args[3].pointer, &answer, sizeof answer);
    return result;
}

/* As floats these are small and normal, so that scaling and adding both change them. They differ
 * from buffer to buffer and from byte to byte, so that a stray copy does too. */
static const char *pattern_for(uint32_t position) {
    enum { PERIOD = 29 };
    static char pattern[GUARD_SIZE + PERIOD];
    for (size_t at = *pattern ? sizeof pattern : 0; at < sizeof pattern; at++)
        pattern[at] = (char)(0x21 + at * 7 % PERIOD);
    return pattern + position % PERIOD;
}

/* A buffer that is given twice is guarded as its first argument. */
static bool is_guarded(const struct check *check, uint32_t position) {
    const struct checked_argument *argument = &check->arguments[position];
    for (const struct checked_argument *each = check->arguments; each < argument; each++)
        if (each->padded == argument->padded) return false;
    return argument->padded;
}

static bool transfer_zones(const struct check *check, uint32_t position, enum slot slot,
                           const char *first, const char *second) {
    const struct checked_argument *argument = &check->arguments[position];
    word args[] = {{check->queue},
                   {argument->padded},
                   {0},
                   {0},
                   {.size = GUARD_SIZE},
                   {.text = first},
                   {0},
                   {NULL},
                   {NULL}};
    if (route_forward(check->route, slot, LENGTH(args), args).code) return false;
    args[3].size = GUARD_SIZE + argument->size;
    args[5].text = second;
    return !route_forward(check->route, slot, LENGTH(args), args).code;
}

/* Anew for each launch, so that what an earlier one did is never put down to it. */
bool guards_set(const struct check *check) {
    bool is_whole = true;
    for (uint32_t i = 0; is_whole && i < check->count; i++)
        if (is_guarded(check, i))
            is_whole =
                transfer_zones(check, i, SLOT_clEnqueueWriteBuffer, pattern_for(i), pattern_for(i));
    return !DRIVE(check->route, clFinish, {check->queue}).code && is_whole;
}

bool guards_read(struct check *check) {
    char (*zones)[2][GUARD_SIZE] = malloc((check->count + 1UL) * sizeof *zones);
    if (!zones) return false;
    bool is_whole = true, is_damaged = false;
    for (uint32_t i = 0; is_whole && i < check->count; i++)
        if (is_guarded(check, i))
            is_whole = transfer_zones(check, i, SLOT_clEnqueueReadBuffer, zones[i][0], zones[i][1]);
    is_whole &= !DRIVE(check->route, clFinish, {check->queue}).code;
    for (uint32_t i = 0; is_whole && i < check->count; i++) {
        if (!is_guarded(check, i)) continue;
        struct checked_argument *argument = &check->arguments[i];
        const char *pattern = pattern_for(i);
        argument->before_start = GUARD_SIZE - same_start(zones[i][0], pattern, GUARD_SIZE);
        argument->past_end = GUARD_SIZE - same_end(zones[i][1], pattern, GUARD_SIZE);
        /* A number's last bytes may have stayed the same. */
        argument->before_start = types_round_up(argument->type, argument->before_start);
        argument->past_end = types_round_up(argument->type, argument->past_end);
        is_damaged |= argument->before_start || argument->past_end;
    }
    free(zones);
    return is_damaged;
}
