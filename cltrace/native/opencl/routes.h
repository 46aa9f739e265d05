#pragma once

#include "opencl/api.h"

enum { MAX_ROUTES = 8 };

/* One way from a caller to the driver: a loader's table, or what a library's imports led to. */
struct route {
    void *next[SLOT_COUNT];
    bool is_layer, is_pyopencl;
    unsigned index;
    const struct route *copied; /* for the extensions of a further platform */
};
/* These three give NULL for want of room. */
struct route *route_for_layer(void *const functions[SLOT_COUNT]);
struct route *route_for_imports(void *const functions[SLOT_COUNT], bool is_pyopencl);
struct route *route_for_extension(struct route *asker, enum slot slot, void *function);
struct route *route_at(unsigned index);
struct route *route_of_pyopencl(void);
void *route_past_echo(unsigned index, enum slot slot);
word route_forward(const struct route *route, enum slot slot, size_t count, const word *args);
/* The same, through whatever stands between the program and the driver: see debug/debug.h. */
word route_as_program(const struct route *route, enum slot slot, size_t count, word *args);
void routes_interpose(word (*forward)(const struct route *, enum slot, size_t, word *));
/* These may unlock. An answer that the driver refuses is false, 0 or NULL. */
RARE bool ask(const struct route *route, enum slot slot, void *object, void *device, uint32_t name,
              size_t size, void *answer);
RARE word ask_word(const struct route *route, enum slot slot, void *object, uint32_t name);
/* The caller frees the answer, which ends in a word of zeros. */
RARE void *ask_all(const struct route *route, enum slot slot, void *object, void *device,
                   uint32_t name);
