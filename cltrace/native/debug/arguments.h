/* The first three may unlock. */
#pragma once

#include "debug/check.h"
#include "opencl/call.h"

struct check *arguments_gather(struct call *call);
void arguments_identify(struct check *check, struct call *call); /* whose they are */
void arguments_describe(struct check *check);
void arguments_free(struct check *check);
