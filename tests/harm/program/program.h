/* Correct programs. Each is a function `scenario_NAME`, which main finds by name. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "opencl.h"

#define CHECK(condition) check(condition, #condition, __LINE__)
#define OK(call) CHECK((call) == 0)
#define NO_WAITS 0, NULL, NULL
/* The test's time limit ends a wait that is in vain. */
#define WAIT_UNTIL(condition)                                                                      \
    while (!(condition)) yield()

extern void *platform, *device, *context, *queue;

void check(bool holds, const char *text, int line);
void yield(void);
bool has_option(const char *name);
void *new_queue(uint64_t flags);
void *new_buffer(size_t size);
void *new_kernel(const char *source); /* which is called `work` */
void launch(void *on, void *kernel, size_t items);
void fill(void *on, void *buffer);
