#pragma once

#include "opencl/call.h"
#include "opencl/contexts.h"

void idle_note_call(const struct call *call);
void idle_note_busy(const struct queue *queue);
void idle_after_round(uint64_t round_began);
void idle_forget(void);
