/* What a process leaves behind as it ends. */
#include "process/endings.h"

#include <errno.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/recorder.h"
#include "file/format.h"
#include "file/writer.h"

static _Atomic(const char *) draft;
static _Atomic uint64_t signal_noted_at;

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
    int error = errno;
    signal_noted_at = now_ns();
    endings_remove_draft();
    note_ending(header, number);
    note_ending(writer_leave_copy_if_deleted(), number);
    note_ending(header, number); /* another thread may have restored it meanwhile */
    errno = error;
}

/* A SIGABRT that the program has raised and handled looks like abort() until then. */
void endings_withdraw_if_survived(uint64_t now) {
    if (!signal_noted_at || now < signal_noted_at + SECOND) return;
    signal_noted_at = 0;
    if (header->ending == ENDING_SIGNAL) header->ending = ENDING_UNKNOWN, header->ending_code = 0;
}
