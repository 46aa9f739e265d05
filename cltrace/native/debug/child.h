/* Unlocked. */
#pragma once

#include "base/common.h"

enum child_end { CHILD_SUCCEEDED, CHILD_NOT_STARTED, CHILD_FAILED, CHILD_TIMED_OUT };
/* Returns once it has ended. Its stdin and stdout are the two files. */
enum child_end child_run(char *const argv[], int input, int output, unsigned seconds);
