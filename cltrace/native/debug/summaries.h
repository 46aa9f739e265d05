/* Under the mutex. */
#pragma once

#include "debug/check.h"

void summaries_before(const struct check *check); /* unlocked, once its queue is idle */
void summaries_after(struct check *check);        /* unlocked, if it has completed */
void summaries_settle(const struct check *check); /* once its accesses have been counted */
void summaries_in_child(void);
