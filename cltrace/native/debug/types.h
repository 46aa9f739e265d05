#pragma once

#include "debug/check.h"
#include "opencl/call.h"

size_t types_round_up(const char *type, size_t bytes);    /* to whole numbers; needs no lock */
const struct type *types_of_array_at(const void *memory); /* once; needs no lock */
const char *types_held_by(const struct checked_argument *argument); /* in OpenCL C, or NULL */
void types_note_use(const struct check *check, uint32_t position);
void types_note_call(const struct call *call);
