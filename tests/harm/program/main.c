/* Usage: program SCENARIO [OPTION...] */
#include "program.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

void *platform, *device, *context, *queue;
static char **options;

void check(bool holds, const char *text, int line) {
    if (holds) return;
    printf("line %d: %s\n", line, text);
    _exit(70);
}

void yield(void) { nanosleep(&(struct timespec){.tv_nsec = 200000}, NULL); }

bool has_option(const char *name) {
    for (char **each = options; *each; each++)
        if (strcmp(*each, name) == 0) return true;
    return false;
}

void *new_queue(uint64_t flags) { return clCreateCommandQueue(context, device, flags, NULL); }

void *new_buffer(size_t size) { return clCreateBuffer(context, 0, size, NULL, NULL); }

void *new_kernel(const char *source) {
    void *program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    OK(clBuildProgram(program, 0, NULL, "", NULL, NULL));
    return clCreateKernel(program, "work", NULL);
}

void launch(void *on, void *kernel, size_t items) {
    OK(clEnqueueNDRangeKernel(on, kernel, 1, NULL, &items, NULL, NO_WAITS));
}

void fill(void *on, void *buffer) {
    OK(clEnqueueFillBuffer(on, buffer, &(int){7}, sizeof(int), 0, sizeof(int), NO_WAITS));
}

int main(int count, char **arguments) {
    OK(setvbuf(stdout, NULL, _IONBF, 0));
    OK(setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}));
    CHECK(count >= 2);
    options = arguments + 2;
    char name[100];
    (void)snprintf(name, sizeof name, "scenario_%s", arguments[1]);
    void (*scenario)(void) = dlsym(RTLD_DEFAULT, name);
    if (!scenario) return 2;
    OK(clGetPlatformIDs(1, &platform, NULL));
    OK(clGetDeviceIDs(platform, ALL_DEVICES, 1, &device, NULL));
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = new_queue(0);
    scenario();
}
