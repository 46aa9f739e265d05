/* What kind of numbers a kernel's argument holds. */
#pragma once

#include "debug/check.h"

struct element {
    const char *name;  /* in OpenCL C */
    const char *value; /* an expression that turns `bits` into a number */
    uint8_t size;
    uint64_t exponent; /* a float's mask for it; else 0 */
};
enum { ELEMENT_KINDS = 11 };
extern const struct element element_kinds[ELEMENT_KINDS];

struct elements {
    const struct element *kind;
    bool is_known;  /* else they are taken as words or bytes */
    bool is_padded; /* every fourth only fills up a vector of three */
};
struct elements elements_of(const struct check *check, const struct checked_argument *argument);
/* Needs no lock. */
enum finiteness { IS_FINITE, IS_INFINITE, IS_NAN };
enum finiteness elements_worst(struct elements elements, const char *bytes, size_t size);
