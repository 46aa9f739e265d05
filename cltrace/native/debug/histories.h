/* Where a buffer's contents came from, and what the scan last found in it. */
#pragma once

#include "debug/check.h"
#include "debug/elements.h"
#include "file/format.h"
#include "opencl/call.h"

enum source_kind { FROM_NOTHING, FROM_UNSEEN, FROM_UPLOAD, FROM_FILL, FROM_COPY, FROM_LAUNCH };

/* What wrote a buffer last. A copy from another buffer passes on that one's. FROM_NOTHING has a
 * number once a launch that could write the buffer has left it as it was. */
struct provenance {
    enum source_kind kind;
    struct line line;
    uint64_t kernel, number; /* a launch's: its kernel's record, and its count for that name */
    uint64_t newest_upload;  /* the last of the calls whose data it derives from */
};

/* A summary that has been stored. */
struct stored {
    uint64_t offset, checksum;
    uint64_t written_checksum, nans, infinities; /* without what nothing has written */
    bool hides_non_finite;                       /* there */
    uint64_t lineage; /* a hash of the uploads and launches that led to it, so free of rounding */
};

struct history {
    uint64_t id, changes;
    struct provenance provenance;
    bool has_unwritten; /* outside the next two, and there only where no kernel has changed it */
    uint64_t written_start, written_end;
    bool is_launched_on;    /* since then, so that only a kept copy can tell what is unwritten */
    bool hides_unwritten;   /* there was no room for that copy */
    uint64_t version, size; /* of which `stored` is; the first is 0 if that is unknown */
    const struct element *kind;
    struct stored stored;
};

/* Gives a copy of it. With no room for one, it has no id. */
struct history history_before_launch(const struct checked_argument *argument);
void history_after_launch(const struct checked_argument *argument, const struct history *history);
void histories_note_use(const struct call *call);  /* before its accesses are counted */
void histories_note_call(const struct call *call); /* one that has succeeded */
