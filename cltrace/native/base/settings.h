/* Needs no lock. */
#pragma once

#include "base/common.h"

bool setting_is_on(const char *variable);
double setting_number(const char *variable, double fallback);
