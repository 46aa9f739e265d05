/* From a thread's Python frames to the lines that made a call. */
#include "process/frames.h"

#include "process/cpython.h"
#include "process/interpreter.h"
#include "process/sites.h"

enum { MAX_DEPTH = 256 };

struct walk {
    struct origin *origin;
    struct stack *stack;
    bool has_site, is_done;
};

/* An entry is the top of a fingerprint, then a value of 16 bits. New ones push old ones out, so no
 * number of lines makes a call slower. */
struct ways {
    _Atomic uint64_t newer, older;
};
static struct ways kinds_by_code[512], kinds_by_file[2048], sites[4096];

static bool is_cached(struct ways *ways, uint64_t key, uint16_t *value) {
    uint64_t entry = atomic_load_explicit(&ways->newer, memory_order_relaxed);
    if ((entry ^ key) >> 16) entry = atomic_load_explicit(&ways->older, memory_order_relaxed);
    *value = (uint16_t)entry;
    return !((entry ^ key) >> 16);
}

static uint16_t cache(struct ways *ways, uint64_t key, uint16_t value) {
    ways->older = atomic_exchange(&ways->newer, key >> 16 << 16 | value);
    return value;
}

RARE static uint16_t kind_of_file(const void *file) {
    if (!file) return FILE_HIDDEN;
    uint64_t key = string_fingerprint(file);
    struct ways *ways = &kinds_by_file[key % LENGTH(kinds_by_file)];
    uint16_t kind;
    if (is_cached(ways, key, &kind)) return kind;
    char path[MAX_PATH + 1];
    string_copy(file, path, sizeof path);
    return cache(ways, key, file_kind_of(path));
}

static enum file_kind kind_of(const struct frame *frame) {
    uint64_t key = frame_code_fingerprint(frame);
    struct ways *ways = &kinds_by_code[key % LENGTH(kinds_by_code)];
    uint16_t kind;
    return is_cached(ways, key, &kind) ? kind : cache(ways, key, kind_of_file(frame_file(frame)));
}

RARE static uint16_t learn_site(const struct frame *frame) {
    char file[MAX_PATH + 1], function[MAX_NAME + 1];
    string_copy(frame_file(frame), file, sizeof file);
    string_copy(frame_function(frame), function, sizeof function);
    return site_define(file, function, frame_line(frame));
}

static uint16_t site_of(const struct frame *frame) {
    uint64_t key = frame_line_fingerprint(frame);
    struct ways *ways = &sites[key % LENGTH(sites)];
    uint16_t site;
    return is_cached(ways, key, &site) ? site : cache(ways, key, learn_site(frame));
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
    const struct frame *frame = frame_innermost(thread_state);
    for (int depth = 0; frame && !walk.is_done && depth < MAX_DEPTH; depth++) {
        enum file_kind kind = kind_of(frame);
        if (is_wanted(&walk, kind) && frame_file(frame)) take(&walk, kind, site_of(frame));
        frame = frame_outer(frame);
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
