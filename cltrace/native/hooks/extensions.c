/* Functions that are fetched by address pass by layers and imports alike. */
#include "hooks/extensions.h"

#include "base/text.h"
#include "file/names.h"
#include "hooks/thunks.h"
#include "opencl/api.h"
#include "opencl/call.h"

void after_extension_lookup(struct call *call) {
    const char *name = call->args[signatures[call->slot].count - 1].text;
    if (!name || !call->result.pointer) return;
    enum slot slot = slot_named(name);
    bool is_hooked = slot < SLOT_COUNT && signatures[slot].roles;
    if (slot < LOADER_SLOTS && !starts_with(name, "clEnqueue")) return;
    const struct route *route =
        is_hooked ? route_for_extension(call->route, slot, call->result.pointer) : NULL;
    if (route)
        call->result.pointer = thunk_for(route, slot);
    else if (starts_with(name, "clSetKernelArg"))
        name_unseen_caller(name, "argument");
    else if (is_hooked || starts_with(name, "clEnqueue"))
        name_unseen_caller(name, "extension");
}
