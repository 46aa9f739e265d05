/* The part of a finished recording that was never used goes back to the file system. */
#include "file/space.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

enum { TAILS = 7, NOT_WORTH_IT = 1 << 20 };

static struct place tail_of(struct place section, uint64_t entries, uint64_t entry_size) {
    uint64_t used = entries < section.size / entry_size ? entries * entry_size : section.size;
    return (struct place){section.offset + used, section.size - used};
}

/* Gives their size. */
static uint64_t find_tails(const struct header *last, struct place tails[TAILS]) {
    const struct place *sections = last->sections;
    /* Slot 0 comes last, and a kill may have come within the record after the head. */
    tails[0] = tail_of(sections[SECTION_RING], last->head + 2, sizeof(struct record));
    tails[1] = tail_of(sections[SECTION_NOTES], last->notes_written, sizeof(struct note));
    tails[2] = tail_of(sections[SECTION_DICTIONARY], last->dictionary_used, 1);
    tails[3] = tail_of(sections[SECTION_TOTALS], last->totals_used, sizeof(struct total));
    tails[4] = tail_of(sections[SECTION_HOLDINGS], last->holdings_used, sizeof(struct holding));
    tails[5] = tail_of(sections[SECTION_JOBS], last->jobs_used, sizeof(struct job));
    tails[6] = tail_of(sections[SECTION_COSTS], last->costs_used, sizeof(struct cost));
    uint64_t size = 0;
    for (size_t i = 0; i < TAILS; i++) size += tails[i].size;
    return size;
}

/* Not every file system can; the space is then kept. */
void space_give_back(int file, const struct header *last) {
    struct place tails[TAILS];
    find_tails(last, tails);
    for (size_t i = 0; i < TAILS; i++)
        fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)tails[i].offset,
                  (off_t)tails[i].size);
}

static bool keeps_unused(const struct header *last, const struct stat *found) {
    uint64_t used = (uint64_t)found->st_size - find_tails(last, (struct place[TAILS]){{0}});
    return (uint64_t)found->st_blocks * 512 > used + NOT_WORTH_IT / 2;
}

void space_take_back(int folder, const char *name, struct stat *found) {
    if (found->st_blocks * 512 < NOT_WORTH_IT) return;
    int file = openat(folder, name, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (file < 0) return;
    struct header last;
    if (!flock(file, LOCK_SH | LOCK_NB) && read(file, &last, sizeof last) == sizeof last &&
        memcmp(last.magic, FORMAT_MAGIC, sizeof last.magic) == 0 &&
        last.version == FORMAT_VERSION && keeps_unused(&last, found)) {
        space_give_back(file, &last);
        futimens(file, (struct timespec[]){found->st_atim, found->st_mtim});
        fstat(file, found);
    }
    close(file);
}
