/* The handles of the buffers that were released last. One takes another's place, which can only
 * hide a second release. */
#include "opencl/released.h"

#include <string.h>

#include "base/hash.h"

enum { REMEMBERED_RELEASES = 1024 };

static struct released latest[REMEMBERED_RELEASES];

static struct released *place_of(const void *handle) {
    return &latest[hash_of((uintptr_t)handle) % REMEMBERED_RELEASES];
}

void released_add(const struct released *released) { *place_of(released->handle) = *released; }

const struct released *released_find(const void *handle) {
    return handle && place_of(handle)->handle == handle ? place_of(handle) : NULL;
}

void released_drop(const void *handle) {
    if (released_find(handle)) place_of(handle)->handle = NULL;
}

void released_forget(void) { memset(latest, 0, sizeof latest); }
