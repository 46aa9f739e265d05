#pragma once

#include "base/vector_clock.h"
#include "opencl/buffers.h"
#include "opencl/call.h"

/* What a launch did with one of its arguments. */
struct effect {
    bool is_const, is_known;
    uint64_t start, end, bytes; /* of what it changed, if that is known; `bytes` in whole words */
};
/* `effects` is NULL, or has one for each of the launch's arguments. */
void accesses_check(const struct call *call, const struct clock *clock, struct stamp stamp,
                    const struct effect *effects);
/* It changes whenever the contents may have. 0 if they may at any time. */
uint64_t accesses_version(const struct buffer *buffer);
void accesses_lose_sight(void);
