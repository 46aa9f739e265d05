#pragma once

#include <link.h>

#include "base/common.h"

/* Unlocked. */
void libraries_each(int (*visit)(struct dl_phdr_info *, size_t, void *), void *data);
