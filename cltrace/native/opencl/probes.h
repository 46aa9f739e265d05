#pragma once

#include "opencl/api.h"
#include "process/origin.h"

RARE void probe_missed(const struct origin *origin);
bool probes_have_failed(void);
void probes_report(void); /* may unlock */
void probes_forget_misses(void);

step after_devices;
