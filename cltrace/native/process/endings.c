/* What a process leaves behind as it ends. */
#include "process/endings.h"

#include <unistd.h>

#include "base/recorder.h"
#include "file/format.h"
#include "file/writer.h"

static _Atomic(const char *) draft;

void endings_keep_draft(const char *path) { draft = path; }

void endings_remove_draft(void) {
    const char *path = draft;
    if (path && *path) unlink(path);
}

static void note_ending(struct header *cells, int number) {
    if (!cells) return;
    cells->ending_code = (uint64_t)number;
    cells->ending = ENDING_SIGNAL;
    cells->state = STATE_RUNNING; /* a crash during the exit is no clean exit */
}

void endings_note_signal(int number) {
    if (getpid() != recorder.pid) return; /* a vfork child shares this memory */
    endings_remove_draft();
    note_ending(header, number);
    note_ending(writer_leave_copy_if_deleted(), number);
    note_ending(header, number); /* another thread may have restored it meanwhile */
}
