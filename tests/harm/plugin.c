#include <stdio.h>

#include "program/opencl.h"

void register_plugin(void);

int plugin_work(void *queue) { return clFlush(queue); }

__attribute__((constructor)) static void when_loaded(void) { register_plugin(); }

__attribute__((destructor)) static void when_unloaded(void) { puts("unloaded"); }
