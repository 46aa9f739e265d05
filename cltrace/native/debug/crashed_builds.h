/* Unlocked. */
#pragma once

#include "opencl/api.h"
#include "opencl/routes.h"

/* Passes on a build or a compile. */
word build_with_source_saved(const struct route *route, enum slot slot, size_t count, word *args);
