/* The entry points that the OpenCL loader looks for, and small things that every part needs. */
#include "layer.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define EXPORTED __attribute__((visibility("default")))

enum { MAX_SLOTS = 512, LAYER_API_VERSION = 100 };

void *driver_table[MAX_SLOTS], *hook_table[MAX_SLOTS];

static pthread_mutex_t state_lock = PTHREAD_MUTEX_INITIALIZER;

void lock_state(void) { pthread_mutex_lock(&state_lock); }

void unlock_state(void) { pthread_mutex_unlock(&state_lock); }

cl_int give_answer(const void *value, size_t size, ANSWER_PARAMS) {
    if (answer && room < size) return CL_INVALID_VALUE;
    if (answer) memcpy(answer, value, size);
    if (answer_size) *answer_size = size;
    return CL_SUCCESS;
}

void *fail_with(cl_int code, cl_int *error) {
    if (error) *error = code;
    return NULL;
}

/* The raw clock, because PoCL takes its profiling times from it. */
int64_t monotonic_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_RAW, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

/* A layer that carried on after a bad setting would let a test pass for the wrong reason. */
void give_up(const char *problem, const char *subject) {
    fprintf(stderr, "test layer: %s: %s\n", problem, subject);
    _Exit(70);
}

static void enter_forked_child(void) {
    forget_parent_counts();
    note_fork();
    unlock_state();
}

__attribute__((constructor)) static void guard_forks(void) {
    pthread_atfork(lock_state, unlock_state, enter_forked_child);
}

EXPORTED cl_int clGetLayerInfo(cl_uint query, ANSWER_PARAMS) {
    const cl_uint version = LAYER_API_VERSION;
    if (query != CL_LAYER_API_VERSION) return CL_INVALID_VALUE;
    return give_answer(&version, sizeof version, ANSWER_ARGS);
}

EXPORTED cl_int clInitLayer(cl_uint slots, void *const *below, cl_uint *our_slots, void ***ours) {
    if (slots < SLOTS_NEEDED || slots > MAX_SLOTS) return CL_INVALID_VALUE;
    memcpy(driver_table, below, slots * sizeof *below);
    memcpy(hook_table, below, slots * sizeof *below);
    hook_commands();
    hook_contexts();
    hook_dependencies();
    hook_device();
    hook_events();
    hook_launch();
    hook_memory();
    *our_slots = slots;
    *ours = hook_table;
    return CL_SUCCESS;
}

/* The loader in newer pyopencl wheels rejects a layer that lacks these two. */
EXPORTED cl_int clInitLayerWithProperties(cl_uint slots, void *const *below, cl_uint *our_slots,
                                          void ***ours, const void *properties) {
    (void)properties;
    return clInitLayer(slots, below, our_slots, ours);
}

EXPORTED cl_int clDeinitLayer(void) { return CL_SUCCESS; }
