/* PoCL 3 crashes on a sub-buffer in a copy of a rectangle, or to or from an image. A buffer with
 * guard zones is one, so there these copies go to the padded buffer, and are bounded here. */
#include "debug/copies.h"

#include <string.h>

#include "base/lock.h"
#include "debug/check.h"
#include "debug/guards.h"
#include "opencl/api.h"
#include "opencl/routes.h"

static bool is_on_pocl(const struct route *route, void *queue) {
    char name[64] = "";
    lock();
    void *device = ask_word(route, SLOT_clGetCommandQueueInfo, queue, CL_QUEUE_DEVICE).pointer;
    void *platform = ask_word(route, SLOT_clGetDeviceInfo, device, CL_DEVICE_PLATFORM).pointer;
    ask(route, SLOT_clGetPlatformInfo, platform, NULL, CL_PLATFORM_NAME, sizeof name - 1, name);
    unlock();
    return strcmp(name, "Portable Computing Language") == 0;
}

/* Gives false if `end`, which may be too large for a size, lies beyond the buffer. */
static bool move_to_padded(const struct route *route, word *buffer, size_t *offset, double end) {
    lock();
    void *padded = guards_around(buffer->pointer);
    size_t size =
        padded ? ask_word(route, SLOT_clGetMemObjectInfo, buffer->pointer, CL_MEM_SIZE).size : 0;
    unlock();
    if (!padded) return true;
    buffer->pointer = padded;
    *offset += GUARD_SIZE;
    return end <= (double)size;
}

static double end_of(const size_t *origin, const size_t *region, const word *pitches) {
    double row = (double)(pitches[0].size ? pitches[0].size : region[0]);
    double slice = pitches[1].size ? (double)pitches[1].size : row * (double)region[1];
    return ((double)origin[2] + (double)region[2] - 1) * slice +
           ((double)origin[1] + (double)region[1] - 1) * row + (double)origin[0] +
           (double)region[0];
}

static bool move_rectangle(const struct route *route, word *args, size_t origins[2][3]) {
    bool fits = true;
    for (size_t side = 0; side < 2 && args[3].sizes && args[4].sizes && args[5].sizes; side++) {
        memcpy(origins[side], args[3 + side].sizes, sizeof origins[side]);
        double end = end_of(origins[side], args[5].sizes, &args[6 + 2 * side]);
        fits &= move_to_padded(route, &args[1 + side], origins[side], end);
        args[3 + side].sizes = origins[side];
    }
    return fits;
}

static bool move_pixels(const struct route *route, word *buffer, word *offset, void *image,
                        const size_t *region) {
    if (!region) return true;
    lock();
    size_t pixel = ask_word(route, SLOT_clGetImageInfo, image, CL_IMAGE_ELEMENT_SIZE).size;
    unlock();
    double bytes = (double)pixel * (double)region[0] * (double)region[1] * (double)region[2];
    return move_to_padded(route, buffer, &offset->size, (double)offset->size + bytes);
}

word copies_forward(const struct route *route, enum slot slot, size_t count, const word *given) {
    if (!is_on_pocl(route, given[0].pointer)) return route_forward(route, slot, count, given);
    word args[13];
    size_t origins[2][3];
    memcpy(args, given, count * sizeof *args);
    bool fits = slot == SLOT_clEnqueueCopyBufferRect ? move_rectangle(route, args, origins)
                : slot == SLOT_clEnqueueCopyBufferToImage
                    ? move_pixels(route, &args[1], &args[3], args[2].pointer, args[5].sizes)
                    : move_pixels(route, &args[2], &args[5], args[1].pointer, args[4].sizes);
    return fits ? route_forward(route, slot, count, args) : (word){.code = CL_INVALID_VALUE};
}
