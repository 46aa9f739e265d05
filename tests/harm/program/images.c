/* An image and the buffer that it is made from see each other's writes. */
#include "program.h"

enum { FLAGS = 0x1101, HOST_POINTER = 0x1103, PARENT = 0x1107, IMAGE_BUFFER = 0x1118 };
enum { RGBA = 0x10B5, INT32 = 0x10D9, IMAGE_OF_BUFFER = 0x10F6, PIXELS = 64 };

static uintptr_t ask(__typeof__(clGetImageInfo) *query, void *image, uint32_t name) {
    uintptr_t answer = 0;
    OK(query(image, name, sizeof answer, &answer, NULL));
    return answer;
}

void scenario_image_from_buffer(void) {
    int values[4 * PIXELS] = {1, 2, 3, 4};
    void *buffer = clCreateBuffer(context, COPY_HOST_MEMORY, sizeof values, values, NULL);
    uintptr_t description[9] = {IMAGE_OF_BUFFER, PIXELS, [8] = (uintptr_t)buffer};
    void *image = clCreateImage(context, 0, (uint32_t[]){RGBA, INT32}, description, NULL, NULL);
    CHECK(image && ask(clGetMemObjectInfo, image, PARENT) == (uintptr_t)buffer);
    CHECK(ask(clGetImageInfo, image, IMAGE_BUFFER) == (uintptr_t)buffer);
    printf("%zx %zx\n", ask(clGetMemObjectInfo, image, FLAGS),
           has_option("host_pointer") ? ask(clGetMemObjectInfo, image, HOST_POINTER) : 0);
    fill(queue, buffer);
    void *output = new_buffer(sizeof values);
    void *writer =
        new_kernel("kernel void work(write_only image1d_buffer_t a) { write_imagei(a, 1, 9); }");
    void *reader = new_kernel("kernel void work(read_only image1d_buffer_t a, global int4 *b) {"
                              "  b[get_global_id(0)] = read_imagei(a, (int)get_global_id(0)); }");
    OK(clSetKernelArg(writer, 0, sizeof image, &image));
    OK(clSetKernelArg(reader, 0, sizeof image, &image));
    OK(clSetKernelArg(reader, 1, sizeof output, &output));
    launch(queue, writer, 1);
    OK(clEnqueueReadBuffer(queue, buffer, true, 0, sizeof values, values, NO_WAITS));
    printf("%d %d %d\n", values[0], values[1], values[4]);
    OK(clReleaseMemObject(buffer));
    launch(queue, reader, PIXELS);
    OK(clEnqueueReadBuffer(queue, output, true, 0, sizeof values, values, NO_WAITS));
    printf("%d %d %d\n", values[0], values[1], values[4]);
    OK(clReleaseMemObject(image));
}
