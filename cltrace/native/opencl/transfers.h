#pragma once

#include "file/format.h"
#include "opencl/api.h"
#include "opencl/call.h"

void transfer_use_buffer(struct call *call, size_t position, enum access access); /* may unlock */
void transfer_use_svm(struct call *call, size_t position, enum access access);
void transfer_of_bytes(struct call *call, uint64_t bytes);
void transfer_of_region(struct call *call, const size_t *region);
bool transfer_is_map(const struct call *call);
uintptr_t transfer_host_array(const struct call *call); /* of a read or a write; else 0 */

step before_image_to_buffer, before_buffer_to_image, before_map, before_unmap, before_migrate;
step before_sharing, before_svm_list;
