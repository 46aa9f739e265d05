#pragma once

#include "base/table.h"
#include "file/format.h"
#include "file/names.h"
#include "opencl/api.h"
#include "opencl/buffers.h"
#include "opencl/call.h"

enum { MAX_ARGUMENTS = 1024 };

struct scalar;

struct argument {
    struct use use;
    uint64_t size;         /* of a buffer, or with no buffer of local memory; 0 for a scalar */
    struct buffer *buffer; /* one mention */
    struct line set;
    uint64_t scalar; /* if it is one of 64 bits */
};

struct kernel {
    struct object object;
    uint32_t references, argument_count;
    uint32_t integers_sum;
    uint16_t name, holding;
    bool is_made_in_sight; /* else the program may have more references than these */
    struct argument *arguments;
    struct scalar *scalars;
    uint32_t scalar_count;
    uint32_t integers[32]; /* by position: each scalar that could be an offset, or 0 */
};
struct kernel *kernel_find(const void *handle);
void kernel_describe(struct call *call, void *handle); /* may unlock */
void kernels_forget(void);
bool argument_is_settled(const word *args); /* unlocked; of clSetKernelArg */
void arguments_unsettle(void);              /* a buffer's handle or size means something new */

step after_new_kernel, before_new_kernels, after_new_kernels, after_clone_kernel;
step after_retain_kernel, before_release_kernel, after_set_argument, after_set_svm_argument;
step before_launch, before_task;
