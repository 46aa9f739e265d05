#pragma once

#include "base/table.h"
#include "file/names.h"
#include "opencl/api.h"
#include "opencl/call.h"

/* One that has not been set yet. */
struct user_event {
    struct object object;
    uint64_t call, gate; /* no call, if it was made before tracing began */
    struct line line;
    uint16_t total;
};

void gates_find(struct call *call); /* may unlock */
uint64_t gates_of(const struct call *call);
void gates_note_new_event(const void *event);
void gates_forget(void);
const struct user_event *user_event_of(uint64_t bits); /* one of them, or NULL */
bool user_events_are_unset(void);
bool commands_are_held_back(void); /* by one of those */
bool user_event_has_failed(void);

step after_new_user_event, before_set_status, after_set_status;
