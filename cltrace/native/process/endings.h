/* All is safe in a signal handler, and needs no lock. */
#pragma once

#include "base/common.h"

/* The file at `path` goes when the process ends. The text may change, or be empty, meanwhile. */
void endings_keep_draft(const char *path);
void endings_remove_draft(void);
void endings_note_signal(int number);

void endings_withdraw_if_survived(uint64_t now); /* locked */
