#pragma once

#include "opencl/call.h"

void host_arrays_note_call(const struct call *call); /* one that has succeeded */
void host_arrays_in_child(void);
