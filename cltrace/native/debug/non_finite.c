/* Which launches get a capsule for their NaN or Inf: those that had none among their inputs, and
 * those that took them from the host. Whether the source means them is for a replay to tell. */
#include "debug/non_finite.h"

#include <inttypes.h>
#include <string.h>

#include "base/hash.h"
#include "base/lock.h"
#include "base/text.h"
#include "debug/check.h"
#include "debug/checks.h"
#include "debug/elements.h"
#include "debug/histories.h"
#include "debug/sources.h"
#include "debug/summary_records.h"
#include "file/names.h"

/* A kernel that may mean some gets a new capsule when it has more than ever, so many times. */
enum { MAX_KERNELS = 4096, MAX_TRIES = 4, MAX_CAPSULES = 32 };

/* cltrace/capsule/model.py says what each field means. */
struct non_finite {
    const char *source;
    uint32_t position, carrier;
    uint64_t nans, infinities;
    uint64_t blank; /* a bit for each position */
    struct line line;
    bool may_be_meant, reads_unwritten;
};

static struct {
    struct non_finite found;
    struct seen {
        uint64_t key, most;
        uint32_t tries;
    } seen[MAX_KERNELS];
    uint32_t capsules, doubtful_capsules;
    uint64_t last_output; /* its checksum: the host may send it back */
} state;

void non_finite_in_child(void) { memset(&state, 0, sizeof state); }

static struct seen *seen_of(const struct check *check, const char *what, uint32_t position) {
    uint64_t key = hash_bytes(check->source->hash, check->kernel, strlen(check->kernel));
    key = hash_with(hash_bytes(key, what, strlen(what)), position);
    struct seen *seen = &state.seen[hash_of(key) % MAX_KERNELS];
    if (seen->key != key) *seen = (struct seen){.key = key};
    return seen;
}

static bool has_any(const char *start, const char *end, const char *const *words) {
    for (; *words; words++)
        if (memmem(start, (size_t)(end - start), *words, strlen(*words))) return true;
    return false;
}

static bool is_spelled_in(const struct source *source) {
    static const char *const words[] = {"NAN", "INFINITY", "HUGE_VAL", "nan(0", "as_float", NULL};
    const char *options = source->options;
    bool found = !source->file_count || has_any(options, strchr(options, '\0'), words);
    for (const struct source_file *file = source->files;
         !found && file < source->files + source->file_count; file++)
        found = has_any(file->text, file->text + file->size, words);
    return found;
}

/* In the text from its name to the next kernel. */
static bool tests_for_them(const struct check *check) {
    static const char *const words[] = {"isnan", "isinf", "isfinite", NULL};
    const struct source *source = check->source;
    const char *start = source->file_count ? strstr(source->files->text, check->kernel) : NULL;
    if (!start) return false;
    const char *next = strstr(start, "kernel void");
    return has_any(start, next ? next : strchr(start, '\0'), words);
}

static uint64_t count_in(const struct stored *stored) { return stored->nans + stored->infinities; }

static bool is_float(const struct tracked *each) { return each->elements.kind->exponent; }

static bool is_all_of_it(const struct tracked *each, const struct stored *stored) {
    uint64_t count = each->argument->size / each->elements.kind->size;
    return count_in(stored) >= (each->elements.is_padded ? count / 4 * 3 : count);
}

static bool has_changed(const struct tracked *each) {
    return each->history.stored.offset != each->before.offset;
}

/* An output that was filled with them, to mark what the kernel leaves out. */
static bool is_preset(const struct tracked *each) {
    return each->history.id && has_changed(each) && is_all_of_it(each, &each->before);
}

static bool is_uploaded(const struct tracked *each) {
    enum source_kind kind = each->origin.kind;
    /* SVM that no call has touched since it was made may hold anything. */
    if (each->history.id && each->argument->is_svm && kind == FROM_UNSEEN &&
        !memcmp(&each->origin.line, &each->argument->buffer->made, sizeof(struct line)))
        return false;
    return each->history.id && is_float(each) &&
           (kind == FROM_UPLOAD || (kind == FROM_UNSEEN && !each->argument->is_writable));
}

static enum finiteness worst_of(const struct tracked *each) {
    const struct scalar *scalar = &each->argument->scalar;
    if (each->history.id)
        return each->before.nans ? IS_NAN : each->before.infinities ? IS_INFINITE : IS_FINITE;
    bool is_value = !each->argument->buffer && !each->argument->unsaved && scalar->bytes;
    return is_value ? elements_worst(each->elements, scalar->bytes, scalar->size) : IS_FINITE;
}

/* Such as a struct, whose floats no scan has seen. */
static bool may_hide_some(const struct tracked *each) {
    const struct checked_argument *argument = each->argument;
    if (each->elements.is_known) return false;
    if (each->history.id) return each->origin.kind != FROM_NOTHING;
    if (argument->buffer || argument->unsaved || argument->sampler[1] || !argument->scalar.bytes)
        return false;
    for (const struct element *kind = element_kinds; kind < element_kinds + ELEMENT_KINDS; kind++)
        if (elements_worst((struct elements){.kind = kind}, argument->scalar.bytes,
                           argument->scalar.size) != IS_FINITE)
            return true;
    return false;
}

/* The output with NaN, or else with Inf. */
static const struct tracked *worst_output(const struct check *check, const struct tracked *all) {
    const struct tracked *found = NULL;
    for (const struct tracked *each = all; each < all + check->count; each++) {
        const struct stored *after = &each->history.stored;
        if (!has_changed(each) || !count_in(after)) continue;
        if (!found || (after->nans && !found->history.stored.nans)) found = each;
    }
    return found;
}

static struct non_finite about(const struct tracked *all, const struct tracked *each,
                               const struct stored *stored, const char *source) {
    uint32_t position = (uint32_t)(each - all);
    return (struct non_finite){source, position, position, stored->nans,
                               .infinities = stored->infinities};
}

/* A mask is there from the first upload on, and its kernel tests for it or leaves no trace. */
static struct non_finite from_upload(const struct check *check, const struct tracked *all,
                                     const struct tracked *output) {
    struct non_finite found = {0};
    for (const struct tracked *each = all; each < all + check->count; each++) {
        if (!is_uploaded(each)) continue;
        struct seen *clean = seen_of(check, "clean", (uint32_t)(each - all));
        clean->tries |= !count_in(&each->before);
        bool is_own = each->before.checksum == state.last_output;
        if (found.source || !count_in(&each->before) || is_own || is_preset(each)) continue;
        bool starts_a_minimum = has_changed(each) && !each->before.nans &&
                                count_in(&each->history.stored) < count_in(&each->before);
        if (starts_a_minimum || !(clean->tries || (output && !tests_for_them(check)))) continue;
        found = about(all, each, &each->before, "upload");
        found.line = each->origin.line;
    }
    return found;
}

static struct non_finite from_launch(const struct check *check, const struct tracked *all,
                                     const struct tracked *output) {
    const struct stored *after = &output->history.stored;
    struct non_finite found = about(all, output, after, "kernel"), none = {0};
    bool has_other_memory = false, is_unproven = false;
    const struct tracked *untyped = NULL;
    for (const struct tracked *each = all; each < all + check->count; each++) {
        /* It may be a placeholder, which the kernel does not read. */
        bool is_blank_input =
            each->history.id && !each->argument->is_writable && each->origin.kind == FROM_NOTHING;
        if (is_blank_input && each->before.hides_non_finite &&
            each->argument->size / each->elements.kind->size >= count_in(after))
            return none;
        if (!untyped && may_hide_some(each)) untyped = each;
        if (each->history.id && each->origin.kind == FROM_NOTHING && is_float(each) &&
            !each->argument->image.type && each - all < 64)
            found.blank |= 1ULL << (each - all);
        has_other_memory |= each->history.id && each != output;
        found.reads_unwritten |= each->is_partly_written || is_blank_input;
        found.may_be_meant |= each->before.hides_non_finite;
        enum finiteness worst = worst_of(each);
        if (worst == IS_FINITE) continue;
        if (!each->history.id && (worst == IS_NAN || after->nans)) {
            found.source = "scalar";
            found.carrier = (uint32_t)(each - all);
        } else if (!each->history.id || is_preset(each) || (worst == IS_INFINITE && after->nans)) {
            is_unproven = true;
        } else {
            return none;
        }
    }
    bool is_from_scalar = found.carrier != found.position;
    bool only_fills = !has_other_memory && output->origin.kind == FROM_NOTHING;
    if (only_fills && (is_from_scalar || is_unproven)) return none;
    if (is_unproven && !is_from_scalar) found.source = "unknown";
    if (untyped && !is_unproven && !is_from_scalar) {
        found.source = "untyped";
        found.carrier = (uint32_t)(untyped - all);
    }
    return found;
}

/* Recycled memory may have held the very NaN that the launch wrote. Only a replay can tell. */
static struct non_finite from_recycled(const struct check *check, const struct tracked *all) {
    struct non_finite found = {0};
    for (const struct tracked *each = all; each < all + check->count; each++) {
        if (each->history.id && worst_of(each) != IS_FINITE) return (struct non_finite){0};
        if (!each->history.id || !each->argument->is_writable ||
            each->origin.kind != FROM_NOTHING || !each->history.stored.hides_non_finite)
            continue;
        const struct summary *whole = &each->whole.summary;
        struct stored counts = {.nans = whole->nans, .infinities = whole->infinities};
        found = about(all, each, &counts, "unknown");
    }
    return found;
}

static bool is_news(const struct check *check, struct non_finite *found) {
    struct seen *seen = seen_of(check, found->source, found->nans > 0);
    uint64_t count = found->nans + found->infinities;
    if (count <= seen->most || seen->tries == MAX_TRIES) return false;
    found->may_be_meant |= is_spelled_in(check->source);
    bool is_sure = strcmp(found->source, "upload") == 0 ||
                   (strcmp(found->source, "kernel") == 0 && !found->may_be_meant);
    seen->tries = is_sure ? MAX_TRIES : seen->tries + 1;
    seen->most = count;
    return true;
}

void non_finite_look(struct check *check, const struct tracked *all) {
    if (!check->source || check->call->origin.expected) return;
    const struct tracked *output = worst_output(check, all);
    state.found = from_upload(check, all, output);
    if (!state.found.source && output) state.found = from_launch(check, all, output);
    if (output) state.last_output = output->history.stored.checksum;
    bool is_doubtful = !state.found.source && !output && state.doubtful_capsules < MAX_CAPSULES;
    if (is_doubtful) state.found = from_recycled(check, all);
    if (!state.found.source || !is_news(check, &state.found)) return;
    if ((is_doubtful ? state.doubtful_capsules++ : state.capsules++) < MAX_CAPSULES) {
        check->non_finite = &state.found;
        return;
    }
    lock();
    check_note_gap(check->call, "non_finite", NULL);
    unlock();
}

void non_finite_describe(const struct non_finite *found, struct text *json) {
    text_add(json,
             ",\"non_finite\":{\"source\":\"%s\",\"position\":%u,\"carrier\":%u,"
             "\"nans\":%" PRIu64 ",\"infinities\":%" PRIu64
             ",\"may_be_meant\":%s,\"reads_unwritten\":%s",
             found->source, found->position, found->carrier, found->nans, found->infinities,
             found->may_be_meant ? "true" : "false", found->reads_unwritten ? "true" : "false");
    text_add(json, ",\"blank\":[");
    for (uint64_t left = found->blank; left; left &= left - 1)
        text_add(json, "%s%d", left == found->blank ? "" : ",", __builtin_ctzll(left));
    text_add(json, "]");
    name_quote(json, "site", NAME_SITE, found->line.site);
    name_quote(json, "user_site", NAME_SITE, found->line.user_site);
    text_add(json, "}");
}
