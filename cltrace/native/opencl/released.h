#pragma once

#include "base/common.h"
#include "file/names.h"

/* What is remembered of a buffer after its last release. */
struct released {
    const void *handle;
    uint64_t size;
    uint32_t number, context;
    struct line made, line;
    uint8_t device;
};
void released_add(const struct released *released);
const struct released *released_find(const void *handle);
void released_drop(const void *handle); /* it is alive after all, or is a new buffer's */
void released_forget(void);
