#pragma once

#include "opencl/api.h"
#include "opencl/routes.h"

void *thunk_for(const struct route *route, enum slot slot);
