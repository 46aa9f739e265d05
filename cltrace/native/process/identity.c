/* Which process a recording is of, and how it was set up. */
#include "process/identity.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/recorder.h"
#include "base/settings.h"
#include "base/text.h"
#include "process/owner.h"
#include "process/program.h"

void identity_describe(struct text *json, struct lineage lineage) {
    const char *app = getenv("CLTRACE_APP");
    if (!app || !*app) app = *program_name() ? program_name() : program_invocation_short_name;
    struct utsname system = {0};
    uname(&system);
    text_add(json, "{\"pid\":%d", getpid());
    text_field(json, "app", app, MAX_NAME);
    text_field(json, "host", system.nodename, MAX_NAME);
    struct stat namespace;
    if (stat("/proc/self/ns/pid", &namespace) == 0)
        text_add(json, ",\"pid_namespace\":%" PRIu64, (uint64_t)namespace.st_ino);
    char boot_id[37] = "";
    if (read_start("/proc/sys/kernel/random/boot_id", boot_id, sizeof boot_id - 1))
        text_field(json, "boot_id", boot_id, sizeof boot_id);
    if (lineage.forked_from) text_add(json, ",\"forked_from\":%d", lineage.forked_from);
    if (lineage.opencl_in_parent) text_add(json, ",\"opencl_in_parent\":true");
    if (recorder.device_timing) text_add(json, ",\"device_timing\":true");
    if (recorder.pinpoint) text_add(json, ",\"pinpoint\":true");
    /* In a whole number, since printf's decimal point follows the program's locale. */
    if (setting_is_on("CLTRACE_STALL_SECONDS"))
        text_add(json, ",\"stall_limit_ms\":%.0f",
                 recorder.stall_seconds < 1e9 ? recorder.stall_seconds * 1e3 : 1e12);
    const char *run = getenv("_CLTRACE_DEBUG_RUN"); /* `pytest --cltrace` marks its own too */
    if (run) text_field(json, "run", run, MAX_NAME);
    owner_describe(json);
    uint64_t now = now_ns();
    /* The kernel stamps its log with the raw clock, which NTP does not steer. */
    text_add(json,
             ",\"started_ns\":%" PRIu64 ",\"started_wall_ns\":%" PRIu64
             ",\"raw_clock_offset_ns\":%" PRId64,
             now, clock_ns(CLOCK_REALTIME), (int64_t)(clock_ns(CLOCK_MONOTONIC_RAW) - now));
    text_add(json, ",\"versions\":{\"cltrace\":\"" CLTRACE_VERSION "\"");
    text_field(json, "linux", system.release, MAX_NAME);
    program_add_versions(json);
    text_add(json, "}");
}
