#pragma once

#include <sys/types.h>

#include "base/common.h"

struct recorder {
    atomic_bool enabled; /* else hooks only pass calls on */
    atomic_bool exiting; /* drivers may be tearing down: the recorder calls them no more */
    atomic_bool pyopencl_reports_errors;
    atomic_uint sight;
    atomic_uint holding_libc_locks; /* threads that hold a lock which a forked child would need */
    _Atomic pid_t pid;              /* whose the recording is */
    bool is_chosen; /* tracing has been turned on or off, so a new layer leaves it as it is */
    bool device_timing, pinpoint;
    bool has_let_go_of_work; /* of commands that may still be running */
    atomic_bool debugs;      /* for good: the program's buffers have guard zones from then on */
    double stall_seconds;
    uint64_t trend_window_ns;
};
extern struct recorder recorder;
