/* Runs the scan on the launch's own queue, and adds up what its work-groups found. The result
 * depends on the values alone: on another device it differs only by the rounding of the sums. */
#include "debug/scan.h"

#include <math.h>

#include "debug/check.h"
#include "debug/elements.h"
#include "debug/scanners.h"
#include "file/format.h"
#include "opencl/api.h"

enum { SHORTEST_BLOCK = 4, VALUES_FOR_A_GROUP = 16384 };

/* A multiple of four, so that no short vector is split. */
uint64_t scan_block_length(uint64_t count) {
    uint64_t step = (uint64_t)MAX_BLOCKS * SHORTEST_BLOCK;
    return (count + step - 1) / step * SHORTEST_BLOCK;
}

static uint64_t count_of(const struct scan *scan) {
    return scan->argument->size / scan->elements.kind->size;
}

static size_t groups_for_a_block(const struct scan *scan) {
    uint64_t groups = scan_block_length(count_of(scan)) / VALUES_FOR_A_GROUP;
    return groups < 1 ? 1 : groups < MAX_GROUPS / MAX_BLOCKS ? groups : MAX_GROUPS / MAX_BLOCKS;
}

static bool set_memory(const struct check *check, void *kernel, size_t position, void *handle,
                       bool is_svm) {
    if (is_svm)
        return !DRIVE(check->route, clSetKernelArgSVMPointer, {kernel}, {.size = position},
                      {handle})
                    .code;
    return !DRIVE(check->route, clSetKernelArg, {kernel}, {.size = position},
                  {.size = sizeof handle}, {(void *)&handle})
                .code;
}

static bool launch(const struct check *check, const struct scan *scan, struct scan_kernel kernel,
                   void *data, uint64_t first_part) {
    uint64_t count = count_of(scan), size = scan->elements.kind->size;
    uint64_t numbers[] = {first_part,
                          count,
                          scan_block_length(count),
                          groups_for_a_block(scan),
                          scan->elements.is_padded,
                          scan->masks ? scan->written_start / size : 0,
                          scan->masks ? (scan->written_end + size - 1) / size : count};
    bool is_svm = scan->argument->is_svm, has_earlier = scan->masks && scan->earlier;
    bool is_set = set_memory(check, kernel.handle, 0, data, is_svm) &&
                  set_memory(check, kernel.handle, 1, has_earlier ? scan->earlier : data, is_svm) &&
                  set_memory(check, kernel.handle, 2, kernel.parts, false);
    for (size_t i = 0; is_set && i < LENGTH(numbers); i++)
        is_set = !DRIVE(check->route, clSetKernelArg, {kernel.handle}, {.size = 3 + i},
                        {.size = sizeof *numbers}, {&numbers[i]})
                      .code;
    size_t global_size = MAX_BLOCKS * groups_for_a_block(scan) * kernel.local_size;
    return is_set &&
           !DRIVE(check->route, clEnqueueNDRangeKernel, {check->queue}, {kernel.handle},
                  {.size = 1}, {NULL}, {&global_size}, {&kernel.local_size}, {0}, {NULL}, {NULL})
                .code;
}

/* Gives the buffer that the parts go to, or NULL. A kernel cannot take an image as bytes. */
static void *enqueue(const struct check *check, const struct scan *scan, uint64_t first_part) {
    const struct checked_argument *argument = scan->argument;
    struct scan_kernel kernel = scanner_kernel(check, scan->elements.kind);
    if (!kernel.handle) return NULL;
    void *data = argument->image.type ? scanner_copy(check, argument) : argument->handle;
    bool is_launched = data && launch(check, scan, kernel, data, first_part);
    if (data && argument->image.type) DRIVE(check->route, clReleaseMemObject, {data});
    return is_launched ? kernel.parts : NULL;
}

static double value_of(const struct scan *scan, union real real) {
    const struct element *kind = scan->elements.kind;
    return kind->size == 8 && kind->exponent ? real.wide : real.narrow;
}

static void add_below(struct below *sums, const struct below *more) {
    for (size_t i = 0; i < LIMITS; i++) {
        sums[i].magnitudes += more[i].magnitudes;
        sums[i].mixed += more[i].mixed;
        if (more[i].largest > sums[i].largest) sums[i].largest = more[i].largest;
    }
}

static const struct part *add_up(struct scan *scan, const struct part *part) {
    struct summary *summary = &scan->summary;
    scan->masked = 0;
    *summary = (struct summary){0};
    for (struct block *block = summary->blocks; block < summary->blocks + MAX_BLOCKS; block++) {
        *block = (struct block){0, 0, INFINITY, -INFINITY};
        for (size_t left = groups_for_a_block(scan); left--; part++) {
            summary->checksum += part->checksum;
            summary->nans += part->nans;
            summary->infinities += part->infinities;
            scan->masked += part->masked;
            block->magnitudes += value_of(scan, part->magnitudes);
            block->mixed += value_of(scan, part->mixed);
            add_below(summary->below[block - summary->blocks], part->below);
            double least = value_of(scan, part->least), greatest = value_of(scan, part->greatest);
            if (least < block->least) block->least = least;
            if (greatest > block->greatest) block->greatest = greatest;
        }
        if (block->least > block->greatest) block->least = block->greatest = 0;
    }
    return part;
}

static bool scan_some(const struct check *check, struct scan *const *scans, size_t count) {
    static struct part parts[SCANS_AT_ONCE * MAX_GROUPS];
    void *buffer = NULL;
    size_t used = 0;
    for (size_t i = 0; i < count && (!i || buffer); i++) {
        buffer = enqueue(check, scans[i], used);
        used += MAX_BLOCKS * groups_for_a_block(scans[i]);
    }
    word queue = {check->queue};
    bool must_finish = !buffer || check->call->queue->flags & QUEUE_OUT_OF_ORDER;
    if ((must_finish && DRIVE(check->route, clFinish, queue).code) || !buffer ||
        DRIVE(check->route, clEnqueueReadBuffer, queue, {buffer}, {.size = 1}, {0},
              {.size = used * sizeof *parts}, {parts}, {0}, {NULL}, {NULL})
            .code)
        return false;
    const struct part *next = parts;
    for (size_t i = 0; i < count; i++) next = add_up(scans[i], next);
    return true;
}

bool scan_all(const struct check *check, struct scan *const *scans, size_t count) {
    for (size_t done = 0; done < count; done += SCANS_AT_ONCE)
        if (!scan_some(check, scans + done,
                       count - done < SCANS_AT_ONCE ? count - done : SCANS_AT_ONCE))
            return false;
    return true;
}
