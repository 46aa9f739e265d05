/* What every part needs. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if !defined(__linux__) || !(defined(__x86_64__) || defined(__aarch64__)) || !defined(__LP64__)
#error "the recorder needs Linux on x86-64 or aarch64"
#endif

#define EXPORTED __attribute__((visibility("default")))
#define RARE __attribute__((noinline, cold)) /* in a launch; see hooks/hooks.c */
#define LENGTH(array) (sizeof(array) / sizeof *(array))
#define MILLISECOND UINT64_C(1000000)
#define SECOND UINT64_C(1000000000)

enum { MAX_NAME = 200, MAX_PATH = 400 };

/* An argument or a result of any of OpenCL's functions. */
typedef union {
    void *pointer, **handles;
    const char *text;
    const size_t *sizes;
    int32_t *error;
    size_t size;
    uint32_t count; /* the upper half of a 32-bit argument is undefined */
    int32_t code;
} word;

/* For memory that is about to be written. */
static inline void prefetch(const void *start, size_t size) {
    for (size_t at = 0; at < size; at += 64) __builtin_prefetch((const char *)start + at, 1);
}
