/* A checked kernel's report. It is all zeros between launches, but for its list of SVM. */
#include "debug/reports.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/lock.h"
#include "base/text.h"
#include "debug/check.h"
#include "debug/rewriter.h"
#include "opencl/api.h"
#include "opencl/buffers.h"
#include "opencl/call.h"
#include "opencl/routes.h"

enum { ENTRIES = 64, MAX_SVM = 4096, KIND_BITS = 2, MEMORY_BITS = 11, MISALIGNED = 3 };

/* The host's copy. */
static struct report {
    uint32_t has_strays, has_strangers;
    struct report_slot {
        uint32_t key, reach, count, unused;
        struct report_entry entries[ENTRIES];
    } slots[REPORT_SLOTS];
    struct {
        uint64_t trusts_strangers, count, ranges[MAX_SVM][2];
    } svm;
} copy;

/* Between the same bytes of the report and of its copy. */
static bool transfer(const struct check *check, enum slot slot, void *report, size_t start,
                     size_t end) {
    word args[] = {
        {check->queue},          {report}, {.size = 1}, {.size = start}, {.size = end - start},
        {(char *)&copy + start}, {0},      {NULL},      {NULL}};
    return !route_forward(check->route, slot, LENGTH(args), args).code;
}

static bool clear(const struct check *check, void *report) {
    memset(&copy, 0, offsetof(struct report, svm));
    return transfer(check, SLOT_clEnqueueWriteBuffer, report, 0,
                    offsetof(struct report, svm.ranges)) &&
           !DRIVE(check->route, clFinish, {check->queue}).code;
}

void *report_make(const struct check *check) {
    word report = DRIVE(check->route, clCreateBuffer, {check->context}, {.size = CL_MEM_READ_WRITE},
                        {.size = sizeof copy}, {NULL}, {NULL});
    copy.svm.count = 0;
    if (!report.pointer || clear(check, report.pointer)) return report.pointer;
    DRIVE(check->route, clReleaseMemObject, report);
    return NULL;
}

static struct {
    const struct context *context;
    void *addresses[MAX_SVM];
    bool is_incomplete;
} listing;

static void list_allocation(void *object) {
    const struct buffer *buffer = object;
    if (buffer->context != listing.context) return;
    listing.is_incomplete |= buffer->is_usm || copy.svm.count == MAX_SVM;
    if (listing.is_incomplete) return;
    listing.addresses[copy.svm.count] = buffer->object.handle;
    copy.svm.ranges[copy.svm.count][0] = (uintptr_t)buffer->object.handle;
    copy.svm.ranges[copy.svm.count++][1] = buffer->size;
}

/* A pointer to unknown memory can be valid where all the host's memory is shared. With no SVM at
 * all, it is a buffer's address that an earlier kernel has stored, which drivers put up with. */
bool report_list_svm(const struct check *check, void *report, void *kernel) {
    const struct route *route = check->route;
    lock();
    size_t abilities =
        ask_word(route, SLOT_clGetDeviceInfo, check->device, CL_DEVICE_SVM_CAPABILITIES).size;
    listing.context = check->call->context;
    listing.is_incomplete = false;
    copy.svm.count = 0;
    svm_each(list_allocation);
    unlock();
    size_t count = copy.svm.count;
    copy.svm.trusts_strangers = !count || abilities & CL_DEVICE_SVM_FINE_GRAIN_SYSTEM;
    if (listing.is_incomplete || (count && !route->next[SLOT_clSetKernelExecInfo])) return false;
    if (count && DRIVE(route, clSetKernelExecInfo, {kernel}, {.size = CL_KERNEL_EXEC_INFO_SVM_PTRS},
                       {.size = count * sizeof(void *)}, {(void *)listing.addresses})
                     .code)
        return false;
    return transfer(check, SLOT_clEnqueueWriteBuffer, report, offsetof(struct report, svm),
                    offsetof(struct report, svm.ranges) + count * sizeof *copy.svm.ranges);
}

/* Work-items may have written one entry at the same time. */
static bool is_whole(const struct report_entry *entry) {
    const uint64_t *id = entry->work_item;
    return entry->checksum == 1 + (uint64_t)entry->offset + 3 * entry->size + 5 * entry->length +
                                  7 * id[0] + 11 * id[1] + 13 * id[2];
}

static uint64_t distance(const struct report_entry *entry) {
    return entry->offset < 0 ? -(uint64_t)entry->offset : (uint64_t)entry->offset;
}

static const char *line_at(const char *lines, uint32_t number) {
    for (; number && *lines; number--) lines += strcspn(lines, "\n") + 1;
    return lines;
}

static void take_slot(struct strays *strays, const struct report_slot *slot) {
    const struct report_entry *furthest = NULL;
    for (const struct report_entry *each = slot->entries; each < slot->entries + ENTRIES; each++)
        if (is_whole(each) && (!furthest || distance(each) > distance(furthest))) furthest = each;
    uint32_t site = slot->key >> (KIND_BITS + MEMORY_BITS);
    uint32_t memory = slot->key >> KIND_BITS & ((1 << MEMORY_BITS) - 1);
    if (furthest && *line_at(strays->rewrite->sites, site) &&
        *line_at(strays->rewrite->memories, memory))
        strays->all[strays->count++] =
            (struct stray){site, memory, (slot->key & MISALIGNED) == MISALIGNED, *furthest};
}

const struct strays *report_read(const struct check *check, void *report,
                                 const struct rewrite *rewrite) {
    static struct strays strays;
    strays.rewrite = rewrite;
    strays.count = 0;
    strays.dimensions = check->call->body.begin.dimensions;
    enum slot read = SLOT_clEnqueueReadBuffer;
    strays.is_lost = !transfer(check, read, report, 0, offsetof(struct report, slots));
    strays.met_strangers = copy.has_strangers;
    if (strays.is_lost || !(copy.has_strays || copy.has_strangers)) return &strays;
    strays.is_lost = !transfer(check, read, report, 0, offsetof(struct report, svm));
    for (size_t i = 0; !strays.is_lost && i < REPORT_SLOTS; i++) take_slot(&strays, &copy.slots[i]);
    strays.is_lost |= !clear(check, report);
    return &strays;
}

static void add_line(struct text *json, const char *lines, uint32_t number) {
    const char *line = line_at(lines, number);
    text_add(json, "%.*s,", (int)strcspn(line, "\n"), line);
}

void stray_describe(struct text *json, const struct strays *strays, size_t index) {
    const struct stray *stray = &strays->all[index];
    const struct report_entry *entry = &stray->entry;
    text_add(json, "{");
    add_line(json, strays->rewrite->sites, stray->site);
    add_line(json, strays->rewrite->memories, stray->memory);
    text_add(json,
             "\"is_misaligned\":%s,\"offset\":%" PRId64 ",\"size\":%" PRIu64
             ",\"memory_bytes\":%" PRIu64 ",\"work_item\":[",
             stray->is_misaligned ? "true" : "false", entry->offset, entry->size, entry->length);
    for (size_t axis = 0; axis < strays->dimensions; axis++)
        text_add(json, "%s%" PRIu64, axis ? "," : "", entry->work_item[axis]);
    text_add(json, "]}");
}

/* Every line has every member. */
static const char *member(const char *lines, uint32_t number, const char *name) {
    const char *found = strstr(line_at(lines, number), name);
    return found ? found + strlen(name) : "null";
}

int stray_position(const struct strays *strays, size_t index) {
    const char *value =
        member(strays->rewrite->memories, strays->all[index].memory, "\"position\": ");
    return starts_with(value, "null") ? -1 : (int)strtol(value, NULL, 10);
}

bool stray_writes(const struct strays *strays, size_t index) {
    return starts_with(member(strays->rewrite->sites, strays->all[index].site, "\"access\": "),
                       "\"write");
}
