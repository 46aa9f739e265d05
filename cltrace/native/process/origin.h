#pragma once

#include "file/names.h"

enum { MAX_STACK = 30 };

/* Where a call comes from. */
struct origin {
    uint16_t site, user_site, job, stall_limit;
    bool expected, holds_gil;
    uint8_t job_row; /* among the jobs' figures; 0 outside any job */
    bool is_first_run;
    uint32_t scope;
    double job_size;
    uint8_t trace_id[16], span_id[8];
};

static inline struct line line_of(const struct origin *origin) {
    return origin ? (struct line){origin->site, origin->user_site} : (struct line){0};
}

struct stack {
    uint16_t sites[MAX_STACK]; /* innermost first */
    size_t depth;
};
