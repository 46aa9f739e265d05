/* Bounded text: JSON, the one line on stderr, settings and small files. Nothing here allocates. */
#include "recorder.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

static void add_list(struct text *text, const char *format, va_list values) {
    size_t left = text->room - text->used;
    int wanted = vsnprintf(text->data + text->used, left, format, values);
    text->used += wanted < 0 || (size_t)wanted >= left ? left : (size_t)wanted;
}

void text_add(struct text *text, const char *format, ...) {
    va_list values;
    va_start(values, format);
    add_list(text, format, values);
    va_end(values);
}

void text_field(struct text *text, const char *key, const char *value, size_t most) {
    text_add(text, ",\"%s\":\"", key);
    for (const char *end = value + strnlen(value, most); value < end; value++) {
        unsigned char byte = (unsigned char)*value;
        if (byte < ' ' || byte == '"' || byte == '\\')
            text_add(text, "\\u%04x", byte);
        else if (text->used < text->room)
            text->data[text->used++] = *value;
    }
    text_add(text, "\"");
}

void text_hex(struct text *text, const void *bytes, size_t size) {
    for (size_t i = 0; i < size; i++) text_add(text, "%02x", ((const uint8_t *)bytes)[i]);
}

/* A closed pipe on stderr must not end the program. */
static void write_without_sigpipe(const char *line, size_t size) {
    sigset_t pipe_only, before;
    sigemptyset(&pipe_only);
    sigaddset(&pipe_only, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &pipe_only, &before);
    if (write(STDERR_FILENO, line, size) < 0 && errno == EPIPE)
        sigtimedwait(&pipe_only, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void say(const char *format, ...) {
    struct text line = TEXT(1024);
    text_add(&line, "cltrace: ");
    va_list values;
    va_start(values, format);
    add_list(&line, format, values);
    va_end(values);
    size_t size = strlen(line.data);
    for (size_t at = 0; at < size; at++)
        if ((unsigned char)line.data[at] < ' ' || line.data[at] == '\x7f') line.data[at] = '?';
    line.data[size] = '\n';
    write_without_sigpipe(line.data, size + 1);
}

const char *base_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

bool ends_with(const char *text, const char *end) {
    size_t length = strlen(text), end_length = strlen(end);
    return length >= end_length && strcmp(text + length - end_length, end) == 0;
}

size_t same_start(const char *left, const char *right, size_t size) {
    size_t same = memcmp(left, right, size) ? 0 : size;
    while (same < size && left[same] == right[same]) same++;
    return same;
}

size_t same_end(const char *left, const char *right, size_t size) {
    size_t same = memcmp(left, right, size) ? 0 : size;
    while (same < size && left[size - 1 - same] == right[size - 1 - same]) same++;
    return same;
}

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

size_t read_start(const char *path, void *start, size_t room) {
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) return 0;
    ssize_t size = read(file, start, room);
    close(file);
    return size > 0 ? (size_t)size : 0;
}
