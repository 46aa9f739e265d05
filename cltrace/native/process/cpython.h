/* CPython as python.c has found it, for that file and frames.c. Its rules hold for both. */
#pragma once

#include "base/common.h"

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
// clang-format on

struct python {
    FUNCTIONS(AS_MEMBER)
    void *(*current_thread_state)(void);
    int (*position_in_code)(void *frame);
    void (*at_exit)(void);
    bool is_before_3_12;
    atomic_bool is_found, has_exit_hook;
    _Atomic(void *) scope_variable;
    char program[MAX_NAME + 1], pyopencl_version[32];
};
extern struct python python;

/* A finalizer may run while an exception is on its way. */
struct pending_error {
    void *type, *value, *traceback;
};

struct pending_error put_error_aside(void);
void put_error_back(struct pending_error error);
void copy_text(void *text, char *copy, size_t room);
void copy_attribute(void *owner, const char *name, char *copy, size_t room);
void *module_global(const char *module_name, const char *name);
