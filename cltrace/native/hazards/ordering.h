#pragma once

#include "base/vector_clock.h"
#include "opencl/api.h"
#include "opencl/call.h"

void order_begin(struct call *call);
void order_end(const struct call *call, int32_t code);
bool order_has_ended(struct stamp stamp);
bool order_precedes(struct stamp stamp, const struct clock *clock);
void order_forget(void); /* takes all commands so far to have ended */

step after_event_query, after_profiling_query, before_callback, after_blocking_free;
