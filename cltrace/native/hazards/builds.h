#pragma once

#include "opencl/api.h"

step after_build;
void builds_in_child(void);
