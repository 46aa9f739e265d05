#pragma once

#include "opencl/call.h"
#include "opencl/contexts.h"
#include "opencl/pocl.h"

struct command;

/* After its total has counted it. `is_new_total` says that no call had that total before. */
void charge_call(struct call *call, bool is_new_total);
void charge_return(const struct call *call, bool succeeded, uint64_t host_ns);
/* Gives the time that it charged. */
uint64_t charge_sample(struct queue *queue, uint64_t elapsed_ns, uint64_t call,
                       struct account account, uint8_t staging_percent);
void charge_preparation(const struct command *command, uint64_t elapsed_ns);
void charge_device_times(struct command *command, const uint64_t times[4], uint64_t now);
void charge_ending(const struct command *command);
void charges_leave_out_compiling(struct command *head, const struct pocl_load *load);
bool charges_are_for_start_up(void); /* no kernel has been launched yet */
void charges_in_child(void);
