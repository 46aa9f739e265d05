/* Unlocked, under the mutex. */
#pragma once

#include "debug/check.h"
#include "opencl/api.h"
#include "opencl/routes.h"

void twin_build(const struct check *check); /* if it has not been */
/* Sets the check's `twin`, or its `gap`. */
void twin_prepare(struct check *check);
/* Any launch's way to the driver. It needs no mutex. */
word twin_forward(const struct route *route, enum slot slot, size_t count, word *args);
/* Sets the check's `strays`, if its twin has completed. */
void twin_finish(struct check *check, bool has_completed);
/* Whether a stray is of a mistake that this twin has not shown before. */
bool twin_has_new_mistake(struct check *check);
bool twins_have_unwanted(void); /* needs no mutex */
void twins_release_unwanted(void);
void twins_in_child(void);
