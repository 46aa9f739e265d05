/* Functions that are fetched by address pass by layers and imports alike. */
#include "hooks/extensions.h"

#include "base/text.h"
#include "file/names.h"
#include "hooks/thunks.h"
#include "opencl/api.h"
#include "opencl/call.h"

void after_extension_lookup(struct call *call) {
    const char *name = call->args[signatures[call->slot].count - 1].text;
    if (!name || !call->result.pointer || !starts_with(name, "clEnqueue")) return;
    enum slot slot = slot_named(name);
    void **next = slot < SLOT_COUNT ? &call->route->next[slot] : NULL;
    if (next && !*next) *next = call->result.pointer;
    if (next && *next == call->result.pointer)
        call->result.pointer = thunk_for(call->route, slot);
    else
        name_unseen_caller(name, "extension");
}
