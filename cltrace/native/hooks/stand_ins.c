/* The functions other than OpenCL's that libraries' imports are rebound from. */
#include "hooks/stand_ins.h"

#include <dlfcn.h>
#include <signal.h>
#include <string.h>

#include "base/lock.h"
#include "base/recorder.h"
#include "debug/debug.h"
#include "hooks/imports.h"
#include "process/cpython.h"
#include "process/signals.h"

/* Python before 3.12 makes an exception only where it is caught, when the line and the kernel that
 * caused it are gone. This makes pyopencl's at once, as later Pythons do. */
static void raise_at_once(void *type, void *value) {
    python.PyErr_SetObject(type, value);
    struct pending_error error = put_error_aside();
    python.PyErr_NormalizeException(&error.type, &error.value, &error.traceback);
    put_error_back(error);
}

static int noting_mask(int result, int how, bool changes) {
    if (changes && how != SIG_UNBLOCK) lock_forget_masks();
    return result;
}

static int set_thread_mask(int how, const sigset_t *set, sigset_t *before) {
    return noting_mask(pthread_sigmask(how, set, before), how, set);
}

static int set_process_mask(int how, const sigset_t *set, sigset_t *before) {
    return noting_mask(sigprocmask(how, set, before), how, set);
}

struct stand_in stand_in_for(const char *name) {
    if (*name == 's' && strcmp(name, "sigaction") == 0)
        return (struct stand_in){sigaction, signals_set_action, false};
    if (*name == 's' && strcmp(name, "signal") == 0)
        return (struct stand_in){signal, signals_set_handler, false};
    if (*name == 's' && strcmp(name, "sigprocmask") == 0)
        return (struct stand_in){sigprocmask, set_process_mask, false};
    if (*name == 'p' && strcmp(name, "pthread_sigmask") == 0)
        return (struct stand_in){pthread_sigmask, set_thread_mask, false};
    if (*name == 'd' && strcmp(name, "dlclose") == 0)
        return (struct stand_in){dlclose, imports_close_library, false};
    if (*name != 'P' || !python.is_found) return (struct stand_in){0};
    if (strcmp(name, "PyErr_SetObject") == 0 && python.minor_version < 12)
        return (struct stand_in){python.PyErr_SetObject, raise_at_once, true};
    if (strcmp(name, "PyObject_GetBuffer") == 0 && recorder.debugs)
        return (struct stand_in){python.PyObject_GetBuffer, debug_get_buffer, true};
    return (struct stand_in){0};
}
