/* Bounded text: JSON, paths and small files. Nothing here allocates. */
#include "base/text.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/threads.h"

void text_add_list(struct text *text, const char *format, va_list values) {
    size_t left = text->room - text->used;
    int wanted = vsnprintf(text->data + text->used, left, format, values);
    text->used += wanted < 0 || (size_t)wanted >= left ? left : (size_t)wanted;
}

void text_add(struct text *text, const char *format, ...) {
    va_list values;
    va_start(values, format);
    text_add_list(text, format, values);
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

size_t read_start(const char *path, void *start, size_t room) {
    WITHOUT_CANCELLATION;
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) return 0;
    ssize_t size = read(file, start, room);
    close(file);
    return size > 0 ? (size_t)size : 0;
}
