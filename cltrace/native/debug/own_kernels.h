/* Unlocked. */
#pragma once

#include "debug/check.h"
#include "opencl/routes.h"

bool own_kernels_can_run(const struct route *route);
/* For the launch's own context and device. NULL if the driver refuses it. */
void *own_kernel_build(const struct check *check, const char *head, const char *source,
                       const char *options, const char *name);
