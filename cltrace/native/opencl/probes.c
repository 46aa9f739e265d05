/* A search for devices that finds none. Programs ask each platform for each type, so one such
 * answer is routine: it is a failure only if the process ends without ever having had a device. */
#include "opencl/probes.h"

#include "opencl/api.h"
#include "opencl/call.h"
#include "opencl/failures.h"
#include "process/origin.h"

static struct {
    bool has_missed, has_found;
    struct origin origin; /* of the last miss */
} probes;

void probe_missed(const struct origin *origin) {
    probes.has_missed = true;
    probes.origin = *origin;
}

void after_devices(struct call *call) {
    (void)call;
    probes.has_found = true;
}

bool probes_have_failed(void) { return probes.has_missed && !probes.has_found; }

void probes_report(void) {
    if (!probes_have_failed()) return;
    struct call call = {.origin = probes.origin};
    failure_of_routine(&call, "clGetDeviceIDs", CL_DEVICE_NOT_FOUND, NULL);
}

void probes_forget_misses(void) { probes.has_missed = false; }
