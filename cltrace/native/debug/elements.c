/* The type that the kernel declares decides. Where that is only a name or bytes, NumPy's does. */
#include "debug/elements.h"

#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "debug/check.h"
#include "debug/sources.h"
#include "debug/types.h"

const struct element element_kinds[ELEMENT_KINDS] = {
    {"char", "as_char(bits)", 1, 0},
    {"short", "as_short(bits)", 2, 0},
    {"int", "as_int(bits)", 4, 0},
    {"long", "as_long(bits)", 8, 0},
    {"uchar", "bits", 1, 0},
    {"ushort", "bits", 2, 0},
    {"uint", "bits", 4, 0},
    {"ulong", "bits", 8, 0},
    {"half", "vload_half(0, (const half *)&bits)", 2, 0x7C00},
    {"float", "as_float(bits)", 4, 0x7F800000},
    {"double", "as_double(bits)", 8, UINT64_C(0x7FF0000000000000)},
};

/* A vector's or a pointer's are those of its numbers. */
static struct elements named(const char *name) {
    if (starts_with(name, "cfloat_t")) name = "float"; /* pyopencl's complex numbers */
    if (starts_with(name, "cdouble_t")) name = "double";
    char whole[MAX_NAME] = "";
    if (sscanf(name, "%31[A-Za-z0-9_]", whole) != 1) return (struct elements){0};
    static const char *const widths[] = {"", "2", "3", "4", "8", "16"};
    for (const struct element *kind = element_kinds; kind < element_kinds + ELEMENT_KINDS; kind++)
        for (size_t i = 0; starts_with(whole, kind->name) && i < LENGTH(widths); i++)
            if (strcmp(whole + strlen(kind->name), widths[i]) == 0)
                return (struct elements){kind, true, *widths[i] == '3'};
    return (struct elements){0};
}

/* `typedef float real;`, unless the source has another beside it, for the preprocessor to choose.
 */
static struct elements defined_in(const struct source *source, const char *name) {
    struct elements found = {0};
    size_t length = strcspn(name, "*");
    for (size_t i = 0; source && length && i < source->file_count; i++)
        for (const char *at = source->files[i].text; (at = strstr(at, "typedef "));) {
            at += strlen("typedef") + strspn(at + strlen("typedef"), " \t");
            const char *alias = at + strcspn(at, " \t;");
            alias += strspn(alias, " \t");
            if (strncmp(alias, name, length) != 0 || alias[length] != ';') continue;
            struct elements each = named(at);
            if (!each.kind || (found.kind && found.kind != each.kind)) return (struct elements){0};
            found = each;
        }
    return found;
}

static struct elements of_image(uint32_t channel_type) {
    static const char *const names[] = {"char",  "short",  "uchar", "ushort", "",
                                        "",      "",       "char",  "short",  "int",
                                        "uchar", "ushort", "uint",  "half",   "float"};
    uint32_t at = channel_type - 0x10D0;
    return named(at < LENGTH(names) ? names[at] : "");
}

struct elements elements_of(const struct check *check, const struct checked_argument *argument) {
    struct elements found =
        argument->image.type ? of_image(argument->image.format[1]) : named(argument->type);
    if (!found.kind && !argument->image.type) found = defined_in(check->source, argument->type);
    const char *held = argument->image.type ? NULL : types_held_by(argument);
    struct elements of_numpy = named(held ? held : "");
    if (of_numpy.kind && (!found.kind || (found.kind->size == 1 && of_numpy.kind->size > 1)))
        found = of_numpy;
    if (!found.kind) found.kind = named(argument->size % 4 ? "uchar" : "uint").kind;
    return found;
}

enum finiteness elements_worst(struct elements elements, const char *bytes, size_t size) {
    enum finiteness worst = IS_FINITE;
    uint64_t exponent = elements.kind->exponent, fraction = (exponent & -exponent) - 1;
    for (size_t i = 0; exponent && i < size / elements.kind->size; i++) {
        uint64_t bits = 0;
        memcpy(&bits, bytes + i * elements.kind->size, elements.kind->size);
        if ((bits & exponent) != exponent || (elements.is_padded && i % 4 == 3)) continue;
        if (bits & fraction) return IS_NAN;
        worst = IS_INFINITE;
    }
    return worst;
}
