#pragma once

#include "opencl/api.h"
#include "opencl/routes.h"

/* Unlocked. */
word copies_forward(const struct route *route, enum slot slot, size_t count, const word *given);
