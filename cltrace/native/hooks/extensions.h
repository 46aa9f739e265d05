#pragma once

#include "opencl/api.h"

step after_extension_lookup;
