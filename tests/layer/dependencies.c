/* Failed user events. PoCL is told that they completed, and the failure is kept here: given a real
   one, it aborts if a dependent event was dropped, and hangs on a command enqueued afterwards. */
#include "layer.h"

#include <stdlib.h>

enum { MAX_USER_EVENTS = 16 };

/* The statuses of the user events that an event waits for, however indirectly; a user event has
   only its own. They are never freed, since they must outlast the user event. */
struct dependencies {
    size_t count;
    cl_int *statuses[MAX_USER_EVENTS];
};

static struct handle_map records = {.record_size = sizeof(struct dependencies)};

static struct dependencies *dependencies_of(cl_event event) {
    return find_or_add_record(&records, event);
}

/* In a longer chain the earliest ones, which have most likely completed, make way. */
static void add_dependency(struct dependencies *to, cl_int *status) {
    for (size_t i = 0; i < to->count; i++)
        if (to->statuses[i] == status) return;
    if (to->count == MAX_USER_EVENTS) {
        for (size_t i = 1; i < to->count; i++) to->statuses[i - 1] = to->statuses[i];
        to->count--;
    }
    to->statuses[to->count++] = status;
}

void inherit_dependencies(cl_event event, cl_uint wait_count, const cl_event *wait_list) {
    struct dependencies all = {0};
    lock_state();
    for (cl_uint i = 0; i < wait_count; i++) {
        struct dependencies *some = dependencies_of(wait_list[i]);
        for (size_t j = 0; j < some->count; j++) add_dependency(&all, some->statuses[j]);
    }
    *dependencies_of(event) = all;
    unlock_state();
}

cl_int dependency_status(cl_event event) {
    cl_int status = CL_SUCCESS;
    lock_state();
    struct dependencies *all = dependencies_of(event);
    for (size_t i = 0; i < all->count && !status; i++) status = *all->statuses[i];
    unlock_state();
    return status;
}

cl_int wait_list_error(cl_uint wait_count, const cl_event *wait_list) {
    for (cl_uint i = 0; i < wait_count; i++)
        if (dependency_status(wait_list[i])) return CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
    return CL_SUCCESS;
}

cl_event clCreateUserEvent(cl_context context, cl_int *error) {
    cl_event event = DRIVER(clCreateUserEvent)(context, error);
    if (!event) return NULL;
    cl_int *status = calloc(1, sizeof *status);
    if (!status) give_up("out of memory", "a user event");
    number_command(event, 0, NULL);
    lock_state();
    add_dependency(dependencies_of(event), status);
    unlock_state();
    return event;
}

cl_int clSetUserEventStatus(cl_event event, cl_int status) {
    if (status >= 0) return DRIVER(clSetUserEventStatus)(event, status);
    lock_state();
    struct dependencies *own = dependencies_of(event);
    if (own->count) *own->statuses[0] = status;
    unlock_state();
    return DRIVER(clSetUserEventStatus)(event, CL_COMPLETE);
}

void hook_dependencies(void) {
    HOOK(clCreateUserEvent);
    HOOK(clSetUserEventStatus);
}
