/* The scan's kernel and buffers, for each context and device. They hold references to the context,
 * so they go when the program releases it, or a queue that has outlived it. */
#include "debug/scanners.h"

#include <inttypes.h>

#include "base/lock.h"
#include "base/recorder.h"
#include "base/text.h"
#include "debug/check.h"
#include "debug/elements.h"
#include "debug/own_kernels.h"
#include "opencl/api.h"
#include "opencl/contexts.h"
#include "opencl/routes.h"

enum { MAX_SCANNERS = 16, MAX_COPIES = 32, MAX_COPIED_BYTES = 256 << 20, GPU_LOCAL_SIZE = 256 };

/* Each block of `length` values is shared out among `spread` work-groups. Sums are taken over 64
 * values at a time, which keeps their rounding far below any tolerance that makes sense. */
static const char source[] =
    "typedef struct {\n"
    "  ulong checksum, nans, infinities, masked;\n"
    "  union { real value; ulong room; } magnitudes, mixed, least, greatest;\n"
    "  float low[3], high[3];\n"
    "} part;\n"
    "kernel void cltrace_scan(global const word *data, global const word *earlier,\n"
    "    global part *parts, ulong first_part, ulong count, ulong length, ulong spread,\n"
    "    ulong is_padded, ulong written_start, ulong written_end) {\n"
    "  local part shared[LOCAL_SIZE];\n"
    "  uint me = get_local_id(0), group = get_group_id(0);\n"
    "  ulong share = (length + spread - 1) / spread, block = group / (uint)spread;\n"
    "  ulong start = block * length + group % (uint)spread * share;\n"
    "  ulong end = min(min(start + share, (block + 1) * length), count);\n"
    "  bool is_plain = !is_padded && written_start <= start && end <= written_end;\n"
    "  ulong checksum = 0;\n"
    "  uint nans = 0, infinities = 0, masked = 0;\n"
    "  real magnitudes = 0, mixed = 0, least = INFINITY, greatest = -INFINITY;\n"
    "  float low[3] = {0, 0, 0}, high[3] = {0, 0, 0};\n"
    "#define BELOW(limit, to) { \\\n"
    "    float kept = fabs(value) < limit ? (float)value : 0.0f; \\\n"
    "    to[0] += fabs(kept), to[1] += kept * weight; \\\n"
    "    to[2] = fabs(kept) > to[2] ? fabs(kept) : to[2]; }\n"
    "#define MERGE(to, from) to[0] += from[0], to[1] += from[1], to[2] = fmax(to[2], from[2]);\n"
    "#define ADD(at, given) { \\\n"
    "    word bits = given; \\\n"
    "    ulong key = (at + 1) * 0x9E3779B97F4A7C15UL, hash = (key + bits) * 0xD6E8FEB86659FD93UL; "
    "\\\n"
    "    checksum += hash ^ hash >> 29; \\\n"
    "    uint noise = key >> 32; \\\n"
    "    noise = (noise ^ noise >> 15) * 0x2C1B3C6DU; \\\n"
    "    if (EXPONENT != 0 && (bits & EXPONENT) == EXPONENT) { \\\n"
    "      if (bits & FRACTION) nans++; else infinities++; \\\n"
    "    } else { \\\n"
    "      real value = VALUE; \\\n"
    "      some_magnitudes += fabs(value); \\\n"
    "      float weight = as_float((noise & 0x807FFFFFU) | 0x3F800000U); \\\n"
    "      some_mixed += value * weight; \\\n"
    "      BELOW(0x1p13f, some_low) BELOW(0x1p30f, some_high) \\\n"
    "      least = value < least ? value : least; \\\n"
    "      greatest = value > greatest ? value : greatest; \\\n"
    "    } }\n"
    "  for (ulong from = start; from < end; from += 64 * LOCAL_SIZE) {\n"
    "    real some_magnitudes = 0, some_mixed = 0;\n"
    "    float some_low[3] = {0, 0, 0}, some_high[3] = {0, 0, 0};\n"
    "    if (is_plain && from + 64 * LOCAL_SIZE <= end) {\n"
    "#pragma unroll 8\n"
    "      for (uint turn = 0; turn < 64; turn++) {\n"
    "        ulong at = from + me + turn * LOCAL_SIZE;\n"
    "        ADD(at, data[at])\n"
    "      }\n"
    "    } else {\n"
    "      for (ulong at = from + me; at < min(from + 64 * LOCAL_SIZE, end); at += LOCAL_SIZE) {\n"
    "        word read = is_padded && at % 4 == 3 ? 0 : data[at];\n"
    "        if (read && (at < written_start || at >= written_end) && read == earlier[at])\n"
    "          read = 0, masked++;\n"
    "        ADD(at, read)\n"
    "      }\n"
    "    }\n"
    "    magnitudes += some_magnitudes, mixed += some_mixed;\n"
    "    MERGE(low, some_low) MERGE(high, some_high)\n"
    "  }\n"
    "  local part *own = shared + me;\n"
    "  own->checksum = checksum, own->masked = masked;\n"
    "  own->nans = nans, own->infinities = infinities;\n"
    "  own->magnitudes.value = magnitudes, own->mixed.value = mixed;\n"
    "  own->least.value = least, own->greatest.value = greatest;\n"
    "  for (uint i = 0; i < 3; i++) own->low[i] = low[i], own->high[i] = high[i];\n"
    "  for (uint gap = LOCAL_SIZE / 2; gap; gap /= 2) {\n"
    "    barrier(CLK_LOCAL_MEM_FENCE);\n"
    "    if (me < gap) {\n"
    "      local part *other = own + gap;\n"
    "      own->checksum += other->checksum, own->masked += other->masked;\n"
    "      own->nans += other->nans, own->infinities += other->infinities;\n"
    "      own->magnitudes.value += other->magnitudes.value;\n"
    "      own->mixed.value += other->mixed.value;\n"
    "      own->least.value = fmin(own->least.value, other->least.value);\n"
    "      own->greatest.value = fmax(own->greatest.value, other->greatest.value);\n"
    "      MERGE(own->low, other->low) MERGE(own->high, other->high)\n"
    "    }\n"
    "  }\n"
    "  if (!me) parts[first_part + group] = *own;\n"
    "}\n";

struct scanner {
    struct context *context; /* pinned, and changed only with the lock too; NULL if it is free */
    void *context_handle, *device, *parts;
    const struct route *route;
    bool is_cpu;
    uint64_t last_use;
    struct scan_kernel kernels[ELEMENT_KINDS]; /* no local size until it has been tried */
    struct copy {
        void *handle;
        uint64_t size, id, last_use;
    } copies[MAX_COPIES];
};

static struct scanner scanners[MAX_SCANNERS];
static uint64_t uses;

void scanners_in_child(void) {
    for (size_t i = 0; i < MAX_SCANNERS; i++) scanners[i] = (struct scanner){0};
}

static void drop_copy(const struct scanner *scanner, struct copy *copy) {
    if (copy->handle) DRIVE(scanner->route, clReleaseMemObject, {copy->handle});
    *copy = (struct copy){0};
}

/* Releasing anything of a dead context may hang. */
static void drop(struct scanner *scanner) {
    lock();
    struct scanner was = *scanner;
    bool may_release = was.context && !was.context->dead && !recorder.exiting;
    context_unpin(was.context);
    *scanner = (struct scanner){0};
    unlock();
    if (!may_release) return;
    for (size_t i = 0; i < ELEMENT_KINDS; i++)
        if (was.kernels[i].handle) DRIVE(was.route, clReleaseKernel, {was.kernels[i].handle});
    for (size_t i = 0; i < MAX_COPIES; i++) drop_copy(&was, &was.copies[i]);
    if (was.parts) DRIVE(was.route, clReleaseMemObject, {was.parts});
}

static struct scanner *find_unwanted(void) {
    struct scanner *found = NULL;
    lock();
    for (struct scanner *each = scanners; each < scanners + MAX_SCANNERS; each++)
        if (each->context && context_is_given_up(each->context)) found = each;
    unlock();
    return found;
}

bool scanners_have_unwanted(void) { return find_unwanted(); }

void scanners_release_unwanted(void) {
    for (struct scanner *unwanted; (unwanted = find_unwanted());) drop(unwanted);
}

static struct scanner *scanner_of(const struct check *check) {
    struct context *context = check->call->context;
    const struct device *device = check->call->queue->device;
    struct scanner *found = scanners;
    for (struct scanner *each = scanners; each < scanners + MAX_SCANNERS; each++) {
        if (each->context == context && each->device == device->handle) {
            each->last_use = ++uses;
            return each;
        }
        if (each->last_use < found->last_use) found = each;
    }
    drop(found);
    lock();
    context->pins++;
    *found = (struct scanner){context,      context->object.handle, device->handle,    NULL,
                              check->route, device->is_cpu,         .last_use = ++uses};
    unlock();
    return found;
}

static bool is_able(const struct scanner *scanner) {
    if (!own_kernels_can_run(scanner->route)) return false;
    char name[64] = "";
    lock();
    ask(scanner->route, SLOT_clGetDeviceInfo, scanner->device, NULL, CL_DEVICE_NAME,
        sizeof name - 1, name);
    unlock();
    return !starts_with(name, "Oclgrind"); /* it would take minutes */
}

/* Gives the kernel, and the largest work-group that it can have. */
static void *build(const struct check *check, const struct element *element, size_t local_size,
                   size_t *largest) {
    static const char *const words[] = {[1] = "uchar", [2] = "ushort", [4] = "uint", [8] = "ulong"};
    bool is_wide = element->size == 8 && element->exponent;
    struct text head = TEXT(512);
    text_add(&head, "%s",
             is_wide ? "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\ntypedef double real;\n"
                     : "typedef float real;\n");
    text_add(&head,
             "typedef %s word;\n#define VALUE %s\n#define LOCAL_SIZE %zu\n"
             "#define EXPONENT %#" PRIx64 "UL\n#define FRACTION %#" PRIx64 "UL\n",
             words[element->size], element->value, local_size, element->exponent,
             (element->exponent & -element->exponent) - 1);
    void *kernel = own_kernel_build(check, head.data, source, "-w", "cltrace_scan");
    lock();
    ask(check->route, SLOT_clGetKernelWorkGroupInfo, kernel, check->device,
        CL_KERNEL_WORK_GROUP_SIZE, sizeof *largest, largest);
    unlock();
    return kernel;
}

static void *new_buffer(const struct scanner *scanner, size_t size) {
    return DRIVE(scanner->route, clCreateBuffer, {scanner->context_handle},
                 {.size = CL_MEM_READ_WRITE}, {.size = size}, {NULL}, {NULL})
        .pointer;
}

struct scan_kernel scanner_kernel(const struct check *check, const struct element *element) {
    struct scanner *scanner = scanner_of(check);
    struct scan_kernel *kernel = &scanner->kernels[element - element_kinds];
    if (kernel->local_size) return *kernel;
    kernel->local_size = scanner->is_cpu ? 1 : GPU_LOCAL_SIZE;
    if (!is_able(scanner)) return *kernel;
    if (!scanner->parts)
        scanner->parts = new_buffer(scanner, sizeof(struct part) * SCANS_AT_ONCE * MAX_GROUPS);
    kernel->parts = scanner->parts;
    while (scanner->parts) {
        size_t largest = 0;
        kernel->handle = build(check, element, kernel->local_size, &largest);
        if (!kernel->handle || !largest || largest >= kernel->local_size) break;
        DRIVE(scanner->route, clReleaseKernel, {kernel->handle});
        while (kernel->local_size > largest) kernel->local_size /= 2;
    }
    return *kernel;
}

/* It has ended when this returns, whatever the kind of queue. */
static bool copy_into(const struct check *check, const struct checked_argument *argument,
                      void *copy) {
    const struct route *route = check->route;
    word queue = {check->queue}, from = {argument->handle};
    word result =
        argument->image.type
            ? DRIVE(route, clEnqueueCopyImageToBuffer, queue, from, {copy}, {(size_t[3]){0}},
                    {.sizes = argument->image.region}, {0}, {0}, {NULL}, {NULL})
            : DRIVE(route, clEnqueueCopyBuffer, queue, from, {copy}, {0}, {0},
                    {.size = argument->size}, {0}, {NULL}, {NULL});
    return !result.code && !DRIVE(route, clFinish, queue).code;
}

void *scanner_copy(const struct check *check, const struct checked_argument *argument) {
    void *copy = new_buffer(scanner_of(check), argument->size);
    if (!copy || copy_into(check, argument, copy)) return copy;
    DRIVE(check->route, clReleaseMemObject, {copy});
    return NULL;
}

static uint64_t room_for_copies(const struct scanner *scanner) {
    lock();
    size_t memory =
        ask_word(scanner->route, SLOT_clGetDeviceInfo, scanner->device, CL_DEVICE_GLOBAL_MEM_SIZE)
            .size;
    unlock();
    return memory / 16 < MAX_COPIED_BYTES ? memory / 16 : MAX_COPIED_BYTES;
}

/* One of that size which is not in use any more, or else a free place with room for it. */
static struct copy *place_for(struct scanner *scanner, uint64_t size) {
    for (struct copy *each = scanner->copies; each < scanner->copies + MAX_COPIES; each++)
        if (each->handle && !each->id && each->size == size) return each;
    for (uint64_t room = room_for_copies(scanner); size <= room;) {
        struct copy *free_place = NULL, *oldest = NULL;
        uint64_t taken = 0;
        for (struct copy *each = scanner->copies; each < scanner->copies + MAX_COPIES; each++) {
            taken += each->size;
            if (!each->handle) free_place = each;
            if (each->handle && (!oldest || each->last_use < oldest->last_use)) oldest = each;
        }
        if (!oldest || (free_place && taken + size <= room)) return free_place;
        drop_copy(scanner, oldest);
    }
    return NULL;
}

void *scanner_keep(const struct check *check, const struct checked_argument *argument,
                   uint64_t id) {
    struct scanner *scanner = scanner_of(check);
    struct copy *copy = place_for(scanner, argument->size);
    if (!copy) return NULL;
    void *handle = copy->handle ? copy->handle : new_buffer(scanner, argument->size);
    *copy = (struct copy){handle, argument->size, id, ++uses};
    if (!handle || !copy_into(check, argument, handle)) drop_copy(scanner, copy);
    return copy->handle;
}

void *scanner_kept(const struct check *check, uint64_t id) {
    struct scanner *scanner = scanner_of(check);
    for (struct copy *each = scanner->copies; each < scanner->copies + MAX_COPIES; each++)
        if (each->id == id) {
            each->last_use = ++uses;
            return each->handle;
        }
    return NULL;
}

void scanner_let_go(const struct check *check, uint64_t id) {
    struct scanner *scanner = scanner_of(check);
    for (struct copy *each = scanner->copies; each < scanner->copies + MAX_COPIES; each++)
        if (each->id == id) each->id = each->last_use = 0;
}
