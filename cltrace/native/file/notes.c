/* First failures and stalls, each with the records that led to it. They outlive the ring. */
#include "file/notes.h"

#include <string.h>

#include "file/writer.h"

static struct {
    uint64_t written;
    enum gravity gravest;
    struct {
        uint64_t number;
        enum worth worth;
    } kept[NOTE_SLOTS];
} notes;

void notes_in_child(void) { memset(&notes, 0, sizeof notes); }

static struct note *note_at(size_t slot) {
    return (struct note *)writer_section(SECTION_NOTES) + slot;
}

/* For whoever prunes the folder, and reads only the header. */
void notes_raise_gravity(enum gravity gravity) {
    if (gravity > notes.gravest) header->gravest = notes.gravest = gravity;
}

/* The least worth goes first. Among equals, those in the first half of the slots stay, so that a
 * flood leaves its beginning and its end. */
static size_t slot_to_reuse(void) {
    size_t chosen = NOTE_SLOTS - 1;
    for (size_t slot = chosen; slot--;) {
        bool is_older =
            slot >= NOTE_SLOTS / 2 && notes.kept[slot].number < notes.kept[chosen].number;
        if (notes.kept[slot].worth < notes.kept[chosen].worth ||
            (notes.kept[slot].worth == notes.kept[chosen].worth && is_older))
            chosen = slot;
    }
    return chosen;
}

static struct note *note_if_kept(uint32_t number) {
    for (size_t slot = 0; slot < NOTE_SLOTS && slot < notes.written; slot++)
        if (notes.kept[slot].number == number) return note_at(slot);
    return NULL;
}

uint32_t note_write(const struct text *json, enum worth worth) {
    size_t slot = notes.written < NOTE_SLOTS ? notes.written : slot_to_reuse();
    notes.kept[slot].number = ++notes.written;
    notes.kept[slot].worth = worth;
    struct note *note = note_at(slot);
    size_t size = json->used < sizeof note->json ? json->used : sizeof note->json;
    publish(&note->number, 0);
    note->record_count = 0;
    note->json_size = (uint32_t)size;
    memcpy(note->json, json->data, size);
    publish(&note->number, notes.written);
    publish(&header->notes_written, notes.written);
    return (uint32_t)notes.written;
}

void note_keep_history(uint32_t number) {
    struct note *note = note_if_kept(number);
    if (!note) return;
    uint32_t count = 0;
    for (uint64_t back = NOTE_HISTORY_RECORDS; back--;)
        count += writer_read_back(writer_head() - back, &note->history[count]);
    __atomic_store_n(&note->record_count, count, __ATOMIC_RELEASE);
}

/* Readers sort a history, so in a full one it can take the oldest record's place. */
void note_add_to_history(uint32_t number) {
    struct note *note = note_if_kept(number);
    if (!note) return;
    uint32_t count = note->record_count;
    bool is_full = count >= NOTE_HISTORY_RECORDS;
    size_t at = is_full ? 0 : count;
    for (size_t i = 1; is_full && i < NOTE_HISTORY_RECORDS; i++)
        if (note->history[i].seq < note->history[at].seq) at = i;
    writer_read_back(writer_head(), &note->history[at]);
    if (!is_full) __atomic_store_n(&note->record_count, count + 1, __ATOMIC_RELEASE);
}
