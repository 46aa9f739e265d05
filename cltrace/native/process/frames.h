#pragma once

#include "process/origin.h"

void walk_frames(struct origin *origin, struct stack *stack);
