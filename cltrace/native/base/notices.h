/* Needs no lock. */
#pragma once

#include "base/common.h"

RARE void say(const char *format, ...) __attribute__((format(printf, 1, 2)));
#define SAY_ONCE(...)                                                                              \
    do {                                                                                           \
        static atomic_bool is_said;                                                                \
        if (!atomic_exchange(&is_said, true)) say(__VA_ARGS__);                                    \
    } while (0)
