/* The capsule's file. Before each launch it is made whole, and given a capsule's name, so that a
 * process which dies has nothing left to do. A launch that ends well loses that name again. */
#include "debug/capsule.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/lock.h"
#include "base/notices.h"
#include "base/recorder.h"
#include "base/settings.h"
#include "base/text.h"
#include "debug/check.h"
#include "debug/checks.h"
#include "debug/debug.h"
#include "debug/manifest.h"
#include "debug/shadows.h"
#include "debug/suspects.h"
#include "file/folder.h"
#include "file/format.h"
#include "opencl/call.h"
#include "process/endings.h"

#define SUFFIX ".capsule"
/* First launches wait here for `cltrace debug`, which replays their edges and removes them. */
#define UNEXAMINED "unexamined"
#define IDLE_NS SECOND

enum {
    MAX_KEPT = 16,
    MAX_HEALTHY = 256,
    MAX_ALIKE = 999,
    MAX_FIRST_LAUNCHES = 4096,
    ROOM_FOR_MANIFEST = 32 << 20
};

static struct {
    char folder[PATH_MAX], part[PATH_MAX + 64], name[PATH_MAX + 2 * MAX_NAME];
    double cap;
    bool is_open, is_broken;
    int file;
    struct stat identity;
    uint64_t passed_at;
    uint64_t kept[MAX_KEPT], first_launches[2 * MAX_FIRST_LAUNCHES];
    size_t kept_count, first_launch_count;
    uint64_t healthy[MAX_HEALTHY];
    size_t healthy_count;
    double healthy_bytes;
} capsule;

void debug_choose_folder(const char *of_recordings, struct text *identity) {
    folder_for_capsules(of_recordings, capsule.folder, sizeof capsule.folder);
    capsule.cap = setting_number("CLTRACE_CAPSULE_MB", 8192) * (1 << 20);
    (void)snprintf(capsule.part, sizeof capsule.part, "%s/%d-%llx" SUFFIX ".part", capsule.folder,
                   getpid(), (unsigned long long)clock_ns(CLOCK_REALTIME));
    endings_keep_draft(capsule.part);
    text_field(identity, "capsules", capsule.folder, 1024);
}

const char *capsule_folder(void) { return capsule.folder; }

/* The program may have closed the descriptor, and the number may be its own file's now. */
static bool owns_file(struct stat *found) {
    return capsule.is_open && !fstat(capsule.file, found) &&
           found->st_dev == capsule.identity.st_dev && found->st_ino == capsule.identity.st_ino;
}

void capsule_in_child(void) {
    if (owns_file(&(struct stat){0})) close(capsule.file);
    capsule.is_open = false;
    *capsule.part = *capsule.name = '\0';
    shadows_in_child();
}

static void close_file(void) {
    shadows_drop();
    endings_remove_draft();
    if (owns_file(&(struct stat){0})) close(capsule.file);
    capsule.is_open = false;
    *capsule.name = '\0';
}

/* It holds the user's data, and nothing could remove it if SIGTERM came. */
void capsule_drop_idle_draft(uint64_t now) {
    if (capsule.is_open && now > capsule.passed_at + IDLE_NS) close_file();
}

static void give_up(struct check *check) {
    if (!recorder.exiting)
        say("cannot save capsules in %s (%s); launches are checked without", capsule.folder,
            strerror(errno));
    capsule.is_broken = true;
    for (uint32_t i = 0; i < check->count; i++) check->arguments[i].shadow = NULL;
    if (*capsule.name) unlink(capsule.name);
    close_file();
}

static void each_file(const char *path, void (*visit)(int folder, const char *name, void *data),
                      void *data) {
    DIR *listing = opendir(path);
    if (!listing) return;
    int folder = dirfd(listing);
    for (struct dirent *entry = readdir(listing); entry && folder >= 0; entry = readdir(listing))
        if (*entry->d_name != '.') visit(folder, entry->d_name, data);
    closedir(listing);
}

/* That of a process which was killed. */
static void remove_if_old_draft(int folder, const char *name, void *unused) {
    (void)unused;
    int file = ends_with(name, SUFFIX ".part") ? openat(folder, name, O_NONBLOCK | O_CLOEXEC) : -1;
    if (file < 0) return;
    struct stat found;
    if (!fstat(file, &found) && found.st_size && !flock(file, LOCK_SH | LOCK_NB))
        unlinkat(folder, name, 0);
    close(file);
}

static bool open_file(void) {
    struct stat found;
    if (owns_file(&found) && found.st_nlink) return true;
    close_file();
    errno = folder_make(capsule.folder);
    if (errno) return false;
    each_file(capsule.folder, remove_if_old_draft, NULL);
    int opened = open(capsule.part, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (opened < 0) return false;
    capsule.file = fcntl(opened, F_DUPFD_CLOEXEC, 3); /* stdout may be closed */
    close(opened);
    capsule.is_open = capsule.file >= 0 && !fstat(capsule.file, &capsule.identity);
    return capsule.is_open && !flock(capsule.file, LOCK_EX);
}

/* For contents; below 0 if there is none even for the manifest. */
static double room_in_file(void) {
    struct statvfs disk;
    struct rlimit limit; /* growing past it would raise SIGXFSZ */
    if (fstatvfs(capsule.file, &disk) || getrlimit(RLIMIT_FSIZE, &limit)) return -1;
    double half = ((double)disk.f_bavail * (double)disk.f_frsize + (double)shadows_end()) / 2;
    double room = disk.f_blocks && half < capsule.cap ? half : capsule.cap;
    double allowed = (double)limit.rlim_cur - ROOM_FOR_MANIFEST;
    errno = EFBIG;
    return allowed < room ? allowed : room;
}

static bool write_manifest(const struct check *check, const char *outcome) {
    uint64_t size = manifest_write(capsule.file, shadows_end(), check, outcome);
    return size && !ftruncate(capsule.file, (off_t)size);
}

/* KERNEL-1, or the next that is free. A link never replaces another process's capsule. */
static bool take_name(const char *kernel) {
    char safe[MAX_NAME + 1] = "";
    for (size_t i = 0; kernel[i]; i++)
        safe[i] = (char)(isalnum(kernel[i] & 127) ? kernel[i] & 127 : '_');
    for (int number = 1; number <= MAX_ALIKE; number++) {
        (void)snprintf(capsule.name, sizeof capsule.name, "%s/%s-%d" SUFFIX, capsule.folder, safe,
                       number);
        if (!link(capsule.part, capsule.name)) return true;
        if (errno != EEXIST) break;
    }
    *capsule.name = '\0';
    return false;
}

static uint64_t kernel_key(const struct check *check) {
    return hash_bytes(check->source->hash, check->kernel, strlen(check->kernel));
}

bool capsule_can_be_saved(void) { return !capsule.is_broken; }

bool capsule_has_room(void) { return !capsule.is_broken && capsule.kept_count < MAX_KEPT; }

/* Of each kernel, only the first bad launch is. */
bool capsule_is_wanted(const struct check *check) {
    if (!capsule_has_room() || !check->source) return false;
    for (size_t i = 0; i < capsule.kept_count; i++)
        if (capsule.kept[i] == kernel_key(check)) return false;
    return true;
}

void capsule_stage(struct check *check) {
    double room = open_file() ? room_in_file() : -1;
    if (room >= 0) shadows_refresh(check, capsule.file, (uint64_t)room);
    if (room < 0 || !write_manifest(check, "unfinished") || !take_name(check->kernel))
        give_up(check);
}

static bool seal(struct check *check, const char *outcome) {
    shadows_erase_others(check, capsule.file);
    return write_manifest(check, outcome);
}

void capsule_keep(struct check *check, const char *outcome) {
    bool is_staged = *capsule.name;
    if (!is_staged)
        check->contents_lost = check->is_chosen
                                   ? "not saved, since an earlier launch of the kernel was"
                                   : "not saved, since the launch was not among those chosen";
    if ((!is_staged && (!open_file() || room_in_file() < 0)) || !seal(check, outcome) ||
        (!is_staged && !take_name(check->kernel))) {
        give_up(check);
        return;
    }
    if (!check->non_finite) { /* those have a bound of their own, and may yet turn out meant */
        capsule.kept[capsule.kept_count++] = kernel_key(check);
        say("a launch of %s went wrong, and is saved as %s", check->kernel, capsule.name);
    }
    close_file();
}

static bool is_first_of_its_size(const struct check *check) {
    const struct begin_body *begin = &check->call->body.begin;
    uint64_t key = hash_bytes(kernel_key(check), begin->global_size, sizeof begin->global_size);
    key = hash_bytes(key, begin->local_size, sizeof begin->local_size);
    for (uint32_t i = 0; i < check->count; i++) key = hash_with(key, check->arguments[i].size);
    size_t at = (key |= 1) % LENGTH(capsule.first_launches);
    for (; capsule.first_launches[at]; at = (at + 1) % LENGTH(capsule.first_launches))
        if (capsule.first_launches[at] == key) return false;
    if (capsule.first_launch_count < MAX_FIRST_LAUNCHES) capsule.first_launches[at] = key;
    capsule.first_launch_count++;
    return true;
}

struct waiting {
    size_t count;
    double bytes;
};

static void count_waiting(int folder, const char *name, void *data) {
    struct waiting *waiting = data;
    struct stat found;
    waiting->count++;
    if (!fstatat(folder, name, &found, 0)) waiting->bytes += (double)found.st_blocks * 512;
}

/* All that wait, of any process, share one cap. */
static bool leave_for_examination(struct check *check) {
    char folder[sizeof capsule.folder + 16], path[sizeof folder + 64];
    (void)snprintf(folder, sizeof folder, "%s/" UNEXAMINED, capsule.folder);
    (void)snprintf(path, sizeof path, "%s/%016llx-%d" SUFFIX, folder,
                   (unsigned long long)clock_ns(CLOCK_REALTIME), getpid());
    struct waiting waiting = {0};
    if (capsule.first_launch_count > MAX_FIRST_LAUNCHES) return false;
    each_file(folder, count_waiting, &waiting);
    if (waiting.count >= MAX_FIRST_LAUNCHES) return false;
    double room = room_in_file() - waiting.bytes;
    for (uint32_t i = 0; i < check->count; i++) {
        struct checked_argument *argument = &check->arguments[i];
        if (!argument->shadow) continue;
        if ((double)argument->size <= room) {
            room -= (double)argument->size;
            continue;
        }
        argument->shadow = NULL;
        check->contents_lost = "above CLTRACE_CAPSULE_MB, with the launches that waited before it";
    }
    mkdir(folder, 0700);
    bool is_left = seal(check, "completed") && !link(capsule.part, path);
    close_file();
    return is_left;
}

/* For --keep. All that are kept so share one cap. */
static bool keep_though_healthy(struct check *check) {
    size_t alike = 0;
    for (size_t i = 0; i < capsule.healthy_count; i++)
        alike += capsule.healthy[i] == kernel_key(check);
    if (alike == MAX_KEPT) return false;
    bool has_room =
        capsule.healthy_count < LENGTH(capsule.healthy) && capsule.healthy_bytes < room_in_file();
    lock();
    if (!has_room) check_note_gap(check->call, "not_kept", NULL);
    unlock();
    if (!has_room || !seal(check, "completed")) return false;
    capsule.healthy[capsule.healthy_count++] = kernel_key(check);
    for (uint32_t i = 0; i < check->count; i++)
        if (check->arguments[i].shadow) capsule.healthy_bytes += (double)check->arguments[i].size;
    close_file();
    return true;
}

void capsule_pass(struct check *check, bool has_completed) {
    if (!*capsule.name) return;
    if (has_completed && suspects_are_kept() && keep_though_healthy(check)) return;
    unlink(capsule.name);
    *capsule.name = '\0';
    capsule.passed_at = now_ns();
    /* Only a replay can show races, unset values and uneven barriers. */
    if (!has_completed || check->call->origin.expected || !is_first_of_its_size(check) ||
        leave_for_examination(check))
        return;
    lock();
    check_note_gap(check->call, "first_launch", NULL);
    unlock();
}
