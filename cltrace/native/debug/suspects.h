#pragma once

#include "process/origin.h"

/* Takes CLTRACE_DEBUG's value. False for want of memory. */
bool suspects_choose(const char *list);
/* Whether this launch gets the heavy checks. Both need the lock, and the second counts it. */
bool suspects_would_include(const char *kernel, const struct origin *origin);
bool suspects_include(const char *kernel, const struct origin *origin);
bool suspects_are_kept(void); /* though they look healthy */
