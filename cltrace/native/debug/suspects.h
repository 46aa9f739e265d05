/* Needs no lock. */
#pragma once

#include "base/common.h"

bool suspects_choose(const char *list);
bool suspects_include(const char *kernel);
