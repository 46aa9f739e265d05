/* Unlocked, under the mutex. */
#pragma once

#include "base/text.h"

enum record_kind { RECORD_SOURCE = 1, RECORD_KERNEL, RECORD_SUMMARY, RECORD_LAUNCH, RECORD_CUT };

bool summary_file_is_wanted(void);
/* Gives the record's offset. `fields` is what `text_field` and the like have added, or NULL. */
uint64_t summary_file_add(enum record_kind kind, const void *fixed, size_t size,
                          const struct text *fields);
void summary_file_flush(void);
void summary_file_in_child(void);
