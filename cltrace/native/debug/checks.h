#pragma once

#include "opencl/buffers.h"
#include "opencl/call.h"

bool checks_take_turn(void); /* unlocked; false on a thread that must not wait */
void checks_end_turn(void);
void check_note_gap(const struct call *call, const char *what, const struct buffer *buffer);
