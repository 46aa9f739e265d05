/* What a call's Python thread is doing: its line, its stack and its scope. CPython's functions are
 * looked up at run time, so one build serves every version, and programs without Python too.
 *
 * They are called only by a thread that holds the GIL already, never under the recorder's lock,
 * and but for `raise_at_once` and `get_buffer` they run no Python code. */
#include "recorder.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { KNOWN_LINES = 16384, MAX_DEPTH = 64 };
enum line_kind { LINE_HIDDEN, LINE_BINDING, LINE_INSTALLED, LINE_USER };

/* X(result, name, parameters). The first that is missing before Python 3.10 is PyGC_Disable. */
// clang-format off
#define FUNCTIONS(X) \
    X(int, Py_IsInitialized, (void)) X(const char *, Py_GetVersion, (void)) \
    X(int, Py_AtExit, (void (*)(void))) X(void, Py_IncRef, (void *)) X(void, Py_DecRef, (void *)) \
    X(void *, PyGILState_GetThisThreadState, (void)) \
    X(void *, PyEval_SaveThread, (void)) X(void, PyEval_RestoreThread, (void *)) \
    X(void *, PyEval_GetFrame, (void)) X(void *, PyFrame_GetBack, (void *)) \
    X(void *, PyFrame_GetCode, (void *)) X(int, PyFrame_GetLineNumber, (void *)) \
    X(int, PyGC_Disable, (void)) X(int, PyGC_Enable, (void)) \
    X(void, PyErr_Fetch, (void **, void **, void **)) X(void, PyErr_Clear, (void)) \
    X(void, PyErr_Restore, (void *, void *, void *)) X(void, PyErr_SetObject, (void *, void *)) \
    X(void, PyErr_NormalizeException, (void **, void **, void **)) \
    X(void *, PyObject_GetAttrString, (void *, const char *)) \
    X(int, PyObject_GetBuffer, (void *, void **, int)) \
    X(void *, PyDict_GetItemString, (void *, const char *)) \
    X(void *, PyModule_GetDict, (void *)) X(void *, PyList_GetItem, (void *, long)) \
    X(void *, PySys_GetObject, (const char *)) X(long, PyLong_AsLong, (void *)) \
    X(void *, PyUnicode_AsEncodedString, (void *, const char *, const char *)) \
    X(int, PyBytes_AsStringAndSize, (void *, char **, long *)) \
    X(int, PyContextVar_Get, (void *, void *, void **)) \
    X(void *, PyCapsule_New, (void *, const char *, void (*)(void *))) \
    X(void *, PyCapsule_GetPointer, (void *, const char *))
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define AS_MEMBER(result, name, parameters) result (*name) parameters;
#define AS_LOOKUP(result, name, parameters) has_all &= (python.name = dlsym(RTLD_DEFAULT, #name)) != NULL;
// clang-format on

/* Entries are only ever added, `code` last, so they are read without the lock. Each keeps its code
 * object alive, or another could take its address. */
struct code_line {
    _Atomic(void *) code;
    int position;
    _Atomic uint16_t site;
    uint8_t kind;
};

static struct {
    FUNCTIONS(AS_MEMBER)
    void *(*current_thread_state)(void);
    int (*position_in_code)(void *frame);
    bool is_before_3_12;
    atomic_bool is_found, has_exit_hook;
    _Atomic(void *) scope_variable;
    struct code_line lines[KNOWN_LINES];
    size_t line_count;
    char program[MAX_NAME + 1], pyopencl_version[32];
} python;

void python_find(void) {
    static atomic_bool is_looking;
    if (python.is_found || !dlsym(RTLD_DEFAULT, "PyGC_Disable") ||
        atomic_exchange(&is_looking, true)) {
        (void)dlerror();
        return;
    }
    bool has_all = true;
    FUNCTIONS(AS_LOOKUP)
    python.current_thread_state = dlsym(RTLD_DEFAULT, "PyThreadState_GetUnchecked");
    if (!python.current_thread_state)
        python.current_thread_state = dlsym(RTLD_DEFAULT, "_PyThreadState_UncheckedGet");
    /* Finding the line takes time in proportion to the function's length; this does not. */
    python.position_in_code = dlsym(RTLD_DEFAULT, "PyFrame_GetLasti");
    if (!python.position_in_code) python.position_in_code = python.PyFrame_GetLineNumber;
    python.is_before_3_12 = !dlsym(RTLD_DEFAULT, "PyErr_GetRaisedException");
    (void)dlerror();
    python.is_found = has_all && python.current_thread_state;
    if (python.is_found) recorder.sight |= SIGHT_PYTHON;
}

/* Not PyGILState_Check: that always says yes once there has been a second interpreter. */
static bool holds_gil(void) {
    void *state = python.is_found ? python.current_thread_state() : NULL;
    return state && state == python.PyGILState_GetThisThreadState();
}

/* A finalizer may run while an exception is on its way. */
struct pending_error {
    void *type, *value, *traceback;
};

static struct pending_error put_error_aside(void) {
    struct pending_error error;
    python.PyErr_Fetch(&error.type, &error.value, &error.traceback);
    return error;
}

static void put_error_back(struct pending_error error) {
    python.PyErr_Restore(error.type, error.value, error.traceback);
}

/* Keeps the end of a text that is too long, since of a path that says most. */
static void copy_text(void *text, char *copy, size_t room) {
    void *bytes = text ? python.PyUnicode_AsEncodedString(text, "utf-8", "replace") : NULL;
    char *data = "";
    long size = 0;
    if (bytes) python.PyBytes_AsStringAndSize(bytes, &data, &size);
    (void)snprintf(copy, room, "%s", (size_t)size < room ? data : data + size - room + 1);
    python.Py_DecRef(bytes);
    python.PyErr_Clear();
}

static void copy_attribute(void *owner, const char *name, char *copy, size_t room) {
    void *text = owner ? python.PyObject_GetAttrString(owner, name) : NULL;
    copy_text(text, copy, room);
    python.Py_DecRef(text);
}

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
        struct code_line *line = &python.lines[at % KNOWN_LINES];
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
    bool is_added = !line->code && python.line_count < KNOWN_LINES * 3 / 4;
    if (is_added) {
        python.line_count++;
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

static void *module_global(const char *module_name, const char *name) {
    void *modules = python.PySys_GetObject("modules");
    void *module = modules ? python.PyDict_GetItemString(modules, module_name) : NULL;
    void *globals = module ? python.PyModule_GetDict(module) : NULL;
    python.PyErr_Clear();
    return globals ? python.PyDict_GetItemString(globals, name) : NULL;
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
static void walk_frames(struct origin *origin, struct stack *stack) {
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

static void cut_ending(char *text, const char *ending) {
    if (ends_with(text, ending)) text[strlen(text) - strlen(ending)] = '\0';
}

/* After KeyboardInterrupt, Python ends by a signal, and no other exit handler runs. */
static void at_python_exit(void) {
    lock();
    process_end(ENDING_EXIT, 0);
    unlock();
}

/* Never the rest of the command line: it may hold secrets. */
RARE static void learn_program(void) {
    char name[MAX_PATH + 1], version[sizeof python.pyopencl_version];
    struct pending_error error = put_error_aside();
    copy_attribute(module_global("__main__", "__spec__"), "name", name, sizeof name);
    cut_ending(name, ".__main__");
    if (!*name || strcmp(name, "__main__") == 0) {
        void *arguments = python.PySys_GetObject("argv");
        copy_text(arguments ? python.PyList_GetItem(arguments, 0) : NULL, name, sizeof name);
        cut_ending(name, ".py");
    }
    copy_text(module_global("pyopencl", "VERSION_TEXT"), version, sizeof version);
    put_error_back(error);
    const char *program = *base_name(name) && *name != '-' ? base_name(name) : "python";
    lock();
    (void)snprintf(python.program, sizeof python.program, "%.*s", MAX_NAME, program);
    memcpy(python.pyopencl_version, version, sizeof version);
    unlock();
    if (!atomic_exchange(&python.has_exit_hook, true)) python.Py_AtExit(at_python_exit);
}

const char *python_program(void) { return python.program; }

void python_versions(struct text *json) {
    if (!python.is_found) return;
    const char *version = python.Py_GetVersion();
    text_field(json, "python", version, strcspn(version, " "));
    if (*python.pyopencl_version) text_field(json, "pyopencl", python.pyopencl_version, MAX_NAME);
}

void python_follow_scopes(void *variable) {
    if (!python.is_found) return;
    python.Py_IncRef(variable);
    python.scope_variable = variable;
}

static void read_scope(struct origin *origin) {
    void *variable = python.scope_variable, *scope = NULL;
    if (!variable || python.PyContextVar_Get(variable, NULL, &scope) || !scope) return;
    char *chain;
    long size;
    if (!python.PyBytes_AsStringAndSize(scope, &chain, &size))
        scopes_enter(chain, (size_t)size, origin);
    python.Py_DecRef(scope);
}

void python_origin(struct origin *origin) {
    bool has_gil = holds_gil();
    if (!has_gil && this_thread.is_parked) {
        *origin = this_thread.parked;
        origin->holds_gil = false;
        return;
    }
    *origin = (struct origin){.holds_gil = has_gil, .job_size = NAN};
    if (!has_gil || !python.Py_IsInitialized()) return;
    if (!header) learn_program();
    walk_frames(origin, NULL);
    read_scope(origin);
}

void python_stack(struct stack *stack) {
    const struct origin *parked = &this_thread.parked;
    stack->depth = 0;
    if (holds_gil()) {
        if (python.Py_IsInitialized()) walk_frames(NULL, stack);
    } else if (this_thread.is_parked) {
        if (parked->site) stack->sites[stack->depth++] = parked->site;
        if (parked->user_site && parked->user_site != parked->site)
            stack->sites[stack->depth++] = parked->user_site;
    }
}

/* Libraries let go of the GIL just before a call that blocks: the last moment to ask. */
static void *save_thread(void) {
    int error = errno;
    if (recorder.enabled) python_origin(&this_thread.parked);
    this_thread.is_parked = recorder.enabled;
    errno = error;
    return python.PyEval_SaveThread();
}

static void restore_thread(void *state) {
    python.PyEval_RestoreThread(state);
    int error = errno;
    this_thread.is_parked = false;
    if (this_thread.has_held_failure) failure_regained_gil();
    errno = error;
}

/* Python before 3.12 makes an exception only where it is caught, when the line and the kernel that
 * caused it are gone. This makes pyopencl's at once, as later Pythons do. */
static void raise_at_once(void *type, void *value) {
    python.PyErr_SetObject(type, value);
    struct pending_error error = put_error_aside();
    python.PyErr_NormalizeException(&error.type, &error.value, &error.traceback);
    put_error_back(error);
}

/* Under CLTRACE_DEBUG. pyopencl asks for an array's memory just before it hands that on. */
static int get_buffer(void *array, void **view, int flags) {
    int result = python.PyObject_GetBuffer(array, view, flags);
    if (result) return result;
    struct pending_error error = put_error_aside();
    void *dtype = python.PyObject_GetAttrString(array, "dtype");
    char code[16];
    copy_attribute(dtype, "str", code, sizeof code);
    python.Py_DecRef(dtype);
    put_error_back(error);
    types_note_array(dtype ? *view : NULL, code);
    return 0;
}

void *python_hook_for(const char *name, bool original) {
    if (*name != 'P' || !python.is_found) return NULL;
    if (strcmp(name, "PyErr_SetObject") == 0 && python.is_before_3_12)
        return original ? python.PyErr_SetObject : raise_at_once;
    if (strcmp(name, "PyObject_GetBuffer") == 0 && recorder.debugs)
        return original ? python.PyObject_GetBuffer : get_buffer;
    if (strcmp(name, "PyEval_SaveThread") == 0)
        return original ? python.PyEval_SaveThread : save_thread;
    if (strcmp(name, "PyEval_RestoreThread") == 0)
        return original ? python.PyEval_RestoreThread : restore_thread;
    return NULL;
}

void *python_capsule(void *pointer, void (*destructor)(void *capsule)) {
    return python.PyCapsule_New(pointer, NULL, destructor);
}

void *python_capsule_pointer(void *capsule) { return python.PyCapsule_GetPointer(capsule, NULL); }
