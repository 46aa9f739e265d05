/* What a checked kernel writes. cltrace/instrument/runtime.py spells the same layout.
 * Unlocked, under the mutex. */
#pragma once

#include "base/text.h"
#include "debug/check.h"
#include "debug/rewriter.h"

enum { REPORT_SLOTS = 32 };

/* The furthest access of one mistake. */
struct stray {
    uint32_t site, memory;
    bool is_misaligned;
    struct report_entry {
        int64_t offset;
        uint64_t size, length, work_item[3], checksum;
    } entry;
};

struct strays {
    const struct rewrite *rewrite; /* which says what their numbers stand for */
    struct stray all[REPORT_SLOTS];
    size_t count, dimensions;
    bool met_strangers; /* pointers to memory that the recorder does not know were let pass */
    bool is_lost;       /* the report could not be read */
};

void *report_make(const struct check *check);
/* For a kernel that follows pointers. Gives whether the driver took the list. */
bool report_list_svm(const struct check *check, void *report, void *kernel);
/* And clears it. The result lasts until the next call. */
const struct strays *report_read(const struct check *check, void *report,
                                 const struct rewrite *rewrite);
void stray_describe(struct text *json, const struct strays *strays, size_t index);
/* Of the argument that it reached outside of, or -1. */
int stray_position(const struct strays *strays, size_t index);
bool stray_writes(const struct strays *strays, size_t index);
