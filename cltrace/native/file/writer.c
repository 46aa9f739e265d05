/* The recording's file and its ring. One function writes a record, and records complete in order.
 * No size or position is ever read back from the file, so damage to it cannot misdirect a write. */
#include "file/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/lock.h"
#include "base/notices.h"
#include "base/recorder.h"
#include "base/settings.h"
#include "base/text.h"
#include "base/threads.h"
#include "file/folder.h"
#include "file/format.h"
#include "file/mappings.h"
#include "file/space.h"

enum { MIN_SLOTS = 2048, LEAVE_FREE = 4 << 20 };

struct file {
    struct header header;
    _Alignas(4096) char identity[8192];
    struct counter counters[MAX_COUNTERS];
    struct hazard_tally hazards[MAX_HAZARDS];
    struct gap gaps[MAX_GAPS];
    char dictionary[DICTIONARY_SIZE];
    struct total totals[MAX_TOTALS];
    struct holding holdings[MAX_HOLDINGS];
    struct job jobs[MAX_JOBS];
    struct cost costs[MAX_COSTS];
    _Alignas(4096) struct note notes[NOTE_SLOTS];
    struct record ring[];
};

static const struct place places[SECTION_COUNT] = {
#define PLACE(member) {offsetof(struct file, member), sizeof((struct file *)0)->member}
    [SECTION_IDENTITY] = PLACE(identity),
    [SECTION_COUNTERS] = PLACE(counters),
    [SECTION_DICTIONARY] = PLACE(dictionary),
    [SECTION_TOTALS] = PLACE(totals),
    [SECTION_HOLDINGS] = PLACE(holdings),
    [SECTION_NOTES] = PLACE(notes),
    [SECTION_HAZARDS] = PLACE(hazards),
    [SECTION_GAPS] = PLACE(gaps),
    [SECTION_JOBS] = PLACE(jobs),
    [SECTION_COSTS] = PLACE(costs),
    [SECTION_RING] = {sizeof(struct file), 0},
};

struct mapping {
    struct file *file;
    int descriptor;
    struct stat identity;
};

_Atomic(struct header *) header;
static struct {
    struct mapping mapping;
    size_t size;
    uint64_t head, slots, slot, mapped;
    uint64_t last_beat, slept_ns, sleeps;
    bool is_over;           /* what is still written goes nowhere */
    atomic_bool is_copying; /* in place of the lock, which a signal handler cannot take */
    char folder[PATH_MAX], path[PATH_MAX + 80], unfinished[PATH_MAX + 88];
} writer;

const char *writer_path(void) { return writer.path; }

/* The program may have closed the descriptor, and the number may be its own file's now. */
static bool owns_descriptor(struct stat *found) {
    const struct stat *own = &writer.mapping.identity;
    return fstat(writer.mapping.descriptor, found) == 0 && found->st_dev == own->st_dev &&
           found->st_ino == own->st_ino;
}

static int check_room(void) {
    struct statvfs disk;
    struct rlimit limit; /* growing past it would raise SIGXFSZ */
    if (statvfs(writer.folder, &disk) || getrlimit(RLIMIT_FSIZE, &limit)) return errno;
    if (disk.f_blocks && disk.f_bavail * disk.f_frsize < writer.size + LEAVE_FREE) return ENOSPC;
    return limit.rlim_cur < writer.size ? EFBIG : 0;
}

/* Only so that readers can ask the kernel for this process's pid as they see it. */
static void show_pid(int descriptor) {
    fcntl(descriptor, F_SETLK, &(struct flock){.l_type = F_WRLCK, .l_len = 1});
}

/* The whole file is allocated, so that a disk which fills up later loses it no record. */
static int lock_and_map(struct mapping *mapping) {
    int descriptor = mapping->descriptor;
    if (flock(descriptor, LOCK_EX) || fstat(descriptor, &mapping->identity)) return errno;
    fchmod(descriptor, 0640);
    show_pid(descriptor);
    mapping->file = mapping_open(descriptor, 0, writer.size);
    return mapping->file ? 0 : errno;
}

/* The file gets its name only once it is locked and begins with `content`. Signal handlers
 * come here too. */
static int create(struct mapping *mapping, const void *content, size_t size) {
    const char *path = writer.path, *unfinished = writer.unfinished;
    int error = check_room();
    if (error) return error;
    int opened = open(unfinished, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (opened < 0) return errno;
    /* In a process started with stdout closed, a print must not land in the recording. */
    *mapping = (struct mapping){.descriptor = fcntl(opened, F_DUPFD_CLOEXEC, 3)};
    error = errno;
    close(opened);
    if (mapping->descriptor >= 0) error = lock_and_map(mapping);
    if (mapping->file) {
        memcpy(mapping->file, content, size);
        bool is_whole = !mapping_is_detached(mapping->file) && !mapping_is_detached(content);
        if (is_whole && rename(unfinished, path) == 0) return 0;
        error = is_whole ? errno : ENOSPC;
        mapping_close(mapping->file);
    }
    if (mapping->descriptor >= 0) close(mapping->descriptor);
    unlink(unfinished);
    return error ? error : EIO;
}

static void make_id(uint8_t id[16]) {
    uint64_t words[2] = {clock_ns(CLOCK_REALTIME), now_ns() ^ (uint64_t)getpid() << 40};
    memcpy(id, words, sizeof words);
    if (read_start("/dev/urandom", words, sizeof words) == sizeof words)
        memcpy(id, words, sizeof words);
}

/* Since the boot. Read in this order it can only come out too small, should a stop come between. */
static uint64_t time_slept(void) {
    uint64_t since_boot = clock_ns(CLOCK_BOOTTIME), awake = now_ns();
    return since_boot > awake ? since_boot - awake : 0;
}

/* A ring of the default size shrinks to the room that there is. */
static int choose_size(uint64_t slots) {
    uint64_t fixed = sizeof(struct file), slot = sizeof(struct record);
    uint64_t room = folder_make_room(writer.folder, fixed + slots * slot);
    uint64_t fitting = room > fixed ? (room - fixed) / slot : 0;
    bool shrinks = fitting < slots && !setting_is_on("CLTRACE_RING_MB");
    writer.slots = !shrinks ? slots : fitting > MIN_SLOTS ? fitting : MIN_SLOTS;
    writer.size = fixed + writer.slots * slot;
    int error = check_room();
    return error || writer.size <= room ? error : NO_SHARE_LEFT;
}

static int begin_file(const struct text *identity) {
    writer.head = writer.slot = writer.mapped = 0;
    writer.is_over = writer.is_copying = false;
    static char start[offsetof(struct file, counters)];
    struct header first = {.magic = FORMAT_MAGIC, .version = FORMAT_VERSION, .totals_used = 1};
    first.record_size = sizeof(struct record);
    first.heartbeat = writer.last_beat = now_ns();
    writer.slept_ns = time_slept();
    first.wall_at_heartbeat = clock_ns(CLOCK_REALTIME);
    first.sight = recorder.sight;
    make_id(first.id);
    memcpy(first.sections, places, sizeof places);
    first.sections[SECTION_IDENTITY].size = identity->used;
    first.sections[SECTION_RING].size = writer.slots * sizeof(struct record);
    memcpy(start, &first, sizeof first);
    memcpy(start + offsetof(struct file, identity), identity->data, identity->used);
    struct text name = {writer.path, sizeof writer.path, 0};
    text_add(&name, "%s/%d-", writer.folder, getpid());
    text_hex(&name, first.id, 6);
    text_add(&name, FORMAT_SUFFIX);
    (void)snprintf(writer.unfinished, sizeof writer.unfinished, "%s.part", writer.path);
    int error = create(&writer.mapping, start, sizeof start);
    if (!error) header = &writer.mapping.file->header;
    return error;
}

int writer_open(const char *folder, const struct text *identity) {
    double wanted = setting_number("CLTRACE_RING_MB", 10) * (1 << 20) / sizeof(struct record);
    if (wanted > 1e13) return ENOSPC;
    uint64_t slots = wanted < MIN_SLOTS ? MIN_SLOTS : (uint64_t)wanted;
    (void)snprintf(writer.folder, sizeof writer.folder, "%s", folder);
    int error = folder_make(writer.folder);
    if (error) return error;
    int turn = folder_take_turn(folder, sizeof(struct file) + slots * sizeof(struct record));
    error = choose_size(slots);
    if (!error) error = begin_file(identity);
    if (turn >= 0) close(turn);
    return error;
}

void writer_close(void) {
    struct stat found;
    if (!atomic_exchange(&header, NULL)) return;
    mapping_close(writer.mapping.file);
    if (owns_descriptor(&found)) close(writer.mapping.descriptor);
}

/* Interrupted code may still write to the old address, so it is filled, not given up. */
void writer_abandon(void) {
    if (!header) return;
    mapping_detach(writer.mapping.file);
    if (owns_descriptor(&(struct stat){0})) close(writer.mapping.descriptor);
    writer.mapping.descriptor = -1;
    writer.is_over = true;
}

/* The process goes on, so the file must not read as that of one which died, if it can be helped. */
static void end_early(bool is_cut_short) {
    say("the recording %s has ended, since %s; this process goes on untraced", writer.path,
        is_cut_short ? "it was cut short" : "its disk is full or failing");
    int file = writer.mapping.descriptor;
    if (!is_cut_short && owns_descriptor(&(struct stat){0}) &&
        pwrite(file, &(uint64_t){ENDING_CUT}, 8, offsetof(struct header, ending)) == 8)
        (void)!pwrite(file, &(uint64_t){STATE_EXITED}, 8, offsetof(struct header, state));
    writer_abandon();
}

static bool is_deleted(void) {
    struct stat found;
    return header && owns_descriptor(&found) && !found.st_nlink;
}

static int copy(struct mapping *target) {
    int error = folder_make(writer.folder);
    return error ? error : create(target, writer.mapping.file, writer.size);
}

static void restore_if_deleted(void) {
    if (!is_deleted() || atomic_exchange(&writer.is_copying, true)) return;
    struct mapping restored = {0};
    int error = copy(&restored);
    if (error) {
        SAY_ONCE("cannot restore the deleted recording (%s); it will be tried again",
                 strerror(error));
    } else {
        header->state = STATE_MOVED;
        header = &restored.file->header;
        mapping_detach(writer.mapping.file);
        close(writer.mapping.descriptor);
        writer.mapping = restored;
    }
    writer.is_copying = false;
}

void writer_check_file(void) {
    if (!header || writer.is_over) return;
    WITHOUT_CANCELLATION;
    struct stat found;
    bool is_own = owns_descriptor(&found);
    bool is_cut_short = is_own && (size_t)found.st_size < writer.size;
    /* A program that reads its own recording drops that lock as it closes the file. */
    if (is_own) show_pid(writer.mapping.descriptor);
    if (is_cut_short || mapping_is_detached(writer.mapping.file) ||
        (is_own && mapping_is_starved(writer.mapping.descriptor)))
        end_early(is_cut_short);
    else
        restore_if_deleted();
}

/* Other threads go on with the old mapping. One that crashes too must not end the process before
 * the copy is whole; but the thread that is copying may be the very one that was interrupted. */
struct header *writer_leave_copy_if_deleted(void) {
    static struct mapping left;
    for (uint64_t deadline = now_ns() + SECOND; atomic_exchange(&writer.is_copying, true);) {
        if (now_ns() > deadline) return NULL;
        nanosleep(&(struct timespec){.tv_nsec = MILLISECOND}, NULL);
    }
    if (!left.file && is_deleted() && copy(&left)) left.file = NULL;
    struct header *cells = left.file ? &left.file->header : NULL;
    writer.is_copying = false;
    return cells;
}

/* The last thing that a process does. What other threads still write goes nowhere. */
void writer_give_back_space(void) {
    struct stat found;
    if (!header || !owns_descriptor(&found)) return;
    struct header last = *header;
    if (mapping_is_detached(writer.mapping.file) || !mapping_detach(writer.mapping.file)) return;
    writer.is_over = true;
    space_give_back(writer.mapping.descriptor, &last);
    writer_touch();
    writer.mapping.descriptor = -1; /* stays open, for its lock */
}

/* Writes through a mapping need not move the file's age. */
void writer_touch(void) {
    struct stat found;
    if (header && owns_descriptor(&found)) futimens(writer.mapping.descriptor, NULL);
}

void *writer_section(enum section section) {
    return (char *)writer.mapping.file + places[section].offset;
}

uint64_t writer_head(void) { return writer.head; }

uint64_t writer_slots(void) { return writer.slots; }

uint64_t writer_append(uint64_t time, uint64_t call, const union body *body) {
    uint64_t seq = ++writer.head;
    if (++writer.slot == writer.slots) writer.slot = 0;
    struct file *file = writer.mapping.file;
    struct record *record = &file->ring[writer.slot];
    /* From the first store to the last the two numbers differ, should the process die between. */
    publish(&record->seq, seq);
    atomic_signal_fence(memory_order_seq_cst);
    record->time = time;
    record->call = call;
    record->body = *body;
    publish(&record->seq_again, seq);
    publish(&file->header.head, seq);
    /* The ring is larger than the nearest caches. */
    if (writer.slot + 2 < writer.slots) prefetch(record + 2, sizeof *record);
    return seq;
}

/* Else the ring's first lap costs the program a page fault for every sixteen launches. Should the
 * file be unmapped meanwhile, the advice changes no memory's content. */
void writer_map_ahead(void) {
    enum { AHEAD = 2048, POPULATE_WRITE = 23 }; /* records; and advice that Linux 5.14 brought */
    if (!header || writer.mapped >= writer.slots || writer.mapped > writer.head + AHEAD / 2) return;
    uint64_t first = writer.mapped > writer.head ? writer.mapped : writer.head;
    writer.mapped = first + AHEAD < writer.slots ? first + AHEAD : writer.slots;
    if (first >= writer.mapped) return;
    char *start = (char *)&writer.mapping.file->ring[first];
    start -= (uintptr_t)start % (uintptr_t)getpagesize();
    size_t size = (size_t)((char *)&writer.mapping.file->ring[writer.mapped] - start);
    unlock();
    madvise(start, size, POPULATE_WRITE);
    lock();
}

void writer_append_list(enum kind kind, uint64_t call, const void *values, size_t first,
                        size_t end) {
    if (end > MAX_LISTED) end = MAX_LISTED;
    for (; first < end; first += LIST_VALUES) {
        size_t count = end - first < LIST_VALUES ? end - first : LIST_VALUES;
        union body body = {.list = {(uint8_t)kind, (uint8_t)count, (uint16_t)first, 0, {0}}};
        memcpy(body.list.values, (const char *)values + first * 8, count * 8);
        writer_append(0, call, &body);
    }
}

bool writer_read_back(uint64_t seq, struct record *record) {
    if (!seq || seq > writer.head || writer.head - seq >= writer.slots) return false;
    *record = writer.mapping.file->ring[seq % writer.slots];
    return true;
}

static void note_sleep(struct header *cells) {
    uint64_t slept_ns = time_slept();
    if (slept_ns < writer.slept_ns + SECOND) return;
    cells->sleeps[writer.sleeps++ % MAX_SLEEPS] =
        (struct machine_sleep){writer.last_beat, slept_ns - writer.slept_ns};
    writer.slept_ns = slept_ns;
}

void writer_beat(uint64_t now, uint64_t wall) {
    struct header *cells = header;
    cells->sight = recorder.sight;
    cells->cpu_at_heartbeat = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    note_sleep(cells);
    cells->wall_at_heartbeat = wall;
    cells->heartbeat = writer.last_beat = now;
}
