#pragma once

#include "base/common.h"

void *python_hook_for(const char *name, bool original);
