/* Unlocked, under the mutex. */
#pragma once

#include "debug/check.h"
#include "debug/summary_records.h"

/* Sets `check->non_finite`, if this launch is where such values may have begun. */
void non_finite_look(struct check *check, const struct tracked *all);
void non_finite_describe(const struct non_finite *found, struct text *json); /* locked */
void non_finite_in_child(void);
