#pragma once

#include "base/common.h"

int folder_choose(char *path, size_t room); /* 0, or the error */
int folder_make(char *path);                /* safe in a signal handler; `path` ends up as it was */
void folder_for_capsules(const char *of_recordings, char *path, size_t room);

/* Where room is short, locks the folder until the descriptor that it gives is closed. Else -1. */
int folder_take_turn(const char *path, uint64_t wanted);
/* Prunes. Gives how many bytes a new recording may take. */
uint64_t folder_make_room(const char *path, uint64_t wanted);
void folder_take_back_space(const char *path); /* from the recordings of killed processes */
