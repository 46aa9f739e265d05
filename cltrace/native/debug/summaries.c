/* Summaries of what each launch read and wrote. An input is scanned only if something may have
 * written it since its last scan, and whatever the launch may have written is scanned after it.
 *
 * Memory that nothing has written holds other bytes in each run, and is left as it is: a program
 * that reads it must go on failing. So a copy of it is kept, and until kernels have replaced all of
 * those bytes, the buffer gets a second summary without them. */
#include "debug/summaries.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/lock.h"
#include "debug/check.h"
#include "debug/checks.h"
#include "debug/elements.h"
#include "debug/histories.h"
#include "debug/non_finite.h"
#include "debug/scan.h"
#include "debug/scanners.h"
#include "debug/summary_file.h"
#include "debug/summary_records.h"
#include "opencl/kernels.h"
#include "process/origin.h"

enum { MAX_COUNTED = 8192 };

static struct {
    struct tracked *all; /* of the launch in hand; NULL if it gets no summaries */
    bool is_complete;
    uint64_t number;
    struct {
        uint64_t name, launches;
    } counts[MAX_COUNTED];
} state;

void summaries_in_child(void) {
    memset(&state, 0, sizeof state);
    non_finite_in_child();
    scanners_in_child();
    summary_file_in_child();
    summary_records_in_child();
}

/* 0 if there is no room. */
static uint64_t count_launch(const char *kernel) {
    uint64_t name = hash_bytes(0, kernel, strlen(kernel));
    for (size_t tries = 0; tries < 64; tries++) {
        size_t at = (hash_of(name) + tries) % MAX_COUNTED;
        if (state.counts[at].launches && state.counts[at].name != name) continue;
        state.counts[at].name = name;
        return ++state.counts[at].launches;
    }
    return 0;
}

static void track(const struct check *check, const struct checked_argument *argument,
                  struct tracked *tracked) {
    tracked->argument = argument;
    struct elements elements = tracked->elements = elements_of(check, argument);
    bool is_aligned = !argument->is_svm || (uintptr_t)argument->handle % elements.kind->size == 0;
    if (!argument->buffer || argument->unsaved || argument->size < elements.kind->size ||
        !is_aligned)
        return;
    tracked->history = history_before_launch(argument);
    tracked->is_partly_written = tracked->history.has_unwritten && tracked->history.written_end;
    tracked->whole = (struct scan){argument, .elements = elements};
    tracked->written =
        (struct scan){argument, elements, true, .written_start = tracked->history.written_start,
                      .written_end = tracked->history.written_end};
}

static void find_earlier(const struct check *check, struct tracked *tracked) {
    struct history *history = &tracked->history;
    tracked->written.masked = 0;
    tracked->written.earlier = NULL;
    if (!history->has_unwritten || !history->is_launched_on) return;
    tracked->written.earlier = scanner_kept(check, history->id);
    history->has_unwritten = tracked->written.earlier;
    history->hides_unwritten = !history->has_unwritten;
}

/* Fills in `whole` for each that is chosen, and `written` too where that differs. */
static bool scan_chosen(const struct check *check, bool (*is_chosen)(const struct tracked *)) {
    static struct scan *scans[MAX_ARGUMENTS];
    static struct tracked *masking[MAX_ARGUMENTS];
    size_t count = 0, masking_count = 0;
    for (struct tracked *each = state.all; each < state.all + check->count; each++) {
        if (!is_chosen(each)) continue;
        find_earlier(check, each);
        scans[count++] = each->history.has_unwritten ? &each->written : &each->whole;
        if (each->history.has_unwritten) masking[masking_count++] = each;
    }
    if (!scan_all(check, scans, count)) return false;
    count = 0;
    for (size_t i = 0; i < masking_count; i++) {
        struct tracked *each = masking[i];
        if (each->written.masked) {
            scans[count++] = &each->whole;
            continue;
        }
        each->whole.summary = each->written.summary;
        each->history.has_unwritten = false;
        scanner_let_go(check, each->history.id);
    }
    return scan_all(check, scans, count);
}

/* Zeros tell nothing about which piece of work this is. */
static uint64_t lineage_of_input(const struct summary *summary) {
    for (size_t i = 0; i < MAX_BLOCKS; i++)
        if (summary->blocks[i].magnitudes) return summary->checksum;
    return 0;
}

static void store(struct tracked *tracked, uint64_t lineage) {
    const struct summary *written =
        tracked->written.masked ? &tracked->written.summary : &tracked->whole.summary;
    struct history *history = &tracked->history;
    const struct summary *whole = &tracked->whole.summary;
    history->stored = (struct stored){
        .offset = record_summary(tracked),
        .checksum = whole->checksum,
        .written_checksum = written->checksum,
        .nans = written->nans,
        .infinities = written->infinities,
        .hides_non_finite = whole->nans + whole->infinities > written->nans + written->infinities,
        .lineage = lineage ? lineage : lineage_of_input(written),
    };
    history->size = tracked->argument->size;
    history->kind = tracked->elements.kind;
}

static bool has_same_shape(const struct tracked *tracked) {
    const struct history *history = &tracked->history;
    return history->stored.offset && history->size == tracked->argument->size &&
           history->kind == tracked->elements.kind;
}

static bool is_stale(const struct tracked *tracked) {
    uint64_t version = tracked->argument->version;
    return tracked->history.id &&
           !(has_same_shape(tracked) && version && version == tracked->history.version);
}

static bool is_output(const struct tracked *tracked) {
    return tracked->history.id && tracked->argument->is_writable;
}

static bool has_changed(const struct tracked *tracked) {
    return !has_same_shape(tracked) ||
           tracked->whole.summary.checksum != tracked->history.stored.checksum;
}

static void store_input(const struct check *check, struct tracked *tracked) {
    struct history *history = &tracked->history;
    if (is_stale(tracked) && has_changed(tracked)) {
        /* No transfer has, so the host or a launch without checks has written it. */
        if (has_same_shape(tracked) && !tracked->argument->buffer->is_view)
            history->provenance = (struct provenance){FROM_UNSEEN, tracked->argument->buffer->made,
                                                      .newest_upload = check->call->seq};
        store(tracked, 0);
    }
    tracked->before = history->stored;
    tracked->origin = history->provenance;
    if (!is_output(tracked) || !history->has_unwritten || history->is_launched_on) return;
    history->is_launched_on = true;
    if (!scanner_kept(check, history->id)) scanner_keep(check, tracked->argument, history->id);
}

static void give_up(const struct check *check) {
    free(state.all);
    state.all = NULL;
    lock();
    check_note_gap(check->call, "summaries", NULL);
    unlock();
}

void summaries_before(const struct check *check) {
    if (!summary_file_is_wanted()) return;
    state.number = count_launch(check->kernel);
    state.all = calloc(check->count + 1UL, sizeof *state.all);
    if (!state.all) return;
    lock();
    for (uint32_t i = 0; i < check->count; i++) track(check, &check->arguments[i], &state.all[i]);
    unlock();
    if (!scan_chosen(check, is_stale)) {
        give_up(check);
        return;
    }
    for (uint32_t i = 0; i < check->count; i++)
        if (state.all[i].history.id) store_input(check, &state.all[i]);
}

static uint64_t hash_of_settings(const struct check *check) {
    const struct begin_body *begin = &check->call->body.begin;
    uint64_t hash = hash_bytes(0, check->kernel, strlen(check->kernel));
    hash = hash_bytes(hash, begin->global_size, begin->dimensions * sizeof *begin->global_size);
    for (uint32_t i = 0; i < check->count; i++) {
        const struct checked_argument *argument = &check->arguments[i];
        if (!argument->buffer && !argument->unsaved && !argument->sampler[1] &&
            argument->scalar.bytes)
            hash = hash_bytes(hash, argument->scalar.bytes, argument->scalar.size);
    }
    return hash;
}

/* What an output buffer still holds from older uploads depends on the order of the work, and so
 * is no part of the lineage. */
static struct launch_keys keys_of(const struct check *check, uint64_t newest_upload) {
    uint64_t settings = hash_of_settings(check);
    struct launch_keys keys = {record_of_kernel(check), state.number, settings, settings};
    for (const struct tracked *each = state.all; each < state.all + check->count; each++) {
        if (!each->history.id) continue;
        keys.inputs = hash_with(keys.inputs, each->before.written_checksum);
        bool may_be_launch = each->origin.kind == FROM_NOTHING && each->origin.number;
        enum source_kind kind = may_be_launch ? FROM_LAUNCH : each->origin.kind;
        bool is_older = kind == FROM_LAUNCH && each->origin.newest_upload < newest_upload;
        bool is_left_over =
            is_output(each) && (kind == FROM_NOTHING || kind == FROM_FILL || is_older);
        keys.lineage = hash_with(keys.lineage, is_left_over ? 0 : each->before.lineage);
    }
    return keys;
}

void summaries_after(struct check *check) {
    if (!state.all) return;
    if (!scan_chosen(check, is_output)) {
        give_up(check);
        return;
    }
    struct provenance made = {FROM_LAUNCH, line_of(&check->call->origin), .number = state.number};
    for (const struct tracked *each = state.all; each < state.all + check->count; each++)
        if (each->origin.newest_upload > made.newest_upload)
            made.newest_upload = each->origin.newest_upload;
    struct launch_keys keys = keys_of(check, made.newest_upload);
    made.kernel = keys.kernel;
    for (uint32_t i = 0; i < check->count; i++) {
        struct tracked *each = &state.all[i];
        if (!is_output(each)) continue;
        if (has_changed(each)) {
            each->history.provenance = made;
            store(each, hash_with(keys.lineage, i));
        } else if (each->origin.kind == FROM_NOTHING && !each->origin.number) {
            /* Recycled memory may have held just what was written, and in one run only. */
            each->history.provenance.number = made.number;
            each->history.provenance.newest_upload = made.newest_upload;
            each->history.stored.lineage = hash_with(keys.lineage, i);
        }
    }
    record_launch(check, state.all, keys);
    summary_file_flush();
    non_finite_look(check, state.all);
    state.is_complete = true;
}

void summaries_settle(const struct check *check) {
    for (uint32_t i = 0; state.is_complete && i < check->count; i++)
        if (state.all[i].history.id)
            history_after_launch(&check->arguments[i], &state.all[i].history);
    free(state.all);
    state.all = NULL;
    state.is_complete = false;
}
