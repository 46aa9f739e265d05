/* Unlocked, under the mutex. */
#pragma once

#include "debug/check.h"

bool capsule_has_room(void);
bool capsule_is_wanted(const struct check *check);
bool capsule_can_be_saved(void);
void capsule_stage(struct check *check);
void capsule_keep(struct check *check, const char *outcome);
void capsule_pass(struct check *check, bool has_completed);
const char *capsule_folder(void);
void capsule_in_child(void);

void capsule_drop_idle_draft(uint64_t now);
