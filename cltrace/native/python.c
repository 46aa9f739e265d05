/* What a call's Python thread is doing: its origin and its scope. CPython's functions are
 * looked up at run time, so one build serves every version, and programs without Python too.
 *
 * They are called only by a thread that holds the GIL already, never under the recorder's lock,
 * and but for `raise_at_once` and `get_buffer` they run no Python code. */
#include "cpython.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

// clang-format off
#define AS_LOOKUP(result, name, parameters) has_all &= (python.name = dlsym(RTLD_DEFAULT, #name)) != NULL;
// clang-format on

struct python python;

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
