/* The functions of CPython's that a library's imports are rebound from. Unlocked. */
#include "hooks/python_hooks.h"

#include <errno.h>
#include <string.h>

#include "base/recorder.h"
#include "debug/debug.h"
#include "opencl/failures.h"
#include "process/cpython.h"
#include "process/python.h"

/* Libraries let go of the GIL just before a call that blocks: the last moment to ask. */
static void *save_thread(void) {
    int error = errno;
    python_park();
    errno = error;
    return python.PyEval_SaveThread();
}

static void restore_thread(void *state) {
    python.PyEval_RestoreThread(state);
    int error = errno;
    python_unpark();
    if (failure_is_held()) failure_regained_gil();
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

void *python_hook_for(const char *name, bool original) {
    if (*name != 'P' || !python.is_found) return NULL;
    if (strcmp(name, "PyErr_SetObject") == 0 && python.is_before_3_12)
        return original ? python.PyErr_SetObject : raise_at_once;
    if (strcmp(name, "PyObject_GetBuffer") == 0 && recorder.debugs)
        return original ? python.PyObject_GetBuffer : debug_get_buffer;
    if (strcmp(name, "PyEval_SaveThread") == 0)
        return original ? python.PyEval_SaveThread : save_thread;
    if (strcmp(name, "PyEval_RestoreThread") == 0)
        return original ? python.PyEval_RestoreThread : restore_thread;
    return NULL;
}
