#pragma once

#include "base/common.h"

void trends_look(uint64_t now);
void trends_forget(void);
