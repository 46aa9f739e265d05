/* Which folder takes the recording, and keeping it within its caps where no exporter does.
 * cltrace/recording/folder.py has the exporter's side of the same rules. */
#include "file/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/settings.h"
#include "base/text.h"
#include "file/format.h"
#include "file/space.h"

#define SHARED_FOLDER "/run/cltrace"
/* Then the uid. Not TMPDIR or XDG_RUNTIME_DIR: a cron job and a login shell must agree on it. */
#define PRIVATE_FOLDER "/tmp/cltrace-"
/* Pruning goes a little below a cap, so that the next process to start has none to do. */
#define PRUNE_TO 0.9
#define TURN_PATIENCE_NS SECOND

enum { MAX_FILES = 2000, MAX_LISTED_FILES = 16384, UNFINISHED_SECONDS = 3600, MANY_STARTS = 512 };
enum worth { EXPIRED, HEALTHY, MINOR, GRAVE, MUST_STAY };

struct file {
    enum worth worth;
    double changed, size;
    char name[NAME_MAX + 1];
};

static bool is_private_folder(const char *path) {
    if (!starts_with(path, PRIVATE_FOLDER)) return false;
    const char *digits = path + strlen(PRIVATE_FOLDER), *end = digits;
    uint64_t user = 0;
    while (*end >= '0' && *end <= '9') user = user * 10 + (uint64_t)(*end++ - '0');
    return end > digits && !*end && user == geteuid();
}

int folder_make(char *path) {
    struct stat found;
    if (is_private_folder(path)) {
        if ((mkdir(path, 0700) && errno != EEXIST) || lstat(path, &found)) return errno;
        return S_ISDIR(found.st_mode) && found.st_uid == geteuid() ? 0 : EACCES;
    }
    for (char *end = path; *end;) {
        end = strchrnul(end + 1, '/');
        char next = *end;
        *end = '\0';
        bool exists = !stat(path, &found) || !mkdir(path, 0777) || errno == EEXIST;
        *end = next;
        if (!exists) return errno;
    }
    return 0;
}

static enum worth worth_of_ending(const struct header *found) {
    if (found->state == STATE_EXITED || found->state == STATE_SNAPSHOT) return HEALTHY;
    if (found->version != FORMAT_VERSION) return GRAVE;
    uint64_t number = found->ending_code;
    if (found->ending == ENDING_SIGNAL)
        return number == SIGTERM || number == SIGINT || number == SIGHUP ? HEALTHY : GRAVE;
    return MINOR;
}

static enum worth worth_of_failures(const struct header *found) {
    uint64_t gravest = found->version == FORMAT_VERSION ? found->gravest : GRAVITY_NONE;
    if (gravest == GRAVITY_REFUSAL) return MINOR;
    return gravest || found->notes_written ? GRAVE : HEALTHY;
}

/* In a sticky folder, only its owner and root may remove other users' files. */
static bool may_remove(const struct stat *folder, int file) {
    struct stat found;
    uid_t user = geteuid();
    if (!(folder->st_mode & S_ISVTX) || !user || user == folder->st_uid) return true;
    return !fstat(file, &found) && found.st_uid == user;
}

/* Also dates it by its last heartbeat: writes through a mapping need not move the file's time. */
static enum worth worth_of(int folder, const struct stat *place, struct file *listed) {
    int file = openat(folder, listed->name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (file < 0) return MUST_STAY;
    struct header found;
    ssize_t wanted = offsetof(struct header, memory);
    bool can_go = may_remove(place, file) && read(file, &found, (size_t)wanted) == wanted &&
                  memcmp(found.magic, FORMAT_MAGIC, sizeof found.magic) == 0 &&
                  flock(file, LOCK_SH | LOCK_NB) == 0;
    close(file);
    if (!can_go) return MUST_STAY;
    double last_beat = (double)found.wall_at_heartbeat / 1e9;
    if (last_beat > listed->changed) listed->changed = last_beat;
    enum worth ending = worth_of_ending(&found), failures = worth_of_failures(&found);
    return ending > failures ? ending : failures;
}

static int least_worth_first(const void *left, const void *right) {
    const struct file *a = left, *b = right;
    if (a->worth != b->worth) return a->worth < b->worth ? -1 : 1;
    return (a->changed > b->changed) - (a->changed < b->changed);
}

static size_t list_recordings(DIR *listing, int folder, struct file *files, double now) {
    size_t count = 0;
    struct stat found;
    for (struct dirent *entry = readdir(listing); entry && count < MAX_LISTED_FILES;
         entry = readdir(listing)) {
        if (fstatat(folder, entry->d_name, &found, AT_SYMLINK_NOFOLLOW)) continue;
        if (!S_ISREG(found.st_mode)) continue;
        double changed = (double)found.st_mtim.tv_sec + (double)found.st_mtim.tv_nsec / 1e9;
        if (ends_with(entry->d_name, FORMAT_SUFFIX ".part") && changed < now - UNFINISHED_SECONDS)
            unlinkat(folder, entry->d_name, 0);
        if (!ends_with(entry->d_name, FORMAT_SUFFIX)) continue;
        space_take_back(folder, entry->d_name, &found);
        files[count] = (struct file){MUST_STAY, changed, (double)found.st_blocks * 512, ""};
        (void)snprintf(files[count++].name, NAME_MAX + 1, "%s", entry->d_name);
    }
    return count;
}

static double prune(DIR *listing, struct file *files, double wanted) {
    int folder = dirfd(listing);
    double now = (double)time(NULL);
    double oldest = now - setting_number("CLTRACE_KEEP_DAYS", 7) * 86400;
    double room = setting_number("CLTRACE_KEEP_MB", 1024) * (1 << 20);
    struct statvfs disk;
    struct stat place;
    if (folder < 0 || fstatvfs(folder, &disk) || fstat(folder, &place)) return wanted;
    double half_the_disk = (double)disk.f_blocks * (double)disk.f_frsize / 2;
    size_t count = list_recordings(listing, folder, files, now);
    double all = 0, finished = 0, finished_count = 0;
    for (size_t i = 0; i < count; i++) all += files[i].size;
    double unused = (double)disk.f_bavail * (double)disk.f_frsize;
    bool is_tight = disk.f_blocks && (all + wanted > half_the_disk || all + 2 * wanted > unused);
    bool crowded = count > MAX_FILES || all > room || is_tight;
    for (struct file *file = files; file < files + count; file++) {
        if (crowded || file->changed < oldest) file->worth = worth_of(folder, &place, file);
        if (file->worth == MUST_STAY) continue;
        if (file->changed < oldest) file->worth = EXPIRED;
        finished += file->size;
        finished_count++;
    }
    /* Running processes count only against the disk: many must not push all evidence out. */
    double running = all - finished;
    double left = half_the_disk - running - (wanted < half_the_disk ? wanted : 0);
    qsort(files, count, sizeof *files, least_worth_first);
    for (struct file *file = files; file < files + count && file->worth != MUST_STAY; file++) {
        /* Where the others alone fill that share, no failure is given up for it. */
        bool minds_disk = disk.f_blocks && (left > 0 || file->worth <= HEALTHY);
        double cap = minds_disk && left < room ? left : room;
        /* Nor is the first of a higher worth given up for the margin alone. */
        bool is_first = file->worth > HEALTHY && (file == files || file[-1].worth != file->worth);
        double share = is_first ? 1 : PRUNE_TO;
        bool fits = finished_count <= MAX_FILES * share && finished <= cap * share;
        if (fits && file->worth != EXPIRED) break;
        /* One that has gone already, or will not go, is no reason to remove another. */
        if (!unlinkat(folder, file->name, 0)) unused += file->size;
        finished -= file->size;
        finished_count--;
    }
    /* Where other files fill the disk, running processes take no more than they leave free. */
    double share = half_the_disk - running - finished, spare = (unused - running) / 2;
    return !is_tight ? wanted : share < spare ? share : spare;
}

/* Gives whether it fits. The program may change directory later. */
static bool make_absolute(const char *chosen, char *path, size_t room) {
    char here[PATH_MAX] = "";
    bool is_relative = *chosen != '/' && getcwd(here, sizeof here);
    return (size_t)snprintf(path, room, "%s%s%s", here, is_relative ? "/" : "", chosen) < room;
}

/* A capsule holds the user's data, and so stays out of a folder that users share. */
void folder_for_capsules(const char *of_recordings, char *path, size_t room) {
    const char *chosen = getenv("CLTRACE_CAPSULE_DIR");
    struct stat found;
    if (!make_absolute(chosen && *chosen ? chosen : of_recordings, path, room) ||
        strcmp(path, SHARED_FOLDER) == 0 ||
        (!stat(path, &found) && found.st_mode & (S_ISVTX | S_IWOTH)))
        (void)snprintf(path, room, PRIVATE_FOLDER "%u", geteuid());
}

int folder_choose(char *path, size_t room) {
    const char *chosen = getenv("CLTRACE_DIR");
    if (!chosen || !*chosen) chosen = access(SHARED_FOLDER, W_OK | X_OK) ? NULL : SHARED_FOLDER;
    if (chosen) return make_absolute(chosen, path, room) ? 0 : ENAMETOOLONG;
    (void)snprintf(path, room, PRIVATE_FOLDER "%u", geteuid());
    return 0;
}

/* Else each of the workers that a pool starts at once would find the same room. */
int folder_take_turn(const char *path, uint64_t wanted) {
    struct statvfs disk;
    if (statvfs(path, &disk) || disk.f_bavail * disk.f_frsize / MANY_STARTS > wanted) return -1;
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    uint64_t deadline = now_ns() + TURN_PATIENCE_NS;
    while (folder >= 0 && flock(folder, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK &&
           now_ns() < deadline)
        nanosleep(&(struct timespec){.tv_nsec = MILLISECOND}, NULL);
    return folder;
}

uint64_t folder_make_room(const char *path, uint64_t wanted) {
    DIR *folder = opendir(path);
    struct file *files = malloc(MAX_LISTED_FILES * sizeof *files);
    double room = folder && files ? prune(folder, files, (double)wanted) : (double)wanted;
    free(files);
    if (folder) closedir(folder);
    return room > 0 ? (uint64_t)room : 0;
}

void folder_take_back_space(const char *path) {
    DIR *listing = opendir(path);
    if (!listing) return;
    int folder = dirfd(listing);
    struct stat found;
    for (struct dirent *entry = readdir(listing); entry && folder >= 0; entry = readdir(listing))
        if (ends_with(entry->d_name, FORMAT_SUFFIX) &&
            !fstatat(folder, entry->d_name, &found, AT_SYMLINK_NOFOLLOW) && S_ISREG(found.st_mode))
            space_take_back(folder, entry->d_name, &found);
    closedir(listing);
}
