#pragma once

#include "base/common.h"
#include "file/format.h"

/* One run of a job, as it ends. */
struct run {
    uint8_t job, outer_job; /* rows; the second is 0 if no job is around it */
    bool is_first, raised;
    uint64_t ns, cpu_ns, ended;
    double size;
    const char *item; /* MAX_ITEM bytes */
};

/* The row of the job with this number in the dictionary. */
static inline uint8_t job_row(uint16_t name) {
    return name && name < OTHER_JOBS ? (uint8_t)name : OTHER_JOBS;
}

bool jobs_begin(uint8_t row); /* gives whether it is this process's first run of that job */
void jobs_end(const struct run *run);
void jobs_change_bytes(uint8_t row, int64_t bytes);
void jobs_publish(void);
void jobs_in_child(void);
