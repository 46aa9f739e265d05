/* Unlocked. Both fill in the origin's lines, or else the stack. */
#pragma once

#include "process/origin.h"

void frames_read(const void *thread_state, struct origin *origin, struct stack *stack);
/* With the GIL, in a Python whose structures are not known. It is far slower. */
void frames_ask(struct origin *origin, struct stack *stack);
