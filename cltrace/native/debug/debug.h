/* The one way into CLTRACE_DEBUG. It stands between the hooks and the driver.
 *
 * One launch at a time is checked, under a mutex of its own that is held across the driver. It is
 * taken before the recorder's lock, and guards the sources and the capsule. */
#pragma once

#include "base/text.h"
#include "opencl/buffers.h"
#include "opencl/call.h"

void debug_configure(void);
void debug_choose_folder(const char *of_recordings, struct text *identity);
void debug_at_heartbeat(uint64_t now); /* unlocked */
void debug_in_child(void);
RARE void debug_note_call(const struct call *call); /* one that has succeeded */
/* `code` is NumPy's, such as "<f8". */
void debug_note_contents(struct buffer *buffer, const char *code);
int debug_get_buffer(void *array, void **view, int flags); /* unlocked; for PyObject_GetBuffer */

/* The steps of a launch's check. They may unlock, and the last two need `call->check`. */
enum launch_end { LAUNCH_UNKNOWN, LAUNCH_COMPLETED, LAUNCH_FAILED };
RARE void check_build_twin(struct call *call); /* before its record, or it would read as a stall */
RARE void check_plan(struct call *call);
RARE void check_before(struct call *call);
RARE void check_after(struct call *call, enum launch_end end);
bool check_is_prepared(const struct call *call);
