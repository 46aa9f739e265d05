/* Unlocked. */
#pragma once

#include "base/text.h"
#include "debug/check.h"

void manifest_add_run(struct text *json);
/* Gives the size of the file, or 0. */
uint64_t manifest_write(int file, uint64_t offset, const struct check *check, const char *outcome);
