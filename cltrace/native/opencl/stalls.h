#pragma once

#include "base/common.h"
#include "file/format.h"

/* In place of `writer_append`, for a status which says that its call has not ended. */
RARE void stalls_report(const union body *status, uint64_t since, uint64_t now, uint64_t limit_ns);
void stalls_keep_ending(uint64_t call); /* the newest record, if that call had stalled */
void stalls_in_child(void);
