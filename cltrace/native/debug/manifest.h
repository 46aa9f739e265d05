/* Unlocked. */
#pragma once

#include "base/text.h"
#include "debug/check.h"
#include "debug/sources.h"

void manifest_add_run(struct text *json);
/* Gives the size of the file, or 0. */
uint64_t manifest_write(int file, uint64_t offset, const struct check *check, const char *outcome);

/* Their texts are to follow one another from `offset` on. */
void manifest_add_files(struct text *json, const struct source *source, uint64_t offset);
