/* Unlocked. */
#pragma once

#include "debug/check.h"
#include "opencl/api.h"
#include "opencl/routes.h"

void *guards_around(const void *handle); /* locked; the padded buffer, or NULL */
word guards_make_buffer(const struct route *route, enum slot slot, size_t count, word *args);
word guards_make_sub_buffer(const struct route *route, word *args);
void guards_note_image(const struct route *route, void *image, void *buffer, size_t flags);
word guards_answer(const struct route *route, enum slot slot, word *args);
void guards_release_unused(void);
bool guards_set(const struct check *check);
bool guards_read(struct check *check); /* gives whether one is damaged */
void guards_in_child(void);
