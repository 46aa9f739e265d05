/* Unlocked, under the mutex. */
#pragma once

#include "debug/check.h"
#include "opencl/buffers.h"

struct shadow {
    struct buffer *buffer; /* one mention; NULL if the place is free */
    void *handle;
    uint64_t size, version, offset, room;
    char *contents;
    bool is_valid, is_wanted;
};
void shadows_refresh(struct check *check, int file, uint64_t room);
void shadows_compare(struct check *check);
uint64_t shadows_end(void);
void shadows_erase_others(const struct check *check, int file);
void shadows_drop(void);
void shadows_in_child(void);
