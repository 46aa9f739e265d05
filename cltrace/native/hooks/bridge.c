/* What cltrace/attach calls, through ctypes and with the GIL held. None of it is public. */
#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/lock.h"
#include "base/recorder.h"
#include "base/text.h"
#include "debug/debug.h"
#include "file/format.h"
#include "file/writer.h"
#include "hazards/remade_kernels.h"
#include "hooks/imports.h"
#include "hooks/life.h"
#include "hooks/loaders.h"
#include "opencl/buffers.h"
#include "opencl/call.h"
#include "opencl/calls.h"
#include "opencl/commands.h"
#include "opencl/contexts.h"
#include "opencl/devices.h"
#include "opencl/failures.h"
#include "opencl/routes.h"
#include "opencl/sampler.h"
#include "process/python.h"
#include "process/scopes.h"
#include "process/sites.h"

/* A block that a pool has handed out. Python drops its token with it. */
struct block {
    void *handle;
    uint32_t number;
    bool is_svm;
};

EXPORTED void cltrace_enable(void *scope_variable) {
    process_find_python();
    process_watch_for_exit();
    python_attach(scope_variable);
    lock();
    process_enable();
    unlock();
    imports_review();
}

EXPORTED void cltrace_disable(void) {
    recorder.pyopencl_reports_errors = false;
    lock();
    process_disable();
    unlock();
    imports_review();
}

/* `handle` is that of a library which ctypes has opened, or NULL. */
EXPORTED void cltrace_library_loaded(void *handle) {
    python_learn_program();
    process_watch_for_exit();
    imports_rebind(JUST_LOADED);
    struct link_map *map = NULL;
    Dl_info library;
    if (!handle || dlinfo(handle, RTLD_DI_LINKMAP, (void *)&map) || !dladdr(map->l_ld, &library))
        return;
    lock();
    if (recorder.enabled && starts_with(base_name(library.dli_fname), "libOpenCL"))
        loader_note(&library, LOADER_OPENED_BY_NAME);
    unlock();
}

/* Gives whether pyopencl's calls reach the hooks by its own imports. */
EXPORTED bool cltrace_pyopencl_patched(bool may_have_been_used) {
    lock();
    bool is_rebound = route_of_pyopencl();
    recorder.pyopencl_reports_errors = true;
    if (may_have_been_used && recorder.enabled) process_uses_opencl();
    unlock();
    return is_rebound;
}

EXPORTED void cltrace_buffer_made_earlier(void *handle) {
    lock();
    buffer_made_earlier(handle);
    unlock();
}

EXPORTED void cltrace_buffer_holds(void *handle, const char *type_code) {
    lock();
    debug_note_contents(buffer_find(handle), type_code);
    unlock();
}

EXPORTED const char *cltrace_pci_address(void *device) {
    lock();
    const char *address = route_of_pyopencl() ? device_of(route_of_pyopencl(), device)->pci : "";
    unlock();
    return address;
}

/* `is_own` says that the error is worth a record even if no hooked call has failed. */
/* Gives a token for `cltrace_error_caught`. */
EXPORTED uint64_t cltrace_error_raised(const char *routine, int32_t code, const char *message,
                                       const char *kernel, bool is_own) {
    const struct raised raised = {message, kernel};
    struct call call = {0};
    if (is_own) python_origin(&call.origin);
    lock();
    if (!failure_was_raised(code, &raised) && is_own && recorder.enabled && process_records())
        failure_of_routine(&call, routine, code, &raised);
    unlock();
    return failure_latest_token();
}

/* Gives the recording's path, or NULL if there is no such failure. */
EXPORTED const char *cltrace_last_failure(bool in_this_thread, struct told_failure *failure) {
    lock();
    *failure = failure_last_told(in_this_thread);
    const char *path = header && recorder.enabled && failure->call ? writer_path() : NULL;
    unlock();
    return path;
}

EXPORTED void cltrace_error_caught(uint64_t token) {
    lock();
    if (header && recorder.enabled) failure_was_caught(token);
    unlock();
}

/* Once it gives 0, any failure of a command is on record. */
EXPORTED size_t cltrace_queues_at_work(void) {
    lock();
    if (queues_unfinished() == 0) sampler_wait_until_out_of_driver();
    size_t count = queues_unfinished();
    unlock();
    return count;
}

EXPORTED void cltrace_kernel_prepared(uint64_t ns) {
    lock();
    remade_kernels_add_preparation(ns);
    unlock();
}

EXPORTED void cltrace_cell_compiled(void *file, uint32_t number) { sites_name_cell(file, number); }

EXPORTED bool cltrace_job_began(const char *name) {
    lock();
    bool is_first_run = recorder.enabled && scopes_begin_job(name);
    unlock();
    return is_first_run;
}

EXPORTED void cltrace_job_ended(const void *chain, size_t size, bool raised) {
    lock();
    if (recorder.enabled) scopes_end(chain, size, raised);
    unlock();
}

EXPORTED void cltrace_releases_explicitly(bool explicitly) {
    buffers_note_explicit_release(explicitly);
}

static struct buffer *buffer_under(const struct block *block) {
    return block->is_svm ? svm_find(block->handle) : buffer_find(block->handle);
}

/* A pool's calls are only heard of afterwards. */
static void record_pool_call(struct call *call, enum api api, const struct buffer *buffer,
                             uint64_t bytes) {
    if (buffer) call_use(call, (struct use){.buffer = buffer->number}, 0, bytes);
    if (buffer && buffer->context) buffer->context->pins++;
    call_in_context(call, buffer ? buffer->context : context_newest());
    call->body.begin.api = (uint8_t)api;
    call->body.begin.bytes = bytes;
    call->changes_memory = true;
    if (recorder.enabled && (header || api != API_MemoryPool_release) && process_records()) {
        call_begin(call);
        call_end(call, OUTCOME_RETURNED, 0, now_ns());
    }
    call_unpin(call);
}

static void take_back(void *token) {
    struct block *block = python_capsule_pointer(token);
    struct call call = {0};
    python_origin(&call.origin);
    lock();
    struct buffer *buffer = buffer_under(block);
    if (buffer && buffer->number == block->number && buffer->handed_out) {
        uint64_t bytes = buffer->handed_out;
        buffer_take_back(buffer);
        if (!buffers_are_released_explicitly()) call.body.begin.flags = CALL_IMPLICIT;
        record_pool_call(&call, API_MemoryPool_release, buffer, bytes);
    }
    unlock();
    free(block);
}

/* Gives the block's token. */
EXPORTED void *cltrace_pool_allocated(void *handle, bool is_svm, uint64_t size, uint64_t began) {
    struct block *block = malloc(sizeof *block);
    if (!block) return python_capsule(&recorder, NULL);
    *block = (struct block){handle, 0, is_svm};
    struct call call = {.began = began};
    python_origin(&call.origin);
    lock();
    failure_was_cured();
    if (!is_svm && recorder.enabled && route_of_pyopencl()) buffer_of(route_of_pyopencl(), handle);
    struct buffer *buffer = buffer_under(block);
    if (buffer) block->number = buffer->number, buffer_hand_out(buffer, size, &call.origin);
    record_pool_call(&call, API_MemoryPool_allocate, buffer, size);
    unlock();
    return python_capsule(block, take_back);
}

EXPORTED void cltrace_pool_emptied(uint64_t bytes, uint64_t began) {
    struct call call = {.began = began};
    python_origin(&call.origin);
    lock();
    record_pool_call(&call, API_MemoryPool_free_held, NULL, bytes);
    unlock();
}

/* Before os._exit or an exec; with ENDING_UNKNOWN, after one that has failed. */
EXPORTED void cltrace_ending(enum ending ending, uint64_t code) {
    lock();
    if (ending)
        process_end(ending, code);
    else if (header)
        header->ending = ENDING_UNKNOWN, header->state = STATE_RUNNING;
    if (ending == ENDING_OS_EXIT) writer_give_back_space(); /* no destructor will run */
    unlock();
}
