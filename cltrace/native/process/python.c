/* What a call's Python thread is doing: its lines and its scope, with or without the GIL.
 *
 * As Python ends it frees the frames of its daemon threads, though they may be in a call. So a
 * thread without the GIL reads only as long as a function that `atexit` runs has not barred it. */
#include "process/python.h"

#include <math.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/recorder.h"
#include "base/threads.h"
#include "file/format.h"
#include "file/writer.h"
#include "process/cpython.h"
#include "process/frames.h"
#include "process/interpreter.h"
#include "process/program.h"
#include "process/scopes.h"

static struct {
    bool is_readable;
    _Atomic(void *) scope_variable;
    atomic_uint readers; /* without the GIL */
    atomic_bool will_bar_readers, bars_readers, has_exit_hook;
    void (*at_exit)(void);
} state;

void python_find(void (*at_exit)(void)) {
    if (python.is_found || !cpython_find()) return;
    state.at_exit = at_exit;
    state.is_readable = interpreter_find();
    program_read_command_line();
    recorder.sight |= SIGHT_PYTHON;
    python.is_found = true;
}

void python_in_child(void) { state.readers = 0; }

static void *bar_readers(void *module, void *arguments) {
    (void)module, (void)arguments;
    state.bars_readers = true;
    for (uint64_t deadline = now_ns() + SECOND; state.readers && now_ns() < deadline;)
        nanosleep(&(struct timespec){.tv_nsec = MILLISECOND / 10}, NULL);
    return python.PyBool_FromLong(true);
}

static int bar_readers_at_exit(void *unused) {
    enum { NO_ARGUMENTS = 4 };
    static struct {
        const char *name;
        void *(*function)(void *, void *);
        int flags;
        const char *documentation;
    } method = {"cltrace", bar_readers, NO_ARGUMENTS, NULL};
    void *atexit = python.PyImport_ImportModule("atexit");
    void *function = atexit ? python.PyCFunction_NewEx(&method, NULL, NULL) : NULL;
    void *result = function ? python.PyObject_CallMethod(atexit, "register", "N", function) : NULL;
    state.bars_readers = !result;
    python.Py_DecRef(result);
    python.Py_DecRef(atexit);
    python.PyErr_Clear();
    return unused != NULL;
}

void python_attach(void *scope_variable) {
    if (!python.is_found) return;
    if (!atomic_exchange(&state.will_bar_readers, true)) bar_readers_at_exit(NULL);
    python.Py_IncRef(scope_variable);
    state.scope_variable = scope_variable;
}

void python_learn_program(void) {
    if (header || !python.is_found) return;
    program_ask_python();
    if (!atomic_exchange(&state.has_exit_hook, true)) python.Py_AtExit(state.at_exit);
}

/* With only the layer, no Python of cltrace's runs. But Python makes pending calls before it ends,
 * and the main thread, which is the one that ends it, needs none. */
RARE static void ask_to_bar_readers(void) {
    if (thread_id() != (uint32_t)getpid() && !atomic_exchange(&state.will_bar_readers, true))
        state.bars_readers = python.Py_AddPendingCall(bar_readers_at_exit, NULL) != 0;
}

static void read_without_gil(const void *thread_state, struct origin *origin, struct stack *stack) {
    if (!state.will_bar_readers) ask_to_bar_readers();
    state.readers++;
    if (!state.bars_readers) {
        frames_read(thread_state, origin, stack);
        const void *variable = origin ? state.scope_variable : NULL;
        size_t size = 0;
        const char *chain = variable ? context_bytes(thread_state, variable, &size) : NULL;
        if (chain) scopes_enter(chain, size, origin);
    }
    state.readers--;
}

static void ask_for_scope(struct origin *origin) {
    void *variable = state.scope_variable, *scope = NULL;
    if (!variable || python.PyContextVar_Get(variable, NULL, &scope) || !scope) return;
    char *chain;
    long size;
    if (!python.PyBytes_AsStringAndSize(scope, &chain, &size))
        scopes_enter(chain, (size_t)size, origin);
    python.Py_DecRef(scope);
}

/* Before Python 3.12 the current state is that of whichever thread has the GIL. And
 * PyGILState_Check always says yes once there has been a second interpreter. */
static void look(struct origin *origin, struct stack *stack) {
    if (!python.is_found) return;
    const void *current = python.current_thread_state();
    const void *own =
        current && python.minor_version >= 12 ? current : python.PyGILState_GetThisThreadState();
    if (own && own != current && state.is_readable && python.Py_IsInitialized())
        read_without_gil(own, origin, stack);
    if (!own || own != current) return;
    if (!header && python.Py_IsInitialized()) python_learn_program();
    if (state.is_readable)
        frames_read(own, origin, stack);
    else if (python.Py_IsInitialized())
        frames_ask(origin, stack);
    if (!origin) return;
    origin->holds_gil = true;
    if ((!state.is_readable || context_exists(own)) && python.Py_IsInitialized())
        ask_for_scope(origin);
}

void python_origin(struct origin *origin) {
    *origin = (struct origin){.job_size = NAN};
    look(origin, NULL);
}

void python_stack(struct stack *stack) {
    stack->depth = 0;
    look(NULL, stack);
}

void *python_capsule(void *pointer, void (*destructor)(void *capsule)) {
    return python.PyCapsule_New(pointer, NULL, destructor);
}

void *python_capsule_pointer(void *capsule) { return python.PyCapsule_GetPointer(capsule, NULL); }
