/* Unlocked. */
#pragma once

#include "base/common.h"

struct stand_in {
    void *original, *own;
    bool is_for_pyopencl; /* and for no other library */
};
struct stand_in stand_in_for(const char *name); /* all NULL if it has none */
