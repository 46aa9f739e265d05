/* OpenCL's functions by name and by slot, and a call to any of them. */
#include "opencl/api.h"

#include <string.h>

#define AS_SIGNATURE(name, slot, api, count, roles) [slot] = {#name, roles, api, count},
#define AS_QUERY(function, slot) [slot] = {.name = #function},
#define AS_CHECK(name, slot, api, count, roles)                                                    \
    _Static_assert(sizeof(roles) == (count) + 1, #name " needs a role for each argument");

const struct signature signatures[SLOT_COUNT] = {HOOKS(AS_SIGNATURE) QUERIES(AS_QUERY)};
HOOKS(AS_CHECK)

enum slot slot_named(const char *name) {
    enum slot slot = 0;
    while (slot < SLOT_COUNT &&
           (!signatures[slot].name || strcmp(signatures[slot].name, name) != 0))
        slot++;
    return slot;
}

// clang-format off
#define ELEMENT(n) args[n]
#define CALL_WITH(count) \
    case count: return ((word (*)(EACH_##count(PARAMETER)))function)(EACH_##count(ELEMENT));

word call_function(void *function, size_t count, const word *args) {
    switch (count) {
        CALL_WITH(1) CALL_WITH(2) CALL_WITH(3) CALL_WITH(4) CALL_WITH(5) CALL_WITH(6) CALL_WITH(7)
        CALL_WITH(8) CALL_WITH(9) CALL_WITH(10) CALL_WITH(11) CALL_WITH(12) CALL_WITH(13)
        CALL_WITH(14)
        default: __builtin_unreachable();
    }
}
// clang-format on
