#pragma once

#include "debug/check.h"

void coverage_note_launch(const struct check *check); /* that has ended */

/* The driver's compiler runs in the program's process, and might end it. These two take the lock.
 */
void coverage_begin_build(const struct check *check);
void coverage_end_build(void);
