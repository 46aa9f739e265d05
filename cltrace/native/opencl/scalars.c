/* What each of a kernel's arguments was set to, byte for byte. Only CLTRACE_DEBUG keeps that. */
#include "opencl/scalars.h"

#include <stdlib.h>
#include <string.h>

#include "opencl/kernels.h"

static struct scalar copy_of(struct scalar given) {
    struct scalar copy = given;
    copy.bytes = given.bytes ? malloc(given.size + 1) : NULL;
    if (copy.bytes) memcpy(copy.bytes, given.bytes, given.size);
    return given.bytes && !copy.bytes ? (struct scalar){0} : copy;
}

void scalars_put(struct kernel *kernel, uint32_t index, struct scalar given) {
    if (!kernel || index >= MAX_ARGUMENTS) return;
    if (index >= kernel->scalar_count) {
        struct scalar *grown = realloc(kernel->scalars, (index + 1UL) * sizeof *grown);
        if (!grown) return;
        while (kernel->scalar_count <= index) grown[kernel->scalar_count++] = (struct scalar){0};
        kernel->scalars = grown;
    }
    free(kernel->scalars[index].bytes);
    kernel->scalars[index] = copy_of(given);
}

struct scalar scalar_copy(const struct kernel *kernel, uint32_t index) {
    return index < kernel->scalar_count ? copy_of(kernel->scalars[index]) : (struct scalar){0};
}

void scalars_clone(struct kernel *copy, const struct kernel *source) {
    for (uint32_t i = 0; i < source->scalar_count; i++) scalars_put(copy, i, source->scalars[i]);
}

void scalars_free(struct kernel *kernel) {
    for (uint32_t i = 0; i < kernel->scalar_count; i++) free(kernel->scalars[i].bytes);
    free(kernel->scalars);
}
