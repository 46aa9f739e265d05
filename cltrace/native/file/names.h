/* A name's number is 0 if it had no room. */
#pragma once

#include "base/text.h"

enum name_kind {
    NAME_KERNEL,
    NAME_SITE,
    NAME_JOB,
    NAME_DEVICE,
    NAME_ROUTINE,
    NAME_LIBRARY,
    NAME_HAZARD
};

/* Two sites: the innermost outside the bindings, and the innermost of the user's own. */
struct line {
    uint16_t site, user_site;
};

RARE uint16_t name_define(enum name_kind kind, const struct text *fields);
RARE uint16_t name_of(enum name_kind kind, const char *name);
uint16_t name_unseen_caller(const char *name, const char *reason);
/* Adds `,"key":` and the name's entry, if it has one. */
void name_quote(struct text *json, const char *key, enum name_kind kind, uint16_t number);
void name_seen_caller(uint16_t number);
bool names_have_unseen_callers(void);
void names_publish(void);
