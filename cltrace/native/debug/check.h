/* A launch that is being checked. */
#pragma once

#include "debug/sources.h"
#include "hazards/accesses.h"
#include "opencl/api.h"
#include "opencl/buffers.h"
#include "opencl/call.h"
#include "opencl/routes.h"
#include "opencl/scalars.h"

struct non_finite;
struct shadow;
struct strays;
struct twin;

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
    void *padded;          /* the allocation that holds it between guard zones */
    const char *unguarded; /* or else what it is, that it cannot have them */
    size_t before_start, past_end;
    struct shadow *shadow;
};

struct check {
    struct call *call;
    const struct route *route;
    void *context, *device, *queue;
    char kernel[MAX_NAME + 1];
    bool is_prepared, compares, has_guards;
    bool is_chosen;            /* for a twin and a capsule */
    struct twin *twin;         /* that runs in the kernel's place */
    const char *gap;           /* what the twin does not check, or why there is none */
    const char *from_rewriter; /* members of JSON, for the capsule */
    const struct strays *strays;
    const struct non_finite *non_finite; /* if such values may have begun here */
    const struct source *source;
    const char *contents_lost;
    uint32_t count;
    struct effect *effects;
    struct checked_argument arguments[];
};

static inline bool check_is_full(const struct check *check) { return check->twin && !check->gap; }
