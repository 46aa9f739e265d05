#pragma once

#include "opencl/api.h"

uint64_t program_hash(const void *handle);   /* of its source or binary; 0 if it is unknown */
uint64_t program_number(const void *handle); /* never used twice; 0 if it is unknown */
bool program_has_includes(const void *handle);
void program_record_options(const struct call *build);
void programs_forget(void);

step after_program_from_source, after_program_from_binary, after_program_from_il;
step after_retain_program, before_release_program;
