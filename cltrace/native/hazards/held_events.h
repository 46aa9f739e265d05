#pragma once

#include "base/text.h"
#include "hazards/hazards.h"
#include "opencl/call.h"
#include "opencl/events.h"

void held_events_note(const struct call *call, struct event *event); /* a new one */
void held_events_add_holders(const struct hazard *hazard, struct text *json);
