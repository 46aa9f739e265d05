/* Unlocked. */
#pragma once

#include "base/common.h"

enum discovery { JUST_LOADED, FOUND_LATE };
RARE void imports_rebind(enum discovery discovery);
void imports_review(void);
int imports_close_library(void *handle); /* stands in for dlclose */
void imports_in_child(void);
