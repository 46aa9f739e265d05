/* Unlocked, under the mutex. */
#pragma once

#include "opencl/routes.h"

struct source_file {
    char *name, *path, *text;
    size_t size, include_count;
    struct include {
        size_t line, file;
    } *includes;
};
struct source {
    void *program;
    char *options;
    uint64_t hash, last_use;
    size_t file_count, size; /* no files, for a program without source */
    struct source_file *files;
};
void source_capture(const struct route *route, void *program, const char *options);
const struct source *source_of(const struct route *route, void *kernel, void *device);
