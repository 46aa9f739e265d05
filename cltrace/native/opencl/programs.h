#pragma once

#include "opencl/api.h"

uint64_t program_hash(const void *handle); /* of its source or binary; 0 if it is unknown */
void programs_forget(void);

step after_program_from_source, after_program_from_binary, after_program_from_il;
step after_retain_program, before_release_program;
