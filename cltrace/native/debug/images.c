/* PoCL makes no image from a sub-buffer, and a buffer with guard zones is one. A CPU works in the
 * host's memory, so there the image is made from a plain buffer that lies over the same bytes. */
#include "debug/images.h"

#include <stdlib.h>

#include "base/lock.h"
#include "debug/check.h"
#include "debug/guards.h"
#include "opencl/buffers.h"
#include "opencl/devices.h"

/* NULL unless the context has only a CPU. Nothing here waits. */
static void *address_of(const struct route *route, word context, void *padded) {
    lock();
    void **devices =
        ask_all(route, SLOT_clGetContextInfo, context.pointer, NULL, CL_CONTEXT_DEVICES);
    void *cpu = devices && !devices[1] && device_of(route, *devices)->is_cpu ? *devices : NULL;
    unlock();
    free((void *)devices);
    word queue = cpu ? DRIVE(route, clCreateCommandQueue, context, {cpu}, {0}, {NULL}) : (word){0};
    if (!queue.pointer) return NULL;
    word address = DRIVE(route, clEnqueueMapBuffer, queue, {padded}, {0}, {.size = CL_MAP_READ},
                         {.size = GUARD_SIZE}, {.size = 1}, {0}, {NULL}, {NULL}, {NULL});
    if (address.pointer)
        DRIVE(route, clEnqueueUnmapMemObject, queue, {padded}, address, {0}, {NULL}, {NULL});
    DRIVE(route, clReleaseCommandQueue, queue);
    return address.pointer;
}

word images_make(const struct route *route, enum slot slot, size_t count, word *args) {
    word image = route_forward(route, slot, count, args), *described = &args[count - 3];
    if (image.pointer || !described->pointer) return image;
    struct image_description description = *(struct image_description *)described->pointer;
    void *buffer = description.parent;
    lock();
    void *padded = guards_around(buffer);
    enum slot query = SLOT_clGetMemObjectInfo;
    word size = padded ? ask_word(route, query, buffer, CL_MEM_SIZE) : (word){0};
    size_t flags = padded ? ask_word(route, query, buffer, CL_MEM_FLAGS).size : 0;
    unlock();
    void *address = padded ? address_of(route, args[0], padded) : NULL;
    if (!address) return image;
    size_t origin_flags = flags & (CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR);
    word plain =
        DRIVE(route, clCreateBuffer, args[0],
              {.size = (flags & ~origin_flags) | CL_MEM_USE_HOST_PTR}, size, {address}, {NULL});
    if (!plain.pointer) return image;
    description.parent = plain.pointer;
    word given = *described;
    described->pointer = &description;
    image = route_forward(route, slot, count, args);
    *described = given;
    DRIVE(route, clReleaseMemObject, plain);
    if (image.pointer) guards_note_image(route, image.pointer, buffer, origin_flags);
    return image;
}
