/* Usage: unloading LOADER. Probes for devices, closes the loader, and then works twice, closing it
 * each time. It ends when its input does. */
#include <dlfcn.h>
#include <stdio.h>

#include "program/opencl.h"

#define CALL(name) ((__typeof__(&(name)))dlsym(loader, #name))

static int work(void *loader, void *device) {
    void *context = CALL(clCreateContext)(NULL, 1, &device, NULL, NULL, NULL);
    void *queue = CALL(clCreateCommandQueue)(context, device, 0, NULL);
    const char *source = "kernel void work() {}";
    void *program = CALL(clCreateProgramWithSource)(context, 1, &source, NULL, NULL);
    CALL(clBuildProgram)(program, 0, NULL, "", NULL, NULL);
    void *kernel = CALL(clCreateKernel)(program, "work", NULL);
    CALL(clEnqueueNDRangeKernel)(queue, kernel, 1, NULL, &(size_t){1}, NULL, 0, NULL, NULL);
    return CALL(clFinish)(queue);
}

int main(int count, char **arguments) {
    for (int round = 0; count == 2 && round < 3; round++) {
        // NOLINTNEXTLINE(clang-analyzer-optin.taint.GenericTaint): the test names the loader
        void *loader = dlopen(arguments[1], RTLD_NOW), *platform = NULL, *device = NULL;
        if (!loader) return 1;
        CALL(clGetPlatformIDs)(1, &platform, NULL);
        CALL(clGetDeviceIDs)(platform, ALL_DEVICES, 1, &device, NULL);
        if (round && work(loader, device)) return 1;
        dlclose(loader);
    }
    puts("ready");
    return fflush(stdout) || getchar() != EOF;
}
