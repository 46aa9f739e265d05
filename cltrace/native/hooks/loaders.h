#pragma once

#include <dlfcn.h>

#include "base/common.h"

enum loader_news { LOADER_IS_LOADED, LOADER_IS_IMPORTED, LOADER_OPENED_BY_NAME, LOADER_TOOK_LAYER };
void loader_note(const Dl_info *library, enum loader_news news);
bool loader_has_layer(const Dl_info *library);

bool loaders_all_have_layer(void); /* and there is one */
