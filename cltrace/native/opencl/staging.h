#pragma once

#include "opencl/api.h"
#include "opencl/call.h"

double staging_link_rate(const char *pci);
uint8_t staging_percent(const struct call *call); /* of its first sample */

step after_map_buffer, after_unmap;
