#pragma once

#include <sys/types.h>

#include "base/text.h"

struct lineage {
    pid_t forked_from;
    bool opencl_in_parent;
};
/* Leaves the JSON object open, for further fields. */
void identity_describe(struct text *json, struct lineage lineage);
