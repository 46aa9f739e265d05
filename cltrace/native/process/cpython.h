/* CPython's functions, as python.c has found them. They are called only by a thread that holds the
 * GIL already, but for those in the first group, and never under the recorder's lock. */
#pragma once

#include "base/common.h"

/* X(result, name, parameters) */
// clang-format off
#define FUNCTIONS(X) \
    X(int, Py_IsInitialized, (void)) X(const char *, Py_GetVersion, (void)) \
    X(void *, PyGILState_GetThisThreadState, (void)) X(void *, PyType_GetSlot, (void *, int)) \
    X(int, Py_AddPendingCall, (int (*)(void *), void *)) \
    \
    X(int, Py_AtExit, (void (*)(void))) X(void, Py_IncRef, (void *)) X(void, Py_DecRef, (void *)) \
    X(void *, PyEval_GetFrame, (void)) X(void *, PyFrame_GetBack, (void *)) \
    X(void *, PyFrame_GetCode, (void *)) X(int, PyFrame_GetLineNumber, (void *)) \
    X(void, PyErr_Fetch, (void **, void **, void **)) X(void, PyErr_Clear, (void)) \
    X(void, PyErr_Restore, (void *, void *, void *)) X(void, PyErr_SetObject, (void *, void *)) \
    X(void, PyErr_NormalizeException, (void **, void **, void **)) \
    X(void *, PyObject_GetAttrString, (void *, const char *)) \
    X(int, PyObject_GetBuffer, (void *, void **, int)) \
    X(void *, PyObject_CallMethod, (void *, const char *, const char *, ...)) \
    X(void *, PyCFunction_NewEx, (void *, void *, void *)) \
    X(void *, PyImport_ImportModule, (const char *)) X(void *, PyBool_FromLong, (long)) \
    X(void *, PyDict_GetItemString, (void *, const char *)) \
    X(void *, PyModule_GetDict, (void *)) X(void *, PyList_GetItem, (void *, long)) \
    X(void *, PySys_GetObject, (const char *)) \
    X(void *, PyUnicode_AsEncodedString, (void *, const char *, const char *)) \
    X(int, PyBytes_AsStringAndSize, (void *, char **, long *)) \
    X(int, PyContextVar_Get, (void *, void *, void **)) \
    X(void *, PyCapsule_New, (void *, const char *, void (*)(void *))) \
    X(void *, PyCapsule_GetPointer, (void *, const char *))
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define AS_MEMBER(result, name, parameters) result (*name) parameters;
// clang-format on

struct python {
    void *(*current_thread_state)(void);
    FUNCTIONS(AS_MEMBER)
    unsigned minor_version;
    atomic_bool is_found;
};
extern struct python python;

bool cpython_find(void); /* gives whether this call has found it */

/* A finalizer may run while an exception is on its way. */
struct pending_error {
    void *type, *value, *traceback;
};

struct pending_error put_error_aside(void);
void put_error_back(struct pending_error error);
void copy_text(void *text, char *copy, size_t room);
void copy_attribute(void *owner, const char *name, char *copy, size_t room);
void *module_global(const char *module_name, const char *name);
