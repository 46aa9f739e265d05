#pragma once

#include "opencl/api.h"
#include "opencl/contexts.h"

/* Of a call that enqueues one. It may unlock, and gives a pinned queue, or NULL. */
struct queue *command_buffer_queue(const struct call *call);
void command_buffers_forget(void);

step after_new_command_buffer, after_retain_command_buffer, before_release_command_buffer;
