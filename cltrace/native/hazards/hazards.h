#pragma once

#include "base/text.h"
#include "file/format.h"
#include "file/names.h"
#include "opencl/buffers.h"
#include "opencl/call.h"
#include "opencl/commands.h"

enum confidence { POSSIBLE = 1, LIKELY, CONFIRMED };
/* A call that has a part in a hazard. */
struct actor {
    uint64_t call, time;
    uint32_t queue;
    uint16_t kernel;
    struct line line;
    uint8_t api, position;
    bool writes;
};
struct hazard {
    const char *cause; /* this and `what` are known by their addresses */
    enum confidence confidence;
    uint8_t device;
    const struct actor *actors[2];
    const struct buffer *buffer;
    const struct line *set; /* where it was given to a kernel */
    const char *what;
    const char *argument, *type; /* as the kernel's source has them */
    const char *stray;           /* JSON, of an access that a checked kernel has noted */
    void (*add_holders)(const struct hazard *hazard, struct text *json);
    bool is_candidate; /* a reader decides */
};
struct actor actor_of(const struct call *call);
/* Counts one more case. The caller may change the figures that it gets. */
RARE struct hazard_tally *hazard_note(const struct hazard *hazard);
RARE void hazard_of_second_release(const struct call *release);
void hazard_if_cut_short(const struct command *launch);
