/* The ways to the driver. A route is never taken down, and
 * a function in it never changes, so hooks read it without the lock. */
#include "opencl/routes.h"

#include <stdlib.h>
#include <string.h>

#include "base/lock.h"
#include "base/recorder.h"
#include "opencl/api.h"

enum { MAX_ANSWER = 16 << 20 };

static struct {
    struct route all[MAX_ROUTES];
    unsigned count;
    word (*interposer)(const struct route *, enum slot, size_t, word *);
} routes;

/* The thread's call that is on its way to the driver. */
static _Thread_local struct forwarding {
    const struct route *route;
    enum slot slot;
} forwarding;

struct route *route_at(unsigned index) { return &routes.all[index]; }

/* A call that came through a library's imports comes again through the loader's layer. Gives where
 * it goes from there, or NULL for any other call. */
void *route_past_echo(unsigned index, enum slot slot) {
    const struct route *route = &routes.all[index];
    if (!route->is_layer) return NULL;
    struct forwarding *thread = &forwarding;
    const struct route *outer = thread->route;
    if (!outer || outer == route || thread->slot != slot) return NULL;
    thread->route = route; /* a callback's call is no echo */
    return route->next[slot];
}

word route_forward(const struct route *route, enum slot slot, size_t count, const word *args) {
    struct forwarding *thread = &forwarding;
    const struct route *outer_route = thread->route;
    enum slot outer_slot = thread->slot;
    thread->route = route;
    thread->slot = slot;
    word result = call_function(route->next[slot], count, args);
    thread->route = outer_route;
    thread->slot = outer_slot;
    return result;
}

void routes_interpose(word (*forward)(const struct route *, enum slot, size_t, word *)) {
    routes.interposer = forward;
}

word route_as_program(const struct route *route, enum slot slot, size_t count, word *args) {
    return recorder.debugs ? routes.interposer(route, slot, count, args)
                           : route_forward(route, slot, count, args);
}

static bool query(const struct route *route, enum slot slot, void *object, void *device,
                  uint32_t name, size_t room, void *answer, size_t *size) {
    if (!object || recorder.exiting || !route->next[slot]) return false;
    word args[] = {{object}, {device}, {.size = name}, {.size = room}, {answer}, {size}};
    size_t skipped = slot != SLOT_clGetProgramBuildInfo && slot != SLOT_clGetKernelWorkGroupInfo &&
                     slot != SLOT_clGetKernelArgInfo;
    args[skipped] = args[0]; /* the others take no device or position */
    unlock();
    int32_t code = route_as_program(route, slot, LENGTH(args) - skipped, args + skipped).code;
    lock();
    return !code;
}

bool ask(const struct route *route, enum slot slot, void *object, void *device, uint32_t name,
         size_t size, void *answer) {
    return query(route, slot, object, device, name, size, answer, NULL);
}

word ask_word(const struct route *route, enum slot slot, void *object, uint32_t name) {
    word answer = {NULL};
    return ask(route, slot, object, NULL, name, sizeof answer, &answer) ? answer : (word){NULL};
}

void *ask_all(const struct route *route, enum slot slot, void *object, void *device,
              uint32_t name) {
    size_t size = 0;
    if (!query(route, slot, object, device, name, 0, NULL, &size) || size > MAX_ANSWER) return NULL;
    void *answer = calloc(1, size + sizeof(word));
    if (answer && ask(route, slot, object, device, name, size, answer)) return answer;
    free(answer);
    return NULL;
}

static bool can_follow_events(void *const functions[SLOT_COUNT]) {
    return functions[SLOT_clRetainEvent] && functions[SLOT_clReleaseEvent] &&
           functions[SLOT_clGetEventInfo] && functions[SLOT_clGetEventProfilingInfo] &&
           functions[SLOT_clWaitForEvents];
}

static struct route *add_route(void *const functions[SLOT_COUNT]) {
    if (routes.count == MAX_ROUTES || !can_follow_events(functions)) return NULL;
    struct route *route = &routes.all[routes.count];
    memcpy((void *)route->next, (const void *)functions, sizeof route->next);
    route->index = routes.count++;
    return route;
}

struct route *route_for_layer(void *const functions[SLOT_COUNT]) {
    struct route *route = add_route(functions);
    if (route) route->is_layer = true;
    return route;
}

struct route *route_for_imports(void *const functions[SLOT_COUNT], bool is_pyopencl) {
    for (struct route *route = routes.all; route < routes.all + routes.count; route++)
        if (!route->is_layer && route->is_pyopencl == is_pyopencl &&
            memcmp((void *)route->next, (void *)functions, LOADER_SLOTS * sizeof(void *)) == 0)
            return route;
    struct route *route = add_route(functions);
    if (route) route->is_pyopencl = is_pyopencl;
    return route;
}

/* Each platform has functions of its own, so a further one gets a copy of the route. */
struct route *route_for_extension(struct route *asker, enum slot slot, void *function) {
    struct route *route = asker;
    for (; route < routes.all + routes.count; route++)
        if ((route == asker || route->copied == asker) &&
            (!route->next[slot] || route->next[slot] == function))
            break;
    if (route == routes.all + routes.count) {
        route = slot >= LOADER_SLOTS ? add_route(asker->next) : NULL;
        if (!route) return NULL;
        memset((void *)&route->next[LOADER_SLOTS], 0, (SLOT_COUNT - LOADER_SLOTS) * sizeof(void *));
        route->is_pyopencl = asker->is_pyopencl;
        route->copied = asker;
    }
    route->next[slot] = function;
    return route;
}

struct route *route_of_pyopencl(void) {
    for (struct route *route = routes.all; route < routes.all + routes.count; route++)
        if (route->is_pyopencl) return route;
    return NULL;
}
