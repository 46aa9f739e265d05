#pragma once

#include "base/text.h"

void owner_describe(struct text *json);
