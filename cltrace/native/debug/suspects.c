/* The launches that CLTRACE_DEBUG, and the options of `cltrace debug`, choose. */
#include "debug/suspects.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/settings.h"
#include "file/format.h"
#include "process/origin.h"
#include "process/scopes.h"

#define SEPARATORS ",;\"' \t\r\n"

static struct {
    char *list, *item;
    uint64_t *launches; /* so far, of the kernel whose name begins at that place in the list */
    bool are_kept;
} suspects;

bool suspects_choose(const char *list) {
    const char *item = getenv("_CLTRACE_DEBUG_ITEM");
    suspects.item = item ? strdup(item) : NULL;
    suspects.are_kept = setting_is_on("_CLTRACE_DEBUG_KEEP");
    suspects.list = list ? strdup(list) : NULL;
    suspects.launches = list ? calloc(strlen(list) + 1, sizeof *suspects.launches) : NULL;
    return suspects.list && suspects.launches;
}

bool suspects_are_kept(void) { return suspects.are_kept; }

/* NAME is all of that kernel's launches, and NAME:N its Nth. */
static bool is_listed(const char *name, bool counts) {
    bool found = false;
    for (const char *at = suspects.list; *(at += strspn(at, SEPARATORS));) {
        size_t length = strcspn(at, SEPARATORS ":");
        if (length == strlen(name) && strncasecmp(at, name, length) == 0) {
            uint64_t *launches = &suspects.launches[at - suspects.list];
            found |= at[length] != ':' || strtoull(at + length + 1, NULL, 10) == *launches + 1;
            *launches += counts;
        }
        at += strcspn(at, SEPARATORS);
    }
    return found;
}

static bool is_chosen(const char *kernel, const struct origin *origin, bool counts) {
    static const char *const all[] = {"1", "true", "yes", "on"};
    bool is_named = is_listed(kernel, counts);
    for (size_t i = 0; i < LENGTH(all); i++) is_named |= is_listed(all[i], false);
    char item[MAX_ITEM + 1];
    scopes_item_of(origin, item);
    return is_named && (!suspects.item || strcasestr(item, suspects.item));
}

bool suspects_would_include(const char *kernel, const struct origin *origin) {
    return is_chosen(kernel, origin, false);
}

bool suspects_include(const char *kernel, const struct origin *origin) {
    return is_chosen(kernel, origin, true);
}
