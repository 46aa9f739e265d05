#pragma once

#include "opencl/api.h"

void remade_kernels_add_preparation(uint64_t ns); /* pyopencl's, of this thread's newest kernel */
void remade_kernels_in_child(void);

step before_making_kernel, before_making_kernels, after_making_kernel, after_making_kernels;
