#pragma once

#include "base/common.h"

RARE void signals_watch(void);
void signals_watch_past_compiler(void); /* unlocked */
void signals_unwatch(void);
