#pragma once

#include "base/common.h"

void stops_watch(void);
void stops_unwatch(void);
void stops_expect_driver(void);
/* `since` is 0 once the sampler is out of the driver. */
void stops_note_polling(uint64_t since, uint64_t limit_ns);
uint64_t stops_look(void); /* gives the time; any stop before it is then on record */
uint64_t stops_resumed_at(void);
void stops_beat(void);
uint64_t stops_limit_ns(uint16_t of_job); /* for a stall; with 0, the process's */
/* Gives the stall's length, or 0. */
uint64_t stops_note_if_stalled(uint64_t since, uint64_t now, uint64_t limit_ns);
void stops_in_child(void);
