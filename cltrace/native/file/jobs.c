/* The figures of each job's name, which outlive the ring. Jobs can end before the first OpenCL call
 * has made a file, so until then the table is kept here. */
#include "file/jobs.h"

#include <math.h>
#include <string.h>

#include "file/format.h"
#include "file/writer.h"

static struct {
    struct job before_file[MAX_JOBS];
    uint64_t live_bytes[MAX_JOBS]; /* a forked child starts from these */
    size_t used;
} jobs;

static struct job *job_at(uint8_t row) {
    if (row >= jobs.used) {
        jobs.used = row + 1U;
        if (header) publish(&header->jobs_used, jobs.used);
    }
    return (header ? (struct job *)writer_section(SECTION_JOBS) : jobs.before_file) + row;
}

void jobs_publish(void) {
    memcpy(writer_section(SECTION_JOBS), jobs.before_file, jobs.used * sizeof(struct job));
    publish(&header->jobs_used, jobs.used);
}

void jobs_in_child(void) {
    memset(jobs.before_file, 0, jobs.used * sizeof(struct job));
    jobs.used = 0;
}

bool jobs_begin(uint8_t row) { return !job_at(row)->begun++; }

/* The first whose upper bound is not below `ns`. */
static size_t duration_class(uint64_t ns) {
    static const uint16_t hundredths[] = {100, 110, 125, 140, 160, 180, 200, 225, 250, 280,
                                          320, 360, 400, 450, 500, 560, 630, 710, 800, 900};
    size_t at = 0;
    for (uint64_t unit = 10; at < DURATION_CLASSES - 1; unit *= 10)
        for (size_t i = 0; i < LENGTH(hundredths); i++, at++)
            if (ns <= hundredths[i] * unit) return at;
    return at;
}

static void keep_if_slow(struct job *job, const struct run *run) {
    struct slow_run *fastest = job->slowest;
    for (struct slow_run *each = job->slowest; each < job->slowest + SLOWEST_RUNS; each++)
        if (each->ns < fastest->ns) fastest = each;
    if (run->ns <= fastest->ns) return;
    publish(&fastest->ns, 0); /* a kill must not leave one run's time with another's item */
    atomic_signal_fence(memory_order_seq_cst);
    fastest->ended = run->ended;
    fastest->size = run->size;
    fastest->is_first = run->is_first;
    fastest->raised = run->raised;
    memcpy(fastest->item, run->item, MAX_ITEM);
    publish(&fastest->ns, run->ns);
}

static void add_run(struct run_sums *sums, const struct run *run) {
    sums->runs++;
    sums->ns += run->ns;
    sums->cpu_ns += run->cpu_ns;
    sums->squared_ns += (double)run->ns * (double)run->ns;
    sums->squared_cpu_ns += (double)run->cpu_ns * (double)run->cpu_ns;
    if (isnan(run->size)) return;
    sums->sized++;
    sums->size += run->size;
}

void jobs_end(const struct run *run) {
    struct job *job = job_at(run->job);
    add_run(run->is_first ? &job->first : &job->later, run);
    job->failures += run->raised;
    job->durations[duration_class(run->ns)]++;
    if (!job->shortest_ns || run->ns < job->shortest_ns) job->shortest_ns = run->ns;
    if (run->size > job->largest_size) job->largest_size = run->size;
    keep_if_slow(job, run);
    if (run->outer_job) job_at(run->outer_job)->inner_ns += run->ns;
}

void jobs_change_bytes(uint8_t row, int64_t bytes) {
    uint64_t live = jobs.live_bytes[row] += (uint64_t)bytes;
    if (bytes > 0 && live > job_at(row)->peak_bytes) job_at(row)->peak_bytes = live;
}
