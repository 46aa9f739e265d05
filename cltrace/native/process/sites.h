/* Unlocked. */
#pragma once

#include "base/common.h"

enum file_kind { FILE_HIDDEN, FILE_BINDING, FILE_INSTALLED, FILE_USER };
RARE enum file_kind file_kind_of(const char *file);
RARE uint16_t site_define(const char *file, const char *function, int line);
void sites_name_cell(void *file, uint32_t number); /* with the GIL */
