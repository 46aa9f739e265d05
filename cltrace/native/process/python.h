/* Unlocked. */
#pragma once

#include "process/origin.h"

void python_find(void (*at_exit)(void));
void python_origin(struct origin *origin);
void python_stack(struct stack *stack);
void python_in_child(void);

/* With the GIL. */
void python_attach(void *scope_variable);
RARE void python_learn_program(void);
void *python_capsule(void *pointer, void (*destructor)(void *capsule));
void *python_capsule_pointer(void *capsule);
