#pragma once

#include "base/text.h"
#include "file/format.h"

void notes_raise_gravity(enum gravity gravity);
/* Of a note, once there is no room for all. A shortage is any refusal that is no misuse. */
enum worth { WORTH_MISUSE, WORTH_SHORTAGE, WORTH_STALL, WORTH_DEVICE };
uint32_t note_write(const struct text *json, enum worth worth);
void note_keep_history(uint32_t note);
void note_add_to_history(uint32_t note); /* the newest record, if that note is still kept */
void notes_in_child(void);
