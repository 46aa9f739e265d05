/* Unlocked. */
#pragma once

#include "base/text.h"
#include "process/origin.h"

void python_find(void (*at_exit)(void));
void python_origin(struct origin *origin);
void python_stack(struct stack *stack);
void python_follow_scopes(void *variable);
void *python_capsule(void *pointer, void (*destructor)(void *capsule));
void *python_capsule_pointer(void *capsule);
void python_park(void); /* as the thread lets go of the GIL */
void python_unpark(void);
const char *python_program(void);        /* locked */
void python_versions(struct text *json); /* locked */
