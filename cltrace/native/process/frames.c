/* From Python's frames to sites: which line made a call, and whose code that line is. */
#include "process/frames.h"

#include <stdio.h>
#include <string.h>

#include "base/hash.h"
#include "base/lock.h"
#include "base/text.h"
#include "file/names.h"
#include "process/cpython.h"
#include "process/origin.h"

enum { KNOWN_LINES = 16384, MAX_DEPTH = 64 };
enum line_kind { LINE_HIDDEN, LINE_BINDING, LINE_INSTALLED, LINE_USER };

/* Entries are only ever added, `code` last, so they are read without the lock. Each keeps its code
 * object alive, or another could take its address. */
struct code_line {
    _Atomic(void *) code;
    int position;
    _Atomic uint16_t site;
    uint8_t kind;
};

static struct {
    struct code_line lines[KNOWN_LINES];
    size_t count;
} known;

static bool is_in_package(const char *module, const char *package) {
    return starts_with(module, package) && strchr(".", module[strlen(package)]);
}

static bool is_below(const char *file, const char *prefix_name, const char *folder) {
    char prefix[MAX_PATH + 1];
    copy_text(python.PySys_GetObject(prefix_name), prefix, sizeof prefix);
    return starts_with(file, prefix) && starts_with(file + strlen(prefix), folder);
}

static enum line_kind kind_of(void *frame, void *code) {
    char file[MAX_PATH + 1], module[MAX_NAME + 1];
    copy_attribute(code, "co_filename", file, sizeof file);
    void *globals = python.PyObject_GetAttrString(frame, "f_globals");
    copy_text(globals ? python.PyDict_GetItemString(globals, "__name__") : NULL, module,
              sizeof module);
    python.Py_DecRef(globals);
    if (starts_with(file, "<generated") || starts_with(file, "<pyopencl") ||
        is_in_package(module, "cltrace.attach"))
        return LINE_HIDDEN;
    if (is_in_package(module, "pyopencl") || is_in_package(module, "pytools")) return LINE_BINDING;
    /* Packages, the standard library, a package's launcher, and code that a library made up. */
    bool is_installed = strstr(file, "/site-packages/") || strstr(file, "/dist-packages/") ||
                        is_below(file, "base_prefix", "/lib/python3") ||
                        is_below(file, "base_prefix", "/lib64/python3") ||
                        is_below(file, "prefix", "/bin/") ||
                        (*file == '<' && strcmp(module, "__main__") != 0);
    return is_installed ? LINE_INSTALLED : LINE_USER;
}

static struct code_line *slot_for(const void *code, int position) {
    size_t at = hash_of((uintptr_t)code + ((uint64_t)position << 44));
    for (;; at++) {
        struct code_line *line = &known.lines[at % KNOWN_LINES];
        const void *found = atomic_load_explicit(&line->code, memory_order_acquire);
        if (!found || (found == code && line->position == position)) return line;
    }
}

/* Once the table is full, a line is worked out anew each time, in `spare`. */
RARE static struct code_line *learn_line(void *frame, void *code, int position,
                                         struct code_line *spare) {
    struct pending_error error = put_error_aside();
    spare->kind = (uint8_t)kind_of(frame, code);
    spare->site = 0;
    put_error_back(error);
    lock();
    struct code_line *line = slot_for(code, position);
    bool is_added = !line->code && known.count < KNOWN_LINES * 3 / 4;
    if (is_added) {
        known.count++;
        line->position = position;
        line->kind = spare->kind;
        line->code = code;
    }
    if (!line->code) line = spare;
    unlock();
    if (is_added) python.Py_IncRef(code);
    return line;
}

static struct code_line *code_line_of(void *frame, void *code, struct code_line *spare) {
    int position = python.position_in_code(frame);
    struct code_line *line = slot_for(code, position);
    if (line->code == code && line->position == position) return line;
    return learn_line(frame, code, position, spare);
}

/* In IPython's own words. */
static void name_if_cell(char *file, size_t room) {
    void *cells = module_global("cltrace.attach.notebook", "cell_numbers");
    void *number = cells ? python.PyDict_GetItemString(cells, file) : NULL;
    if (number) (void)snprintf(file, room, "Cell In[%ld]", python.PyLong_AsLong(number));
    python.PyErr_Clear();
}

RARE static uint16_t define_site(struct code_line *line, void *frame, void *code) {
    char file[MAX_PATH + 1], function[MAX_NAME + 1];
    struct pending_error error = put_error_aside();
    copy_attribute(code, "co_filename", file, sizeof file);
    name_if_cell(file, sizeof file);
    copy_attribute(code, "co_name", function, sizeof function);
    put_error_back(error);
    struct text fields = TEXT(4096);
    text_field(&fields, "file", file, MAX_PATH);
    text_field(&fields, "function", function, MAX_NAME);
    int number = python.PyFrame_GetLineNumber(frame);
    text_add(&fields, ",\"line\":%d", number > 0 ? number : 0);
    lock();
    uint16_t site = name_define(NAME_SITE, &fields);
    unlock();
    line->site = site ? site : UINT16_MAX;
    return site;
}

static uint16_t site_of(struct code_line *line, void *frame, void *code) {
    uint16_t site = atomic_load_explicit(&line->site, memory_order_relaxed);
    if (!site) return define_site(line, frame, code);
    return site == UINT16_MAX ? 0 : site;
}

/* Fills in the origin's lines, or else the stack. */
void walk_frames(struct origin *origin, struct stack *stack) {
    /* Making a frame object could start the collector, and so run finalizers. */
    bool was_collecting = python.is_before_3_12 && python.PyGC_Disable();
    void *frame = python.PyEval_GetFrame();
    python.Py_IncRef(frame);
    bool has_site = false, is_done = false;
    for (int depth = 1; frame; depth++) {
        void *code = python.PyFrame_GetCode(frame);
        struct code_line spare, *line = code_line_of(frame, code, &spare);
        if (stack && line->kind != LINE_HIDDEN) {
            stack->sites[stack->depth++] = site_of(line, frame, code);
            is_done = stack->depth == MAX_STACK;
        } else if (origin && line->kind >= LINE_INSTALLED) {
            is_done = line->kind == LINE_USER;
            uint16_t site = is_done || !has_site ? site_of(line, frame, code) : 0;
            if (!has_site) origin->site = site;
            if (is_done) origin->user_site = site;
            has_site = true;
        }
        python.Py_DecRef(code);
        void *back = is_done || depth == MAX_DEPTH ? NULL : python.PyFrame_GetBack(frame);
        python.Py_DecRef(frame);
        frame = back;
    }
    if (was_collecting) python.PyGC_Enable();
}
