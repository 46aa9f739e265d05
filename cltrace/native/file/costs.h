#pragma once

#include "base/common.h"
#include "file/format.h"

uint16_t cost_number(struct cost_key key); /* never 0, which stands for no entry */
struct cost *cost_at(uint16_t number);
void costs_forget(void);
