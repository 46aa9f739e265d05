/* The OpenCL loaders of the process, and whether each one's callers are seen. */
#include "hooks/loaders.h"

#include <dlfcn.h>

#include "base/text.h"
#include "file/names.h"

enum { MAX_LOADERS = 16 };

static struct loader {
    const void *base;
    bool has_layer, has_importer;
    uint16_t doubt; /* the dictionary's entry that says that it has unseen callers */
} loaders[MAX_LOADERS];

/* A loader that no library imports was opened by name, and only its layer can show its callers. */
void loader_note(const Dl_info *library, enum loader_news news) {
    struct loader *loader = loaders;
    while (loader->base && loader->base != library->dli_fbase)
        if (++loader == loaders + MAX_LOADERS) return;
    loader->base = library->dli_fbase;
    loader->has_layer |= news == LOADER_TOOK_LAYER;
    loader->has_importer |= news == LOADER_IS_IMPORTED;
    bool is_by_name = news == LOADER_OPENED_BY_NAME || !loader->has_importer;
    if (loader->has_layer && loader->doubt) name_seen_caller(loader->doubt), loader->doubt = 0;
    if (!loader->has_layer && is_by_name && !loader->doubt)
        loader->doubt = name_unseen_caller(base_name(library->dli_fname), "loader");
}

bool loader_has_layer(const Dl_info *library) {
    for (size_t i = 0; i < MAX_LOADERS; i++)
        if (loaders[i].base == library->dli_fbase) return loaders[i].has_layer;
    return false;
}

bool loaders_all_have_layer(void) {
    for (size_t i = 0; i < MAX_LOADERS; i++)
        if (loaders[i].base && !loaders[i].has_layer) return false;
    return loaders->base;
}
