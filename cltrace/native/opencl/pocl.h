#pragma once

#include "base/common.h"

struct pocl_load {
    uint64_t before, count; /* of the process's libraries; nothing is found if they are equal */
    uintptr_t address;
    char kernel[MAX_NAME + 1];
};
void pocl_find_newest_kernel(struct pocl_load *load);
