/* Unlocked, under the mutex. Each adds a record to the file, and gives its offset. */
#pragma once

#include "debug/check.h"
#include "debug/histories.h"
#include "debug/scan.h"

/* One argument of the launch that is being checked. */
struct tracked {
    const struct checked_argument *argument;
    struct elements elements;
    struct history history;     /* no id, for all but the memory that is scanned */
    struct stored before;       /* `history` has how it is now */
    struct provenance origin;   /* of `before` */
    bool is_partly_written;     /* by transfers, as the launch began */
    struct scan whole, written; /* the second leaves out what nothing has written */
};

/* What `cltrace diff` lines launches up by. */
struct launch_keys {
    uint64_t kernel, number; /* its record; the count of launches by its name */
    uint64_t inputs, lineage;
};

uint64_t record_of_kernel(const struct check *check); /* or of an earlier one that is the same */
uint64_t record_summary(const struct tracked *tracked);
void record_launch(const struct check *check, const struct tracked *all, struct launch_keys keys);
void summary_records_in_child(void);
