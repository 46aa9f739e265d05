/* CPython's functions are looked up at run time, so one build serves every version, and programs
 * without Python too. */
#include "process/cpython.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

// clang-format off
#define AS_LOOKUP(result, name, parameters) has_all &= (python.name = dlsym(RTLD_DEFAULT, #name)) != NULL;
// clang-format on

struct python python;

bool cpython_find(void) {
    static atomic_bool is_looking;
    /* That function came with Python 3.10. */
    bool has_all = dlsym(RTLD_DEFAULT, "PyGC_Disable") && !atomic_exchange(&is_looking, true);
    if (has_all) {
        FUNCTIONS(AS_LOOKUP)
        python.current_thread_state = dlsym(RTLD_DEFAULT, "PyThreadState_GetUnchecked");
        if (!python.current_thread_state)
            python.current_thread_state = dlsym(RTLD_DEFAULT, "_PyThreadState_UncheckedGet");
    }
    (void)dlerror();
    if (!has_all || !python.current_thread_state) return false;
    python.minor_version = (unsigned)strtoul(python.Py_GetVersion() + sizeof "3", NULL, 10);
    return true;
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
