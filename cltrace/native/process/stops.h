#pragma once

#include "base/common.h"

void stops_watch(void);
void stops_unwatch(void);
void stops_expect_driver(void);
void stops_note_polling(uint64_t since); /* or 0, once the sampler is out of the driver */
uint64_t stops_look(void);               /* gives the time; any stop before it is then on record */
uint64_t stops_resumed_at(void);
void stops_beat(void);
void stops_note_if_stalled(uint64_t since, uint64_t now);
void stops_in_child(void);
