#pragma once

#include "opencl/api.h"
#include "opencl/kernels.h"

struct type;

struct scalar {
    size_t size;
    char *bytes; /* NULL for local memory or a null pointer */
    bool is_set;
    const struct type *type; /* NumPy's, if that is known */
    enum slot setter;
};
struct scalar scalar_copy(const struct kernel *kernel, uint32_t index);
RARE void scalars_put(struct kernel *kernel, uint32_t index, struct scalar given);
void scalars_clone(struct kernel *copy, const struct kernel *source);
void scalars_free(struct kernel *kernel);
