/* Needs no lock, and is safe in a signal handler. */
#pragma once

#include <sys/types.h>

#include "base/common.h"

/* Allocates that part of the file too. Gives NULL, and sets errno, if it cannot. */
void *mapping_open(int file, off_t offset, size_t size);
void mapping_close(void *start);
/* Puts blank memory in the place of the mapping that holds the address, if there is one. */
bool mapping_detach(const void *address);
bool mapping_is_detached(const void *start);
/* Whether the file's disk is full and copies on write. Each page that is touched may then take a
 * second, where it does not give SIGBUS. */
bool mapping_is_starved(int file);
