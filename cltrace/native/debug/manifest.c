/* A capsule's header, source and manifest. cltrace/capsule/model.py says what each field means. */
#include "debug/manifest.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/lock.h"
#include "base/text.h"
#include "debug/check.h"
#include "debug/elements.h"
#include "debug/non_finite.h"
#include "debug/reports.h"
#include "debug/shadows.h"
#include "debug/sources.h"
#include "debug/suspects.h"
#include "file/names.h"
#include "file/writer.h"
#include "opencl/api.h"
#include "opencl/buffers.h"
#include "opencl/call.h"
#include "opencl/scalars.h"
#include "process/origin.h"
#include "process/scopes.h"

enum { CAPSULE_VERSION = 1, MAX_SVM_LISTED = 4096 };

void manifest_add_run(struct text *json) {
    const char *run = getenv("_CLTRACE_DEBUG_RUN");
    if (run) text_field(json, "run", run, MAX_NAME);
}

static void add_sizes(struct text *json, const char *key, const size_t *sizes, size_t count) {
    if (!sizes) return;
    text_add(json, ",\"%s\":[", key);
    for (size_t i = 0; i < count; i++) text_add(json, "%s%zu", i ? "," : "", sizes[i]);
    text_add(json, "]");
}

static void add_line(struct text *json, struct line line) {
    name_quote(json, "site", NAME_SITE, line.site);
    name_quote(json, "user_site", NAME_SITE, line.user_site);
}

static void add_extent(struct text *json, const char *key, uint64_t offset, uint64_t size) {
    text_add(json, ",\"%s\":{\"offset\":%" PRIu64 ",\"size\":%" PRIu64 "}", key, offset, size);
}

static void add_memory(struct text *json, const struct checked_argument *argument,
                       const struct check *check) {
    text_add(json,
             ",\"memory\":{\"size\":%" PRIu64 ",\"allocation\":%u,\"origin\":%" PRIu64
             ",\"flags\":%zu",
             argument->size, argument->allocation, argument->origin, argument->flags);
    add_line(json, argument->buffer->made);
    if (argument->shadow) add_extent(json, "contents", argument->shadow->offset, argument->size);
    if (argument->padded && check->has_guards) text_add(json, ",\"is_guarded\":true");
    struct elements elements = elements_of(check, argument);
    if (elements.is_known) text_field(json, "element", elements.kind->name, MAX_NAME);
    if (argument->is_svm) text_add(json, ",\"address\":%" PRIuPTR, (uintptr_t)argument->handle);
    if (argument->image.type) {
        text_add(json, ",\"image\":{\"type\":%u,\"channel_order\":%u,\"channel_type\":%u",
                 argument->image.type, argument->image.format[0], argument->image.format[1]);
        add_sizes(json, "region", argument->image.region, 3);
        text_add(json, "}");
    }
    text_add(json, "}");
}

static void add_argument(struct text *json, const struct checked_argument *argument,
                         const struct check *check) {
    static const char *const spaces[] = {"global", "local", "constant", "private"};
    uint32_t space = argument->space - CL_KERNEL_ARG_ADDRESS_GLOBAL;
    const struct scalar *scalar = &argument->scalar;
    bool is_pointer = argument->space == CL_KERNEL_ARG_ADDRESS_GLOBAL ||
                      argument->space == CL_KERNEL_ARG_ADDRESS_CONSTANT;
    text_add(json, "{\"is_const\":%s", argument->is_const ? "true" : "false");
    if (*argument->name) text_field(json, "name", argument->name, MAX_NAME);
    if (*argument->type) text_field(json, "type", argument->type, MAX_NAME);
    if (space < LENGTH(spaces)) text_field(json, "space", spaces[space], MAX_NAME);
    if (argument->unsaved) {
        text_field(json, "unsaved", argument->unsaved, MAX_NAME);
    } else if (argument->buffer) {
        add_memory(json, argument, check);
    } else if (argument->sampler[1]) {
        text_add(json, ",\"sampler\":{\"normalized\":%u,\"addressing\":%u,\"filter\":%u}",
                 argument->sampler[0], argument->sampler[1], argument->sampler[2]);
    } else if (!is_pointer && scalar->bytes) {
        text_add(json, ",\"value\":\"");
        text_hex(json, scalar->bytes, scalar->size);
        text_add(json, "\"");
    } else if (!is_pointer) {
        text_add(json, ",\"local_bytes\":%zu", scalar->size);
    }
    text_add(json, "}");
}

static void add_overruns(struct text *json, const struct check *check) {
    const char *comma = "";
    text_add(json, ",\"overruns\":[");
    for (uint32_t i = 0; i < check->count; i++) {
        const struct checked_argument *argument = &check->arguments[i];
        if (!argument->past_end && !argument->before_start) continue;
        text_add(json,
                 "%s{\"cause\":\"buffer_overrun\",\"position\":%u,\"space\":\"global\","
                 "\"access\":\"write\",\"bytes_outside\":%s%zu}",
                 comma, i, argument->past_end ? "" : "-",
                 argument->past_end ? argument->past_end : argument->before_start);
        comma = ",";
    }
    text_add(json, "]");
}

static void add_checks(struct text *json, const struct check *check) {
    if (check->from_rewriter && *check->from_rewriter) text_add(json, ",%s", check->from_rewriter);
    if (check->is_chosen && suspects_are_kept()) text_add(json, ",\"is_kept\":true");
    if (!check->twin || !check->strays) return;
    text_add(json, ",\"is_checked_in_full\":%s,\"strays\":[", check->gap ? "false" : "true");
    for (size_t i = 0; i < check->strays->count; i++) {
        text_add(json, "%s", i ? "," : "");
        stray_describe(json, check->strays, i);
    }
    text_add(json, "]");
}

static struct {
    struct text *json;
    size_t count;
} svm_list;

static void add_allocation(void *object) {
    const struct buffer *buffer = object;
    if (svm_list.count == MAX_SVM_LISTED) return;
    text_add(svm_list.json, "%s{\"address\":%" PRIuPTR ",\"size\":%" PRIu64 "}",
             svm_list.count++ ? "," : "", (uintptr_t)buffer->object.handle, buffer->size);
}

/* The inputs may hold pointers into any of them. */
static void add_svm(struct text *json) {
    svm_list.json = json;
    svm_list.count = 0;
    text_add(json, ",\"svm\":[");
    svm_each(add_allocation);
    text_add(json, "]");
    svm_list.json = NULL;
}

void manifest_add_files(struct text *json, const struct source *source, uint64_t offset) {
    if (source->options) text_field(json, "options", source->options, SIZE_MAX / 2);
    text_add(json, ",\"files\":[");
    for (size_t i = 0; i < source->file_count; i++) {
        const struct source_file *file = &source->files[i];
        text_add(json, "%s{\"includes\":[", i ? "," : "");
        for (size_t j = 0; j < file->include_count; j++)
            text_add(json, "%s{\"line\":%zu,\"file\":%zu}", j ? "," : "", file->includes[j].line,
                     file->includes[j].file);
        text_add(json, "]");
        text_field(json, "name", file->name ? file->name : "", MAX_PATH);
        add_extent(json, "text", offset, file->size);
        text_add(json, "}");
        offset += file->size;
    }
    text_add(json, "]");
}

static void add_launch(struct text *json, const struct check *check, const char *outcome) {
    const struct call *call = check->call;
    size_t dimensions = call->body.begin.dimensions;
    bool is_task = call->slot == SLOT_clEnqueueTask;
    text_add(json, "{\"call\":%" PRIu64 ",\"time_ns\":%" PRIu64 ",\"recording\":\"", call->seq,
             call->began);
    if (header) text_hex(json, header->id, sizeof header->id);
    text_add(json, "\"");
    manifest_add_run(json);
    text_field(json, "kernel", check->kernel, MAX_NAME);
    text_field(json, "outcome", outcome, MAX_NAME);
    if (check->contents_lost) text_field(json, "contents_lost", check->contents_lost, MAX_NAME);
    add_line(json, line_of(&call->origin));
    scopes_describe(call->seq, json);
    name_quote(json, "device", NAME_DEVICE, call->body.begin.device);
    add_sizes(json, "global_size", call->body.begin.global_size, dimensions);
    add_sizes(json, "global_offset", is_task ? NULL : call->args[3].sizes, dimensions);
    add_sizes(json, "local_size", is_task ? &(size_t){1} : call->args[5].sizes, dimensions);
    text_add(json, ",\"arguments\":[");
    for (uint32_t i = 0; i < check->count; i++) {
        text_add(json, "%s", i ? "," : "");
        add_argument(json, &check->arguments[i], check);
    }
    text_add(json, "]");
    add_overruns(json, check);
    add_checks(json, check);
    if (check->non_finite) non_finite_describe(check->non_finite, json);
    add_svm(json);
}

static bool write_at(int file, uint64_t *offset, const void *data, size_t size) {
    *offset += size;
    return pwrite(file, data, size, (off_t)(*offset - size)) == (ssize_t)size;
}

uint64_t manifest_write(int file, uint64_t offset, const struct check *check, const char *outcome) {
    enum { ROOM = 8 << 20 }; /* few of its pages are ever touched */
    static char *room;
    if (!room) room = malloc(ROOM);
    if (!room) return 0;
    struct text json = {room, ROOM, 0};
    const struct source *source = check->source;
    lock();
    add_launch(&json, check, outcome);
    unlock();
    manifest_add_files(&json, source, offset);
    text_add(&json, "}");
    bool is_whole = json.used < json.room;
    for (size_t i = 0; i < source->file_count; i++)
        is_whole &= write_at(file, &offset, source->files[i].text, source->files[i].size);
    struct {
        char magic[8];
        uint64_t version, offset, size;
    } start = {{'C', 'L', 'C', 'A', 'P', 'S', 'U', 'L'}, CAPSULE_VERSION, offset, json.used};
    is_whole &= write_at(file, &offset, json.data, json.used);
    return is_whole && write_at(file, &(uint64_t){0}, &start, sizeof start) ? offset : 0;
}
