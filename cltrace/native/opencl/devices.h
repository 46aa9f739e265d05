#pragma once

#include "opencl/routes.h"

struct device {
    void *handle;
    uint8_t number;
    bool is_cpu;
    bool errors_are_sticky; /* a complete command shows that those before it were fine */
    bool queries_flush;
    bool reports_running;
    uint64_t memory_bytes, max_alloc_bytes, local_mem_bytes; /* 0 if unknown */
    uint64_t libraries_loaded;                               /* as pocl.c last found them */
    uintptr_t newest_kernel;
    double link_rate; /* in bytes a nanosecond; 0 unless its driver is known to stage transfers */
    char pci[40];
};
const struct device *device_numbered(uint8_t number);
RARE struct device *device_of(const struct route *route, void *handle); /* may unlock */
