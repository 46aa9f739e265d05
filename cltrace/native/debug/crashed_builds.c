/* A build's source and options are in a file for as long as the build lasts, so that a compiler
 * which crashes, or never returns, leaves what a bug report needs. */
#include "debug/crashed_builds.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/lock.h"
#include "base/notices.h"
#include "base/text.h"
#include "base/threads.h"
#include "debug/capsule.h"
#include "file/folder.h"
#include "file/writer.h"
#include "opencl/api.h"
#include "opencl/routes.h"

static int write_new_file(const char *path, const char *text) {
    WITHOUT_CANCELLATION;
    size_t size = strlen(text);
    struct rlimit limit; /* growing past it would raise SIGXFSZ */
    if (getrlimit(RLIMIT_FSIZE, &limit) || limit.rlim_cur < size) return EFBIG;
    char folder[PATH_MAX];
    (void)snprintf(folder, sizeof folder, "%s", capsule_folder());
    int error = folder_make(folder);
    if (error) return error;
    int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0) return errno;
    if (write(file, text, size) != (ssize_t)size) error = ENOSPC;
    close(file);
    if (error) unlink(path);
    return error;
}

/* The options come last, so that the source keeps its line numbers. */
static bool save(const char *path, const char *source, const char *options) {
    char *text = NULL;
    int size = asprintf(&text, "%s\n// Build options: %s\n", source, options);
    if (size < 0) return false;
    for (char *at = text + strlen(source) + 1; at < text + size - 1; at++)
        if (*at == '\n' || *at == '\r') *at = ' ';
    int error = write_new_file(path, text);
    free(text);
    if (!error) return true;
    lock();
    SAY_ONCE("cannot save a build's source in %s (%s)", capsule_folder(), strerror(error));
    unlock();
    return false;
}

word build_with_source_saved(const struct route *route, enum slot slot, size_t count, word *args) {
    struct text path = TEXT(PATH_MAX + 64);
    lock();
    char *source = ask_all(route, SLOT_clGetProgramInfo, args[0].pointer, NULL, CL_PROGRAM_SOURCE);
    if (header) {
        text_add(&path, "%s/build-", capsule_folder());
        text_hex(&path, header->id, 6);
        text_add(&path, "-%u.cl", thread_id());
    }
    unlock();
    bool is_saved =
        path.used && source && *source && save(path.data, source, args[3].text ? args[3].text : "");
    free(source);
    word result = route_forward(route, slot, count, args);
    if (is_saved) unlink(path.data);
    return result;
}
