/* The first two may unlock. */
#pragma once

#include "debug/check.h"
#include "opencl/call.h"

struct check *arguments_gather(struct call *call);
void arguments_describe(struct check *check);
void arguments_free(struct check *check);
