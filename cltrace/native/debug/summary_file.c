/* A process's file of summaries; diff/records.py has its layout. It is only ever appended to, a
 * whole launch at a time, and is open only meanwhile. The files of a run share one cap. The start
 * is what is kept, since two runs are compared up to their first difference. */
#include "debug/summary_file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/notices.h"
#include "base/settings.h"
#include "base/text.h"
#include "base/threads.h"
#include "debug/capsule.h"
#include "file/folder.h"

#define CAP "CLTRACE_SUMMARY_MB"

enum { SUMMARIES_VERSION = 1, LOOKS_AT_THE_CAP = 256, SMALLEST_FILE = 4096 };

struct record_head {
    uint32_t size, kind; /* the size is of the whole record */
};

static struct {
    char folder[PATH_MAX + 64], path[PATH_MAX + 128];
    char *pending;
    size_t pending_size, pending_room;
    uint64_t size, allowed; /* on disk; how far it may grow before the next look at the cap */
    double cap;
    bool is_closed;
} file;

bool summary_file_is_wanted(void) {
    static int is_wanted = -1;
    if (is_wanted < 0) {
        const char *given = getenv(CAP);
        is_wanted = !given || !*given || setting_is_on(CAP);
    }
    return is_wanted;
}

void summary_file_in_child(void) {
    file.pending_size = file.size = file.allowed = 0;
    file.is_closed = false;
}

static void append(const void *data, size_t size) {
    if (file.is_closed || !size) return;
    if (file.pending_size + size > file.pending_room) {
        size_t room = 2 * (file.pending_size + size);
        char *grown = realloc(file.pending, room);
        file.is_closed = !grown;
        if (!grown) return;
        file.pending = grown;
        file.pending_room = room;
    }
    memcpy(file.pending + file.pending_size, data, size);
    file.pending_size += size;
}

uint64_t summary_file_add(enum record_kind kind, const void *fixed, size_t size,
                          const struct text *fields) {
    if (!file.size && !file.pending_size) {
        append("CLSUMMAR", 8);
        append(&(uint64_t){SUMMARIES_VERSION}, sizeof(uint64_t));
    }
    uint64_t offset = file.size + file.pending_size;
    size_t length = fields && fields->used < fields->room ? fields->used : 0;
    struct record_head head = {(uint32_t)(sizeof head + size + (length ? length + 1 : 0)), kind};
    append(&head, sizeof head);
    append(fixed, size);
    if (length) { /* the first field's comma gives way to the brace */
        append("{", 1);
        append(fields->data + 1, length - 1);
        append("}", 1);
    }
    return offset ? offset : 1;
}

static bool make_folder(void) {
    const char *run = getenv("_CLTRACE_DEBUG_RUN");
    if (!run || !*run || strspn(run, "0123456789abcdef") < strlen(run)) run = "service";
    (void)snprintf(file.folder, sizeof file.folder, "%s", capsule_folder());
    errno = folder_make(file.folder);
    if (errno) return false;
    struct text path = {file.folder, sizeof file.folder, strlen(file.folder)};
    text_add(&path, "/summaries");
    mkdir(file.folder, 0700);
    text_add(&path, "/%.32s", run);
    (void)snprintf(file.path, sizeof file.path, "%s/%016llx-%d.summary", file.folder,
                   (unsigned long long)clock_ns(CLOCK_REALTIME), getpid());
    file.cap = setting_number(CAP, 2048) * (1 << 20);
    return !mkdir(file.folder, 0700) || errno == EEXIST;
}

/* What is left of the cap, and at most half of the disk's free space. */
static double room_left(void) {
    DIR *listing = opendir(file.folder);
    if (!listing) return 0;
    double taken = 0;
    int folder = dirfd(listing);
    struct stat found;
    for (struct dirent *entry = readdir(listing); entry && folder >= 0; entry = readdir(listing))
        if (*entry->d_name != '.' && !fstatat(folder, entry->d_name, &found, 0))
            taken += found.st_size < SMALLEST_FILE ? SMALLEST_FILE : (double)found.st_size;
    closedir(listing);
    struct statvfs disk;
    if (statvfs(file.folder, &disk)) return 0;
    double half = ((double)disk.f_bavail * (double)disk.f_frsize + taken) / 2;
    return (disk.f_blocks && half < file.cap ? half : file.cap) - taken;
}

static bool has_room(void) {
    uint64_t wanted = file.size + file.pending_size;
    if (wanted <= file.allowed) return true;
    double room = room_left(), step = file.cap / LOOKS_AT_THE_CAP + (double)file.pending_size;
    if (room > 0) file.allowed = file.size + (uint64_t)(room < step ? room : step);
    return wanted <= file.allowed;
}

static bool write_pending(void) {
    struct rlimit limit; /* growing past it would raise SIGXFSZ */
    errno = EFBIG;
    if (getrlimit(RLIMIT_FSIZE, &limit) || file.size + file.pending_size > limit.rlim_cur)
        return false;
    int flags = O_WRONLY | O_CLOEXEC | O_NOFOLLOW | (file.size ? 0 : O_CREAT | O_EXCL);
    int opened = open(file.path, flags, 0600);
    if (opened < 0) return false;
    errno = ENOSPC;
    ssize_t written = pwrite(opened, file.pending, file.pending_size, (off_t)file.size);
    int error = errno;
    close(opened);
    errno = error;
    if (written != (ssize_t)file.pending_size) return false;
    file.size += file.pending_size;
    return true;
}

void summary_file_flush(void) {
    WITHOUT_CANCELLATION;
    if (file.is_closed || !file.pending_size) return;
    bool has_folder = file.size || make_folder();
    bool is_full = has_folder && !has_room();
    if (has_folder && !is_full && write_pending()) {
        file.pending_size = 0;
        return;
    }
    if (is_full)
        say("the summaries in %s have reached " CAP ", or half of the disk's free space; "
            "`cltrace diff` will not see further launches",
            file.folder);
    else
        say("cannot save summaries in %s (%s); `cltrace diff` will not see further launches",
            file.folder, strerror(errno));
    file.pending_size = 0;
    if (file.size) {
        summary_file_add(RECORD_CUT, NULL, 0, NULL);
        write_pending();
    }
    file.is_closed = true;
}
