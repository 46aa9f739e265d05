/* The functions that programs really call. A hook is told nothing of who calls it, so each route
 * has a set of its own; they do little more than gather the arguments. */
#include "hooks/thunks.h"

#include "hooks/hooks.h"
#include "opencl/api.h"
#include "opencl/routes.h"

// clang-format off
#define ARGUMENT(n) arg##n

#define THUNK(route, name, slot, count) \
    static word name##_##route(EACH_##count(PARAMETER)) { \
        word (*next)(EACH_##count(PARAMETER)) = route_past_echo(route, slot); \
        if (next) return next(EACH_##count(ARGUMENT)); \
        return hook_run(route, slot, (word[]){EACH_##count(ARGUMENT)}); \
    }
#define AS_THUNKS(name, slot, api, count, ...) \
    THUNK(0, name, slot, count) THUNK(1, name, slot, count) THUNK(2, name, slot, count) \
    THUNK(3, name, slot, count) THUNK(4, name, slot, count) THUNK(5, name, slot, count) \
    THUNK(6, name, slot, count) THUNK(7, name, slot, count)
#define AS_ROW(name, slot, ...) \
    [slot] = {name##_0, name##_1, name##_2, name##_3, name##_4, name##_5, name##_6, name##_7},

HOOKS(AS_THUNKS)
static void *const thunks[SLOT_COUNT][MAX_ROUTES] = {HOOKS(AS_ROW)};

// clang-format on

void *thunk_for(const struct route *route, enum slot slot) { return thunks[slot][route->index]; }
