#pragma once

#include "debug/check.h"

void coverage_note_launch(const struct check *check); /* that has ended */
