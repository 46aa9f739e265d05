#pragma once

#include "opencl/api.h"
#include "opencl/routes.h"

word images_make(const struct route *route, enum slot slot, size_t count,
                 word *args); /* unlocked */
