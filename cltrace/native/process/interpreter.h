/* CPython's own structures, read in place. That makes no object and needs no GIL, since a thread
 * reads only what its own frames keep alive and nothing changes. Unlocked. */
#pragma once

#include "base/common.h"

/* Gives whether the structures of this Python are known. Nothing else here works without. */
bool interpreter_find(void);

struct frame {
    const char *start, *code;
};
/* Both give whether there is one. */
bool frame_innermost(const void *thread_state, struct frame *frame);
bool frame_outer(struct frame *frame);
const void *frame_file(struct frame frame);
const void *frame_function(struct frame frame);
int frame_line(struct frame frame); /* takes time in proportion to the function's length */

/* An object's address is used again once it is freed, so these hash what it holds. */
uint64_t frame_fingerprint(struct frame frame);
uint64_t string_fingerprint(const void *string); /* of a few of its characters */
/* In UTF-8. It keeps the end of a string that is too long. */
void string_copy(const void *string, char *copy, size_t room);
/* The bytes that a context variable holds on this thread, or NULL. */
const char *context_bytes(const void *thread_state, const void *variable, size_t *size);
