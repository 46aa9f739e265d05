/* The environment's variables, as people type them. */
#include "base/settings.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/notices.h"

static void read_setting(const char *variable, char *value, size_t room) {
    const char *blanks = " \t\r\n", *found = getenv(variable);
    (void)snprintf(value, room, "%s", found ? found + strspn(found, blanks) : "");
    for (size_t size = strlen(value); size && strchr(blanks, value[size - 1]); size--)
        value[size - 1] = '\0';
}

bool setting_is_on(const char *variable) {
    static const char *const off[] = {"", "0", "false", "no", "off"};
    char value[64];
    read_setting(variable, value, sizeof value);
    for (size_t i = 0; i < LENGTH(off); i++)
        if (strcasecmp(value, off[i]) == 0) return false;
    return true;
}

/* Not strtod: that follows the program's locale. */
double setting_number(const char *variable, double fallback) {
    char value[64];
    read_setting(variable, value, sizeof value);
    double number = 0, scale = 1;
    const char *point = strchr(value, '.'), *at = value;
    for (; (*at >= '0' && *at <= '9') || at == point; at++) {
        if (at != point) number = number * 10 + (*at - '0');
        if (point && at > point) scale *= 10;
    }
    if (!*at && number > 0) return number / scale;
    if (*value)
        say("%s=%s is not a positive number such as 10 or 0.5; using %.0f", variable, value,
            fallback);
    return fallback;
}
