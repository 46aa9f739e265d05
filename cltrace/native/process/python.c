/* What a call's Python thread is doing: its origin and its scope. CPython's functions are
 * looked up at run time, so one build serves every version, and programs without Python too.
 *
 * They are called only by a thread that holds the GIL already, never under the recorder's lock,
 * and but for `raise_at_once` and `get_buffer` they run no Python code. */
#include "process/python.h"

#include <dlfcn.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/lock.h"
#include "base/recorder.h"
#include "base/text.h"
#include "file/format.h"
#include "file/writer.h"
#include "process/cpython.h"
#include "process/frames.h"
#include "process/origin.h"
#include "process/scopes.h"

// clang-format off
#define AS_LOOKUP(result, name, parameters) has_all &= (python.name = dlsym(RTLD_DEFAULT, #name)) != NULL;
// clang-format on

struct python python;
static _Thread_local struct origin last_origin; /* as the thread let go of the GIL */
static _Thread_local bool is_parked;

void python_find(void (*at_exit)(void)) {
    static atomic_bool is_looking;
    if (python.is_found || !dlsym(RTLD_DEFAULT, "PyGC_Disable") ||
        atomic_exchange(&is_looking, true)) {
        (void)dlerror();
        return;
    }
    python.at_exit = at_exit;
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

struct pending_error put_error_aside(void) {
    struct pending_error error;
    python.PyErr_Fetch(&error.type, &error.value, &error.traceback);
    return error;
}

void put_error_back(struct pending_error error) {
    python.PyErr_Restore(error.type, error.value, error.traceback);
}

/* Keeps the end of a text that is too long, since of a path that says most. */
void copy_text(void *text, char *copy, size_t room) {
    void *bytes = text ? python.PyUnicode_AsEncodedString(text, "utf-8", "replace") : NULL;
    char *data = "";
    long size = 0;
    if (bytes) python.PyBytes_AsStringAndSize(bytes, &data, &size);
    (void)snprintf(copy, room, "%s", (size_t)size < room ? data : data + size - room + 1);
    python.Py_DecRef(bytes);
    python.PyErr_Clear();
}

void copy_attribute(void *owner, const char *name, char *copy, size_t room) {
    void *text = owner ? python.PyObject_GetAttrString(owner, name) : NULL;
    copy_text(text, copy, room);
    python.Py_DecRef(text);
}

void *module_global(const char *module_name, const char *name) {
    void *modules = python.PySys_GetObject("modules");
    void *module = modules ? python.PyDict_GetItemString(modules, module_name) : NULL;
    void *globals = module ? python.PyModule_GetDict(module) : NULL;
    python.PyErr_Clear();
    return globals ? python.PyDict_GetItemString(globals, name) : NULL;
}

static void cut_ending(char *text, const char *ending) {
    if (ends_with(text, ending)) text[strlen(text) - strlen(ending)] = '\0';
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
    if (!atomic_exchange(&python.has_exit_hook, true)) python.Py_AtExit(python.at_exit);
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
    if (!has_gil && is_parked) {
        *origin = last_origin;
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
    const struct origin *parked = &last_origin;
    stack->depth = 0;
    if (holds_gil()) {
        if (python.Py_IsInitialized()) walk_frames(NULL, stack);
    } else if (is_parked) {
        if (parked->site) stack->sites[stack->depth++] = parked->site;
        if (parked->user_site && parked->user_site != parked->site)
            stack->sites[stack->depth++] = parked->user_site;
    }
}

void *python_capsule(void *pointer, void (*destructor)(void *capsule)) {
    return python.PyCapsule_New(pointer, NULL, destructor);
}

void *python_capsule_pointer(void *capsule) { return python.PyCapsule_GetPointer(capsule, NULL); }

void python_park(void) {
    if (recorder.enabled) python_origin(&last_origin);
    is_parked = recorder.enabled;
}

void python_unpark(void) { is_parked = false; }
