/* The dictionary. A name is in the file before any record uses its number. The recorder keeps its
 * own copy, for names given out before there is a file, and for a forked child's new one. */
#include "file/names.h"

#include <string.h>

#include "base/hash.h"
#include "base/notices.h"
#include "base/text.h"
#include "file/format.h"
#include "file/writer.h"

/* The shortest entry has over 32 bytes, so the index cannot fill up. */
enum { INDEX_SIZE = DICTIONARY_SIZE / 32, RESERVE = 64 * 1024 };

static const struct {
    const char *name;
    uint16_t first, last;
    size_t room; /* so that lines crowd out no kernel, and neither a device or a caller */
} kinds[] = {
    [NAME_KERNEL] = {"kernel", 1, UINT16_MAX, DICTIONARY_SIZE - RESERVE},
    [NAME_SITE] = {"site", 1, UINT16_MAX, DICTIONARY_SIZE - 2 * RESERVE},
    [NAME_JOB] = {"job", 1, UINT16_MAX, DICTIONARY_SIZE - RESERVE},
    [NAME_DEVICE] = {"device", 1, MAX_DEVICES - 1, DICTIONARY_SIZE},
    [NAME_ROUTINE] = {"api", FIRST_ROUTINE, UINT8_MAX, DICTIONARY_SIZE},
    [NAME_LIBRARY] = {"library", 1, 64, DICTIONARY_SIZE},
    [NAME_HAZARD] = {"hazard", 1, MAX_HAZARDS, DICTIONARY_SIZE - RESERVE / 4},
};

static struct {
    char lines[DICTIONARY_SIZE];
    size_t used, published;
    uint64_t unnamed;
    uint16_t counts[LENGTH(kinds)], withdrawn_callers;
    uint64_t index[INDEX_SIZE]; /* the top of an entry's hash, then its number in 16 bits */
} names;

static void publish_new_lines(void) {
    if (!header) return;
    char *section = writer_section(SECTION_DICTIONARY);
    memcpy(section + names.published, names.lines + names.published, names.used - names.published);
    names.published = names.used;
    publish(&header->dictionary_used, names.used);
    header->unnamed = names.unnamed;
}

void names_publish(void) {
    names.published = 0;
    publish_new_lines();
}

static bool add_line(enum name_kind kind, unsigned number, const char *fields) {
    if (names.used >= kinds[kind].room) return false;
    struct text line = {names.lines, kinds[kind].room, names.used};
    text_add(&line, "{\"kind\":\"%s\",\"id\":%u%s}\n", kinds[kind].name, number, fields);
    if (line.used == line.room) return false;
    names.used = line.used;
    return true;
}

uint16_t name_define(enum name_kind kind, const struct text *fields) {
    uint64_t hash = UINT64_C(0xCBF29CE484222325) + kind; /* FNV-1a */
    for (size_t i = 0; i < fields->used; i++)
        hash = (hash ^ (unsigned char)fields->data[i]) * UINT64_C(0x100000001B3);
    size_t at = hash_of(hash) % INDEX_SIZE;
    hash &= ~(uint64_t)UINT16_MAX;
    /* Two devices may well read alike. */
    for (; kind != NAME_DEVICE && names.index[at]; at = (at + 1) % INDEX_SIZE)
        if (names.index[at] >> 16 == hash >> 16) return (uint16_t)names.index[at];
    unsigned number = kinds[kind].first + names.counts[kind];
    bool fits = number <= kinds[kind].last && fields->used < fields->room &&
                add_line(kind, number, fields->data);
    if (fits && kind != NAME_DEVICE) names.index[at] = hash | number;
    names.counts[kind] += fits;
    names.unnamed += !fits;
    if (!fits) SAY_ONCE("there is no room for more names; further ones are recorded as unknown");
    publish_new_lines();
    return fits ? (uint16_t)number : 0;
}

uint16_t name_of(enum name_kind kind, const char *name) {
    char room[6 * MAX_NAME + 16];
    struct text fields = {room, sizeof room, 0};
    text_field(&fields, "name", name, MAX_NAME);
    return name_define(kind, &fields);
}

void name_quote(struct text *json, const char *key, enum name_kind kind, uint16_t number) {
    struct text start = TEXT(64);
    text_add(&start, "{\"kind\":\"%s\",\"id\":%u,", kinds[kind].name, number);
    const char *entry = number ? memmem(names.lines, names.used, start.data, start.used) : NULL;
    if (entry) text_add(json, ",\"%s\":%.*s", key, (int)strcspn(entry, "\n"), entry);
}

uint16_t name_unseen_caller(const char *name, const char *reason) {
    struct text fields = TEXT(1024);
    text_field(&fields, "name", name, 100);
    text_field(&fields, "reason", reason, 100);
    return name_define(NAME_LIBRARY, &fields);
}

void name_seen_caller(uint16_t number) {
    names.withdrawn_callers += add_line(NAME_LIBRARY, number, ",\"seen\":true");
    publish_new_lines();
}

bool names_have_unseen_callers(void) {
    return names.counts[NAME_LIBRARY] > names.withdrawn_callers;
}
