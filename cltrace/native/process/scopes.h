#pragma once

#include "base/text.h"
#include "file/format.h"
#include "process/origin.h"

void scopes_enter(const void *chain, size_t size, struct origin *origin); /* unlocked */
bool scopes_begin_job(const char *name); /* gives whether it is that job's first run */
void scopes_end(const void *chain, size_t size, bool raised);
void scopes_forget_announced(void);
void scopes_note_call(uint32_t scope, uint64_t call, bool is_by_recorder);
/* Adds the job and item of a call, if it is this thread's latest. */
void scopes_describe(uint64_t call, struct text *json);

void scopes_item_of(const struct origin *origin, char item[MAX_ITEM + 1]); /* of this thread */
