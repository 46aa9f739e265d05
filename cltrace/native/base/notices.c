/* The one line on stderr that tells of the recorder's own trouble. */
#include "base/notices.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "base/threads.h"

static char launched_with[48]; /* the stderr of `cltrace run`: DEVICE:INODE, or "closed" */

__attribute__((constructor)) static void when_loaded(void) {
    const char *given = getenv("_CLTRACE_STDERR");
    (void)snprintf(launched_with, sizeof launched_with, "%s", given ? given : "");
}

/* Once stderr is closed, the next file that the program opens takes its number. */
static bool is_still_stderr(void) {
    struct stat found, output;
    if (fstat(STDERR_FILENO, &found)) return false;
    struct text name = TEXT(sizeof launched_with);
    text_add(&name, "%" PRIu64 ":%" PRIu64, (uint64_t)found.st_dev, (uint64_t)found.st_ino);
    if (strcmp(name.data, launched_with) == 0) return true;
    if (strcmp(launched_with, "closed") == 0 || fcntl(STDERR_FILENO, F_GETFD) & FD_CLOEXEC)
        return false;
    if (S_ISFIFO(found.st_mode) || S_ISSOCK(found.st_mode) || isatty(STDERR_FILENO)) return true;
    bool is_stdout = !fstat(STDOUT_FILENO, &output) && output.st_dev == found.st_dev &&
                     output.st_ino == found.st_ino;
    return !*launched_with && (is_stdout || fcntl(STDERR_FILENO, F_GETFL) & O_APPEND);
}

/* A full pipe, a closed one, a limit on a file's size or a terminal's must not stop the program. */
static void write_harmlessly(const char *line, size_t size) {
    if (poll(&(struct pollfd){STDERR_FILENO, POLLOUT, 0}, 1, 0) < 1) return;
    sigset_t blocked, before, raised;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGPIPE);
    sigaddset(&blocked, SIGXFSZ);
    sigaddset(&blocked, SIGTTOU);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    if (write(STDERR_FILENO, line, size) < 0 && (errno == EPIPE || errno == EFBIG)) {
        sigemptyset(&raised);
        sigaddset(&raised, errno == EPIPE ? SIGPIPE : SIGXFSZ);
        sigtimedwait(&raised, NULL, &(struct timespec){0});
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void say(const char *format, ...) {
    struct text line = TEXT(1024);
    text_add(&line, "cltrace: ");
    va_list values;
    va_start(values, format);
    text_add_list(&line, format, values);
    va_end(values);
    size_t size = strlen(line.data);
    for (size_t at = 0; at < size; at++)
        if ((unsigned char)line.data[at] < ' ' || line.data[at] == '\x7f') line.data[at] = '?';
    line.data[size] = '\n';
    WITHOUT_CANCELLATION;
    if (is_still_stderr()) write_harmlessly(line.data, size + 1);
}
