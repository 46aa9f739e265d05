/* What the scan needs in a context. Unlocked, under the mutex, but for the last. */
#pragma once

#include "debug/check.h"
#include "debug/elements.h"
#include "debug/scan.h"

enum { MAX_GROUPS = 512, SCANS_AT_ONCE = 8 };

/* What a work-group of the scan finds. Its reals are doubles for doubles, and else floats. */
struct part {
    uint64_t checksum, nans, infinities, masked;
    union real {
        float narrow;
        double wide;
    } magnitudes, mixed, least, greatest;
    struct below below[LIMITS];
};

struct scan_kernel {
    void *handle, *parts; /* the second is a buffer for SCANS_AT_ONCE * MAX_GROUPS */
    size_t local_size;
};
/* No handle, if the device cannot build it. */
struct scan_kernel scanner_kernel(const struct check *check, const struct element *element);
/* A new buffer that is given the argument's contents, or NULL. */
void *scanner_copy(const struct check *check, const struct checked_argument *argument);

/* A few such copies can be kept, each under a number. The least recently used make room. */
void *scanner_keep(const struct check *check, const struct checked_argument *argument, uint64_t id);
void *scanner_kept(const struct check *check, uint64_t id);
void scanner_let_go(const struct check *check, uint64_t id);

void scanners_in_child(void);
bool scanners_have_unwanted(void); /* needs no mutex */
void scanners_release_unwanted(void);
