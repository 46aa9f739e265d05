/* Unlocked, under the mutex. */
#pragma once

#include "debug/check.h"
#include "debug/elements.h"

enum { MAX_BLOCKS = 16, LIMITS = 2 };

/* Of the values below a limit in magnitude, 2^13 or 2^30: larger ones may be markers. */
struct below {
    float magnitudes, mixed, largest;
};

/* As it is stored. The blocks leave out the values that are not finite. */
struct summary {
    uint64_t checksum, nans, infinities;
    struct block {
        double magnitudes, mixed; /* sums: of absolute values, and with a weight for each index */
        double least, greatest;
    } blocks[MAX_BLOCKS];
    struct below below[MAX_BLOCKS][LIMITS];
};

struct scan {
    const struct checked_argument *argument;
    struct elements elements;
    /* With `masks`, a value outside the written bytes counts as zero if `earlier` has the same.
     * With no `earlier`, all of those do. */
    bool masks;
    void *earlier;
    uint64_t written_start, written_end;

    uint64_t masked; /* how many that were not zero anyway */
    struct summary summary;
};

uint64_t scan_block_length(uint64_t count); /* in values */
bool scan_all(const struct check *check, struct scan *const *scans, size_t count);
