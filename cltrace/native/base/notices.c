/* The one line on stderr that tells of the recorder's own trouble. */
#include "base/notices.h"

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"

/* A closed pipe on stderr must not end the program. */
static void write_without_sigpipe(const char *line, size_t size) {
    sigset_t pipe_only, before;
    sigemptyset(&pipe_only);
    sigaddset(&pipe_only, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &pipe_only, &before);
    if (write(STDERR_FILENO, line, size) < 0 && errno == EPIPE)
        sigtimedwait(&pipe_only, NULL, &(struct timespec){0});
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
    write_without_sigpipe(line.data, size + 1);
}
