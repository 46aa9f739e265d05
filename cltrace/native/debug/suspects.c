/* The kernels that CLTRACE_DEBUG names. */
#include "debug/suspects.h"

#include <string.h>
#include <strings.h>

#define SEPARATORS ",;\"' \t\r\n"

static char *suspects;

bool suspects_choose(const char *list) {
    suspects = list ? strdup(list) : NULL;
    return suspects;
}

static bool is_listed(const char *name) {
    for (const char *at = suspects; *(at += strspn(at, SEPARATORS));) {
        size_t length = strcspn(at, SEPARATORS);
        if (length == strlen(name) && strncasecmp(at, name, length) == 0) return true;
        at += length;
    }
    return false;
}

bool suspects_include(const char *kernel) {
    return is_listed("1") || is_listed("true") || is_listed("yes") || is_listed("on") ||
           is_listed(kernel);
}
