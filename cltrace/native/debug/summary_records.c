/* The records of a file of summaries, as cltrace/diff/records.py has them. */
#include "debug/summary_records.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/lock.h"
#include "base/text.h"
#include "debug/check.h"
#include "debug/histories.h"
#include "debug/scan.h"
#include "debug/sources.h"
#include "debug/summary_file.h"
#include "file/format.h"
#include "file/names.h"
#include "opencl/kernels.h"
#include "process/origin.h"
#include "process/scopes.h"

enum { REMEMBERED = 4096, LONGEST_SCALAR = 256, ROOM = 1 << 20 };
enum { IS_KNOWN = 1, IS_PADDED = 2, HIDES_UNWRITTEN = 4 };

/* One that is forgotten is only written again. */
static struct remembered {
    uint64_t key, offset;
} remembered[REMEMBERED];
static char room[ROOM]; /* few of its pages are ever touched */

void summary_records_in_child(void) { memset(remembered, 0, sizeof remembered); }

static void add_line(struct text *json, struct line line) {
    lock();
    name_quote(json, "site", NAME_SITE, line.site);
    name_quote(json, "user_site", NAME_SITE, line.user_site);
    unlock();
}

static uint64_t record_of_source(const struct source *source) {
    if (!source || !source->file_count) return 0;
    struct remembered *known = &remembered[hash_of(source->hash) % REMEMBERED];
    if (known->offset && known->key == source->hash) return known->offset;
    size_t size = 6 * (source->size + strlen(source->options) + source->file_count * MAX_PATH) + 99;
    struct text json = {malloc(size), size, 0};
    if (!json.data) return 0;
    text_field(&json, "options", source->options, size);
    text_add(&json, ",\"files\":[");
    for (size_t i = 0; i < source->file_count; i++) {
        const struct source_file *file = &source->files[i];
        text_add(&json, "%s{\"size\":%zu", i ? "," : "", file->size);
        text_field(&json, "name", file->name ? file->name : "", MAX_PATH);
        text_field(&json, "text", file->text, file->size);
        text_add(&json, "}");
    }
    text_add(&json, "]");
    *known = (struct remembered){source->hash, summary_file_add(RECORD_SOURCE, NULL, 0, &json)};
    free(json.data);
    return known->offset;
}

uint64_t record_of_kernel(const struct check *check) {
    struct line line = line_of(&check->call->origin);
    uint8_t device = check->call->body.begin.device;
    uint64_t key =
        hash_bytes(check->source ? check->source->hash : 0, check->kernel, strlen(check->kernel));
    key = hash_with(key, (uint64_t)check->count << 40 | (uint64_t)device << 32 |
                             (uint64_t)line.site << 16 | line.user_site);
    struct remembered *known = &remembered[hash_of(key) % REMEMBERED];
    if (known->offset && known->key == key) return known->offset;
    struct text json = {room, ROOM, 0};
    text_field(&json, "name", check->kernel, MAX_NAME);
    text_add(&json, ",\"source\":%" PRIu64, record_of_source(check->source));
    add_line(&json, line);
    lock();
    name_quote(&json, "device", NAME_DEVICE, device);
    unlock();
    text_add(&json, ",\"parameters\":[");
    for (uint32_t i = 0; i < check->count; i++) {
        const struct checked_argument *argument = &check->arguments[i];
        text_add(&json, "%s{\"is_const\":%s", i ? "," : "", argument->is_const ? "true" : "false");
        text_field(&json, "name", argument->name, MAX_NAME);
        text_field(&json, "type", argument->type, MAX_NAME);
        text_add(&json, "}");
    }
    text_add(&json, "]");
    *known = (struct remembered){key, summary_file_add(RECORD_KERNEL, NULL, 0, &json)};
    return known->offset;
}

static uint64_t add_summary(const struct tracked *tracked, const struct scan *scan,
                            uint64_t written_only) {
    const struct provenance *provenance = &tracked->history.provenance;
    struct elements elements = tracked->elements;
    uint64_t count = tracked->argument->size / elements.kind->size;
    struct {
        uint64_t count, block_length, written_only, kernel, number;
        uint16_t element, flags, origin, unused;
        struct summary summary;
    } fixed = {count,
               scan_block_length(count),
               written_only,
               provenance->kernel,
               provenance->number,
               (uint16_t)(elements.kind - element_kinds),
               (elements.is_known ? IS_KNOWN : 0) | (elements.is_padded ? IS_PADDED : 0) |
                   (tracked->history.hides_unwritten ? HIDES_UNWRITTEN : 0),
               (uint16_t)provenance->kind,
               0,
               scan->summary};
    struct text json = {room, ROOM, 0};
    if (provenance->kind != FROM_LAUNCH) add_line(&json, provenance->line);
    return summary_file_add(RECORD_SUMMARY, &fixed, sizeof fixed, &json);
}

uint64_t record_summary(const struct tracked *tracked) {
    uint64_t written_only =
        tracked->written.masked ? add_summary(tracked, &tracked->written, 0) : 0;
    return add_summary(tracked, &tracked->whole, written_only);
}

static void add_sizes(struct text *json, const char *key, const size_t *sizes, size_t count) {
    for (size_t i = 0; sizes && i < count; i++) {
        if (!i) text_add(json, ",\"%s\":[", key);
        text_add(json, "%zu%s", sizes[i], i + 1 < count ? "," : "]");
    }
}

static void add_values(struct text *json, const struct check *check) {
    text_add(json, ",\"values\":[");
    for (uint32_t i = 0; i < check->count; i++) {
        const struct checked_argument *argument = &check->arguments[i];
        const struct scalar *scalar = &argument->scalar;
        text_add(json, "%s", i ? "," : "");
        if (argument->buffer || argument->unsaved) {
            text_add(json, "null");
        } else if (!scalar->bytes) {
            text_add(json, "%zu", scalar->size);
        } else {
            text_add(json, "\"");
            if (argument->sampler[1])
                text_hex(json, argument->sampler, sizeof argument->sampler);
            else
                text_hex(json, scalar->bytes,
                         scalar->size < LONGEST_SCALAR ? scalar->size : LONGEST_SCALAR);
            text_add(json, "\"");
        }
    }
    text_add(json, "]");
}

/* The same for the same item in any process, and 0 for none. */
static uint64_t add_item(struct text *json, const struct call *call) {
    size_t start = json->used;
    lock();
    scopes_describe(call->seq, json);
    unlock();
    const char *item = memmem(json->data + start, json->used - start, ",\"item\":", 8);
    return item ? hash_bytes(0, item, (size_t)(json->data + json->used - item)) | 1 : 0;
}

void record_launch(const struct check *check, const struct tracked *all, struct launch_keys keys) {
    static struct {
        uint64_t time, name, item, inputs, lineage, outputs, written_outputs;
        uint64_t kernel, number, count;
        struct {
            uint64_t before, after;
        } summaries[MAX_ARGUMENTS];
    } fixed;
    const struct call *call = check->call;
    size_t dimensions = call->body.begin.dimensions < 3 ? call->body.begin.dimensions : 3;
    bool is_task = call->slot == SLOT_clEnqueueTask;
    struct text json = {room, ROOM, 0};
    add_sizes(&json, "global_size", call->body.begin.global_size, dimensions);
    add_sizes(&json, "global_offset", is_task ? NULL : call->args[3].sizes, dimensions);
    add_sizes(&json, "local_size", is_task ? NULL : call->args[5].sizes, dimensions);
    add_values(&json, check);
    fixed.item = add_item(&json, call);
    fixed.time = call->began;
    fixed.name = hash_bytes(0, check->kernel, strlen(check->kernel));
    fixed.inputs = keys.inputs;
    fixed.lineage = keys.lineage;
    fixed.kernel = keys.kernel;
    fixed.number = keys.number;
    fixed.count = check->count;
    fixed.outputs = fixed.written_outputs = 0;
    for (uint32_t i = 0; i < check->count; i++) {
        const struct stored *after = &all[i].history.stored;
        fixed.summaries[i].before = all[i].before.offset;
        fixed.summaries[i].after = after->offset;
        if (!all[i].history.id || !check->arguments[i].is_writable) continue;
        fixed.outputs = hash_with(fixed.outputs + i, after->checksum);
        fixed.written_outputs = hash_with(fixed.written_outputs + i, after->written_checksum);
    }
    size_t unused = (MAX_ARGUMENTS - check->count) * sizeof *fixed.summaries;
    summary_file_add(RECORD_LAUNCH, &fixed, sizeof fixed - unused, &json);
}
