/* A launch that is being checked. */
#pragma once

#include "debug/sources.h"
#include "hazards/accesses.h"
#include "opencl/api.h"
#include "opencl/buffers.h"
#include "opencl/call.h"
#include "opencl/routes.h"
#include "opencl/scalars.h"

struct shadow;

/* Unlocked. Calls the driver past the hooks; integers go in as `{.size = n}`. */
#define DRIVE(route, function, ...)                                                                \
    route_forward(route, SLOT_##function, LENGTH(((word[]){__VA_ARGS__})), (word[]){__VA_ARGS__})

enum { GUARD_SIZE = 4096 };

struct checked_argument {
    char name[64], type[32];
    uint32_t space;
    bool is_const;
    struct scalar scalar;
    const char *unsaved;
    uint32_t sampler[3];
    /* The rest is of memory. */
    struct buffer *buffer; /* one mention */
    void *handle;
    bool is_svm, is_writable;
    uint64_t size, origin, version;
    uint32_t allocation;
    size_t flags;
    struct {
        uint32_t type, format[2];
        size_t region[3];
    } image;
    void *padded; /* the allocation that holds it between guard zones */
    size_t before_start, past_end;
    struct shadow *shadow;
};

struct check {
    struct call *call;
    const struct route *route;
    void *queue;
    char kernel[MAX_NAME + 1];
    bool is_prepared, compares;
    const struct source *source;
    const char *contents_lost;
    uint32_t count;
    struct effect *effects;
    struct checked_argument arguments[];
};
