/* Needs no lock. */
#pragma once

#include <sys/stat.h>

#include "base/common.h"
#include "file/format.h"

void space_give_back(int file, const struct header *last);
/* Of a recording in the folder, if its process ended without doing so. It updates `found`. */
void space_take_back(int folder, const char *name, struct stat *found);
