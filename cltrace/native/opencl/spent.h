#pragma once

#include "opencl/call.h"
#include "opencl/contexts.h"
#include "opencl/routes.h"

enum { MAX_DUE = 8 };
struct due {
    const struct route *route;
    size_t count;
    void *events[MAX_DUE];
};
void spent_take_due(const struct call *call, struct due *due); /* once the call has ended */
void spent_release_due(struct due *due);                       /* unlocked */
bool spent_can_be_released(void);
void spent_in_child(void);

/* These may unlock. */
void spent_release_of(struct queue *queue);
void spent_release_all(void);       /* as the program releases something */
void spent_release_left_over(void); /* by the sampler */
RARE void spent_wait_for_releases(void);
