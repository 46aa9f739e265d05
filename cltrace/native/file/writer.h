#pragma once

#include "base/text.h"
#include "file/format.h"

enum { MAX_COUNTERS = 1024, MAX_HAZARDS = 256, MAX_GAPS = 512, DICTIONARY_SIZE = 1 << 20 };
enum { MAX_TOTALS = 8192, MAX_HOLDINGS = 4096, NOTE_SLOTS = 48 };
enum { MAX_JOBS = OTHER_JOBS + 1, MAX_COSTS = 4096 };

extern _Atomic(struct header *) header; /* NULL while there is no recording */
enum { NO_SHARE_LEFT = -1 };
int writer_open(const char *folder, const struct text *identity); /* 0, that, or the error */
/* Puts back a recording that was deleted, and ends one that can no longer be written. */
void writer_check_file(void);
void writer_abandon(void); /* safe in a signal handler */
/* Unlocked, in a signal handler. Gives the header of the copy that it leaves, or NULL. */
struct header *writer_leave_copy_if_deleted(void);
void writer_close(void);
void writer_give_back_space(void);
const char *writer_path(void);
void writer_touch(void);
void *writer_section(enum section section);
uint64_t writer_head(void);
uint64_t writer_slots(void);
uint64_t writer_append(uint64_t time, uint64_t call, const union body *body);
void writer_append_list(enum kind kind, uint64_t call, const void *values, size_t first,
                        size_t end);
bool writer_read_back(uint64_t seq, struct record *record);
void writer_map_ahead(void); /* may unlock */
void writer_beat(uint64_t now, uint64_t wall);
/* Readers look at any moment, so a count is stored after what it counts. */
static inline void publish(uint64_t *cell, uint64_t value) {
    __atomic_store_n(cell, value, __ATOMIC_RELEASE);
}
