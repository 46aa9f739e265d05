/* Unlocked. */
#pragma once

#include "base/common.h"

enum discovery { JUST_LOADED, FOUND_LATE };
RARE void imports_rebind(enum discovery discovery);
void imports_review(void);
void imports_in_child(void);
