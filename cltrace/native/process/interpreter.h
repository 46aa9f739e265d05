/* CPython's own structures, read in place. That makes no object and needs no GIL, since a thread
 * reads only what its own frames keep alive and nothing changes. Unlocked. */
#pragma once

#include "base/common.h"

/* Gives whether the structures of this Python are known. Nothing else here works without. */
bool interpreter_find(void);

struct frame;
const struct frame *frame_innermost(const void *thread_state); /* both give NULL at the end */
const struct frame *frame_outer(const struct frame *frame);
/* NULL for one of the interpreter's own, which has no function and no line either. */
const void *frame_file(const struct frame *frame);
const void *frame_function(const struct frame *frame);
int frame_line(const struct frame *frame); /* takes time in proportion to the function's length */

/* Keys for caches. An address alone is none, since it is used again once its object is freed. */
uint64_t frame_code_fingerprint(const struct frame *frame); /* touches nothing but the frame */
uint64_t frame_line_fingerprint(const struct frame *frame);
uint64_t string_fingerprint(const void *string);
/* In UTF-8. It keeps the end of a string that is too long. */
void string_copy(const void *string, char *copy, size_t room);
bool context_exists(const void *thread_state);
/* The bytes that a context variable holds on this thread, or NULL. */
const char *context_bytes(const void *thread_state, const void *variable, size_t *size);
