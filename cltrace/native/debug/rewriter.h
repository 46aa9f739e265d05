/* Unlocked, under the mutex. */
#pragma once

#include "debug/check.h"

/* As cltrace/debug/rewriter.py gives them. All are empty where there is no such field. */
struct rewrite {
    char *memory; /* that holds them; the caller frees it */
    const char *for_capsules;
    const char *gap; /* what is not checked; or with no source, why nothing is */
    const char *options, *source, *follows_pointers;
    const char *pointers, *sites, *memories; /* a line for each */
};
struct rewrite rewrite_kernel(const struct check *check);
