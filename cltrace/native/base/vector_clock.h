/* For each strand, a chain of ordered commands, the newest that has come before. */
#pragma once

#include "base/common.h"

enum { STRANDS = 16 };
struct clock {
    size_t width; /* further strands read as 0 */
    uint64_t at[STRANDS];
};
struct stamp {
    uint64_t number : 56, strand : 8;
};

bool clock_covers(const struct clock *clock, size_t strand, uint64_t number);
void clock_widen(struct clock *clock, size_t width);
void clock_join(struct clock *into, const struct clock *from);
void clock_copy(struct clock *to, const struct clock *from);
