#pragma once

#include "base/common.h"

int folder_prepare(char *path, size_t room); /* 0, or the error */
int folder_make(char *path); /* safe in a signal handler; `path` ends up as it was */
void folder_for_capsules(const char *of_recordings, char *path, size_t room);
