/* Needs no lock. */
#pragma once

#include <stdarg.h>

#include "base/common.h"

struct text {
    char *data;
    size_t room, used; /* what does not fit is cut, and `used` is then `room` */
};
#define TEXT(room) {(char[room]){0}, room, 0}
void text_add(struct text *text, const char *format, ...) __attribute__((format(printf, 2, 3)));
void text_add_list(struct text *text, const char *format, va_list values);
/* Adds `,"key":"value"`, with at most `most` bytes of the value. */
void text_field(struct text *text, const char *key, const char *value, size_t most);
void text_hex(struct text *text, const void *bytes, size_t size);
const char *base_name(const char *path);
bool starts_with(const char *text, const char *start);
bool ends_with(const char *text, const char *end);
/* How many bytes at that end are the same. */
size_t same_start(const char *left, const char *right, size_t size);
size_t same_end(const char *left, const char *right, size_t size);
/* Of a file of the kernel's, which answers at once. Gives how many bytes it read. */
size_t read_start(const char *path, void *start, size_t room);
