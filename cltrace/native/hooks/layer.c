/* The recorder as a layer of an OpenCL loader. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/lock.h"
#include "base/recorder.h"
#include "base/text.h"
#include "file/format.h"
#include "hooks/imports.h"
#include "hooks/life.h"
#include "hooks/loaders.h"
#include "hooks/thunks.h"
#include "opencl/api.h"
#include "opencl/routes.h"

enum { LAYER_API_VERSION = 100 };

static void *tables[MAX_ROUTES][LOADER_SLOTS];

EXPORTED int32_t clGetLayerInfo(uint32_t name, size_t room, void *answer, size_t *size) {
    static const uint32_t version = LAYER_API_VERSION;
    static const char title[] = "cltrace";
    size_t needed = name == CL_LAYER_NAME ? sizeof title : sizeof version;
    if ((name != CL_LAYER_NAME && name != CL_LAYER_API_VERSION) || (answer && room < needed))
        return CL_INVALID_VALUE;
    if (answer) memcpy(answer, name == CL_LAYER_NAME ? (const void *)title : &version, needed);
    if (size) *size = needed;
    return 0;
}

/* `install()` traces its own process only, but children inherit its OPENCL_LAYERS. */
static bool is_meant_for_this_process(void) {
    const char *only = getenv("_CLTRACE_ONLY_PID");
    return !only || strtol(only, NULL, 10) == getpid();
}

/* ocl-icd cuts the variable at its first colon, in place. Children and other loaders read it too.
 */
static void offer_layer_again(void) {
    const char *layers = getenv("OPENCL_LAYERS");
    Dl_info own;
    char *whole = NULL;
    if (!layers || !*layers || !dladdr(tables, &own) || strstr(layers, base_name(own.dli_fname)))
        return;
    if (asprintf(&whole, "%s:%s", layers, own.dli_fname) < 0) return;
    setenv("OPENCL_LAYERS", whole, true);
    free(whole);
}

static int32_t attach(const void *caller, uint32_t count, void *const *below, uint32_t *own_count,
                      void *const **own_table) {
    if (!below || !own_count || !own_table) return CL_INVALID_VALUE;
    if (count > LOADER_SLOTS) count = LOADER_SLOTS;
    void *functions[SLOT_COUNT] = {0};
    memcpy((void *)functions, (const void *)below, count * sizeof *below);
    Dl_info loader;
    bool is_known = dladdr(caller, &loader);
    /* The sampler calls into the loader, so that must stay. */
    if (is_known && !dlopen(loader.dli_fname, RTLD_LAZY | RTLD_NOLOAD)) (void)dlerror();
    offer_layer_again();
    process_find_python();
    process_watch_for_exit();
    lock();
    struct route *route = route_for_layer(functions);
    if (route) {
        for (enum slot slot = 0; slot < count; slot++)
            tables[route->index][slot] =
                signatures[slot].roles && below[slot] ? thunk_for(route, slot) : below[slot];
        *own_count = count;
        *own_table = tables[route->index];
        recorder.sight |= SIGHT_LAYER;
        if (is_known) loader_note(&loader, LOADER_TOOK_LAYER);
    }
    if (!recorder.is_chosen && is_meant_for_this_process()) process_enable();
    if (recorder.enabled) process_uses_opencl();
    unlock();
    imports_rebind(JUST_LOADED);
    return route ? 0 : CL_INVALID_VALUE;
}

EXPORTED int32_t clInitLayer(uint32_t count, void *const *below, uint32_t *own_count,
                             void *const **own_table) {
    return attach(__builtin_return_address(0), count, below, own_count, own_table);
}

EXPORTED int32_t clInitLayerWithProperties(uint32_t count, void *const *below, uint32_t *own_count,
                                           void *const **own_table, const void *properties) {
    (void)properties;
    return attach(__builtin_return_address(0), count, below, own_count, own_table);
}

EXPORTED int32_t clDeinitLayer(void) {
    lock();
    process_leave_driver();
    unlock();
    return 0;
}
