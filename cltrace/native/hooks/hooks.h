#pragma once

#include "opencl/api.h"

word hook_run(unsigned index, enum slot slot, word *args); /* unlocked */
