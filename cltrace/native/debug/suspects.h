#pragma once

#include "base/common.h"

/* Takes CLTRACE_DEBUG's value. False for want of memory. */
bool suspects_choose(const char *list);
/* Whether this launch gets the heavy checks. It counts the launch, and needs the lock. */
bool suspects_include(const char *kernel, uint64_t call);
bool suspects_are_kept(void); /* though they look healthy */
