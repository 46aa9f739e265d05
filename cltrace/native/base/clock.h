/* Needs no lock. */
#pragma once

#include <time.h>

#include "base/common.h"

uint64_t clock_ns(clockid_t clock);
uint64_t now_ns(void);
struct timespec as_timespec(uint64_t ns);
