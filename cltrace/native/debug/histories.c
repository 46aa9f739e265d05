/* Each buffer's history is made when something first writes it or a launch takes it, and goes with
 * the buffer, or when a pool hands that out anew. Where a write may have gone unseen, all of the
 * buffer counts as written. */
#include "debug/histories.h"

#include <stdlib.h>

#include "debug/check.h"
#include "file/format.h"
#include "hazards/accesses.h"
#include "opencl/api.h"
#include "opencl/buffers.h"
#include "opencl/call.h"
#include "opencl/transfers.h"
#include "process/origin.h"

static uint64_t histories_made;

static struct buffer *owner_of(struct buffer *buffer) {
    while (buffer->parent) buffer = buffer->parent;
    return buffer;
}

static struct history *history_of(struct buffer *buffer, bool is_blank) {
    if (!buffer || !buffer->pins) return NULL;
    if (buffer->history) return buffer->history;
    struct history *history = buffer->history = calloc(1, sizeof *history);
    if (!history) return NULL;
    history->id = ++histories_made;
    history->has_unwritten = is_blank;
    history->provenance.kind = is_blank ? FROM_NOTHING : FROM_UNSEEN;
    history->provenance.line = buffer->made;
    return history;
}

struct history history_before_launch(const struct checked_argument *argument) {
    struct buffer *buffer = argument->buffer, *owner = owner_of(buffer);
    const struct history *own = history_of(buffer, !owner->writer && argument->version);
    if (!own) return (struct history){0};
    struct history history = *own;
    if (argument->version && history.version == argument->version) return history;
    /* Something has written it, or may have. */
    if (owner != buffer && owner->history) history.provenance = owner->history->provenance;
    bool is_unexplained = history.provenance.kind == FROM_NOTHING && owner->writer;
    if (is_unexplained) history.provenance.kind = FROM_UNSEEN;
    if (is_unexplained || (!argument->version && !history.is_launched_on))
        history.has_unwritten = false;
    return history;
}

void history_after_launch(const struct checked_argument *argument, const struct history *history) {
    struct buffer *buffer = argument->buffer, *owner = owner_of(buffer);
    struct history *own = buffer->history;
    if (!own || own->id != history->id || own->changes != history->changes) return;
    uint64_t version = accesses_version(buffer);
    if (!argument->is_writable && version != argument->version) return; /* an alias is written */
    *own = *history;
    own->version = version;
    bool was_written = argument->is_writable && history->provenance.kind == FROM_LAUNCH;
    struct history *whole = was_written && owner != buffer ? history_of(owner, false) : NULL;
    if (whole) whole->provenance = history->provenance;
}

static void note_write(struct buffer *buffer, struct range range, struct provenance provenance) {
    for (; buffer; range.offset += buffer->offset, buffer = buffer->parent) {
        struct history *history = history_of(buffer, false);
        if (!history) continue;
        uint64_t start = range.offset, end = start + range.size;
        if (!history->written_end || start < history->written_start) history->written_start = start;
        if (end > history->written_end) history->written_end = end;
        uint64_t size = buffer->handed_out ? buffer->handed_out : buffer->size;
        if (!history->written_start && history->written_end >= size)
            history->has_unwritten = history->hides_unwritten = false;
        history->provenance = provenance;
        history->version = history->stored.offset = 0;
        history->changes++;
    }
}

static struct buffer *used_by(const struct call *call, size_t use) {
    void *handle = call->args[call->body.begin.uses[use].position].pointer;
    return buffer_find(handle) ? buffer_find(handle) : svm_find(handle);
}

static bool is_transfer(const struct call *call) {
    return call_is_command(call) && call->body.begin.api != API_clEnqueueNDRangeKernel;
}

void histories_note_use(const struct call *call) {
    const struct begin_body *begin = &call->body.begin;
    for (size_t i = 0; is_transfer(call) && i < begin->use_count && i < INLINE_RANGES; i++) {
        struct buffer *buffer = begin->uses[i].access & ACCESS_WRITE ? used_by(call, i) : NULL;
        bool is_blank = buffer && !owner_of(buffer)->writer;
        for (; buffer; buffer = buffer->parent) history_of(buffer, is_blank);
    }
}

static struct provenance provenance_of(const struct call *call) {
    const struct begin_body *begin = &call->body.begin;
    struct provenance made = {FROM_UPLOAD, line_of(&call->origin), .newest_upload = call->seq};
    enum api api = begin->api;
    if (api == API_clEnqueueFillBuffer || api == API_clEnqueueFillImage ||
        api == API_clEnqueueSVMMemFill || api == API_clEnqueueMemFillINTEL)
        return (struct provenance){FROM_FILL, .line = made.line};
    for (size_t i = 0; i < begin->use_count && i < INLINE_RANGES; i++) {
        if (begin->uses[i].access & ACCESS_WRITE) continue;
        const struct buffer *source = used_by(call, i);
        if (source && source->history) return source->history->provenance;
        made.kind = FROM_COPY;
    }
    return made;
}

static void note_new_buffer(const struct call *call) {
    struct buffer *buffer = buffer_find(call->result.pointer);
    if (!buffer || buffer->is_view) return;
    bool has_properties = call->slot == SLOT_clCreateBufferWithProperties ||
                          call->slot == SLOT_clCreateImageWithProperties;
    if (call->args[1 + has_properties].size & CL_MEM_COPY_HOST_PTR)
        note_write(buffer, (struct range){0, buffer->size},
                   (struct provenance){FROM_UPLOAD, buffer->made, .newest_upload = call->seq});
}

void histories_note_call(const struct call *call) {
    const struct begin_body *begin = &call->body.begin;
    if (begin->api == API_clCreateBuffer || begin->api == API_clCreateImage) note_new_buffer(call);
    for (size_t i = 0; is_transfer(call) && i < begin->use_count && i < INLINE_RANGES; i++) {
        if (!(begin->uses[i].access & ACCESS_WRITE)) continue;
        struct buffer *buffer = used_by(call, i);
        /* Programs ask to write to a map that they only read. The next scan tells. */
        if (buffer && !transfer_is_map(call))
            note_write(buffer, begin->ranges[i], provenance_of(call));
    }
}
