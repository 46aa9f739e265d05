/* From a thread's Python frames to the lines that made a call. */
#include "process/frames.h"

#include "process/cpython.h"
#include "process/interpreter.h"
#include "process/sites.h"

enum { MAX_DEPTH = 256, CACHED = 4096, WAYS = 2 };

struct walk {
    struct origin *origin;
    struct stack *stack;
    bool has_site, is_done;
};

/* An entry is the top of a fingerprint, then a value of 16 bits. New ones push old ones out, so no
 * number of lines makes a call slower. */
typedef _Atomic uint64_t cache[CACHED][WAYS];
static cache kinds, sites;

static bool is_cached(cache entries, uint64_t key, uint16_t *value) {
    for (size_t way = 0; way < WAYS; way++) {
        uint64_t entry = atomic_load_explicit(&entries[key % CACHED][way], memory_order_relaxed);
        *value = (uint16_t)entry;
        if (entry >> 16 == key >> 16 && entry) return true;
    }
    return false;
}

static uint16_t cached(cache entries, uint64_t key, uint16_t value) {
    _Atomic uint64_t *ways = entries[key % CACHED];
    ways[1] = atomic_exchange(&ways[0], key >> 16 << 16 | value);
    return value;
}

RARE static uint16_t learn_kind(const void *file, uint64_t key) {
    char path[MAX_PATH + 1];
    string_copy(file, path, sizeof path);
    return cached(kinds, key, file_kind_of(path));
}

static enum file_kind kind_of(const void *file) {
    uint64_t key = string_fingerprint(file);
    uint16_t kind;
    return is_cached(kinds, key, &kind) ? kind : learn_kind(file, key);
}

RARE static uint16_t learn_site(struct frame frame, uint64_t key) {
    char file[MAX_PATH + 1], function[MAX_NAME + 1];
    string_copy(frame_file(frame), file, sizeof file);
    string_copy(frame_function(frame), function, sizeof function);
    return cached(sites, key, site_define(file, function, frame_line(frame)));
}

static uint16_t site_of(struct frame frame) {
    uint64_t key = frame_fingerprint(frame);
    uint16_t site;
    return is_cached(sites, key, &site) ? site : learn_site(frame, key);
}

static bool is_wanted(const struct walk *walk, enum file_kind kind) {
    if (walk->stack) return kind != FILE_HIDDEN;
    return kind == FILE_USER || (kind == FILE_INSTALLED && !walk->has_site);
}

static void take(struct walk *walk, enum file_kind kind, uint16_t site) {
    if (walk->stack) {
        walk->stack->sites[walk->stack->depth++] = site;
        walk->is_done = walk->stack->depth == MAX_STACK;
        return;
    }
    if (!walk->has_site) walk->origin->site = site;
    if (kind == FILE_USER) walk->origin->user_site = site;
    walk->has_site = true;
    walk->is_done = kind == FILE_USER;
}

void frames_read(const void *thread_state, struct origin *origin, struct stack *stack) {
    struct walk walk = {origin, stack, false, false};
    struct frame frame;
    const void *file = NULL;
    enum file_kind kind = FILE_HIDDEN;
    bool has_frame = frame_innermost(thread_state, &frame);
    for (int depth = 0; has_frame && depth < MAX_DEPTH; depth++) {
        if (frame_file(frame) != file) kind = kind_of(frame_file(frame));
        file = frame_file(frame);
        if (is_wanted(&walk, kind)) take(&walk, kind, site_of(frame));
        has_frame = !walk.is_done && frame_outer(&frame);
    }
}

void frames_ask(struct origin *origin, struct stack *stack) {
    struct walk walk = {origin, stack, false, false};
    struct pending_error error = put_error_aside();
    void *frame = python.PyEval_GetFrame();
    python.Py_IncRef(frame);
    for (int depth = 1; frame; depth++) {
        char file[MAX_PATH + 1], function[MAX_NAME + 1];
        void *code = python.PyFrame_GetCode(frame);
        copy_attribute(code, "co_filename", file, sizeof file);
        enum file_kind kind = file_kind_of(file);
        if (is_wanted(&walk, kind)) {
            copy_attribute(code, "co_name", function, sizeof function);
            take(&walk, kind, site_define(file, function, python.PyFrame_GetLineNumber(frame)));
        }
        python.Py_DecRef(code);
        void *outer = walk.is_done || depth == MAX_DEPTH ? NULL : python.PyFrame_GetBack(frame);
        python.Py_DecRef(frame);
        frame = outer;
    }
    put_error_back(error);
}
