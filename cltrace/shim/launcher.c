/* The `cltrace` command. It notes what it inherited, and becomes the Python script beside it.
 *
 * Python cannot do that for itself: before its first line it has ignored SIGPIPE and SIGXFSZ, and
 * obeyed variables that were meant for the traced program's Python. cltrace/commands/inherited.py
 * reads the notes. */

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#define SCRIPT "_cltrace"
#define NOTE "_CLTRACE_GIVEN_"

enum { CANNOT_RUN = 126, NOT_FOUND = 127, SIGNALS = 64 };

/* Variables that steer a Python, or start a tool within it. */
static const char *const HIDDEN[] = {"PYTHON", "COVERAGE_PROCESS_", "COV_CORE_", NULL};
/* Those of them that say where a user's packages and caches are, or how to write output. */
static const char *const SHOWN[] = {
    "PYTHONDONTWRITEBYTECODE=",
    "PYTHONIOENCODING=",
    "PYTHONPYCACHEPREFIX=",
    "PYTHONUNBUFFERED=",
    "PYTHONUSERBASE=",
    "PYTHONUTF8=",
    NULL,
};

static _Noreturn void fail(const char *what) {
    int cause = errno;
    fprintf(stderr, "cltrace: cannot run %s: %s\n", what, strerror(cause));
    exit(cause == ENOENT ? NOT_FOUND : CANNOT_RUN);
}

static bool starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

static bool starts_with_any(const char *text, const char *const *starts) {
    while (*starts && !starts_with(text, *starts)) starts++;
    return *starts != NULL;
}

/* As after `pip install --target` or `--prefix`: the package lies below the parent of `bin`. */
static bool is_installed_on_pythonpath(const char *bin) {
    const char *slash = strrchr(bin, '/');
    size_t prefix = slash ? (size_t)(slash - bin) + 1 : 0;
    for (const char *entry = getenv("PYTHONPATH"); entry;) {
        int length = (int)strcspn(entry, ":");
        char path[PATH_MAX];
        char real[PATH_MAX];
        int needed = snprintf(path, sizeof path, "%.*s/cltrace/__main__.py", length, entry);
        if (needed < PATH_MAX && realpath(path, real) && strncmp(real, bin, prefix) == 0)
            return true;
        entry = strchr(entry, ':');
        if (entry) entry++;
    }
    return false;
}

static char *note_of_signals(void) {
    unsigned long long ignored = 0;
    unsigned long long blocked = 0;
    sigset_t mask;
    sigprocmask(SIG_BLOCK, NULL, &mask);
    for (int number = 1; number <= SIGNALS; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
            ignored |= 1ULL << (number - 1);
        if (sigismember(&mask, number) == 1) blocked |= 1ULL << (number - 1);
    }
    char *note = NULL;
    if (asprintf(&note, NOTE "SIGNALS=%llx,%llx", ignored, blocked) < 0) fail(SCRIPT);
    return note;
}

/* Every variable is noted, since a script whose Python has a long path starts through a shell,
 * which adds some and drops others. */
static char **environment_for_python(bool needs_pythonpath) {
    size_t count = 0;
    while (environ[count]) count++;
    char **made = calloc(2 * count + 2, sizeof *made);
    if (!made) fail(SCRIPT);
    char **next = made;
    *next++ = note_of_signals();
    for (size_t i = 0; i < count; i++) {
        char *each = environ[i];
        if (starts_with(each, NOTE)) continue;
        if (asprintf(next++, NOTE "%zu=%s", i, each) < 0) fail(SCRIPT);
        if (!starts_with_any(each, HIDDEN) || starts_with_any(each, SHOWN) ||
            (needs_pythonpath && starts_with(each, "PYTHONPATH=")))
            *next++ = each;
    }
    return made;
}

int main(int count, char **arguments) {
    (void)count;
    char bin[PATH_MAX];
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): that is how getauxval gives a string */
    if (!realpath((const char *)getauxval(AT_EXECFN), bin)) fail(SCRIPT);
    *strrchr(bin, '/') = '\0';
    char script[PATH_MAX + sizeof SCRIPT];
    snprintf(script, sizeof script, "%s/" SCRIPT, bin);

    // NOLINTBEGIN(clang-analyzer-optin.taint.GenericTaint): passing them on is the purpose
    execve(script, arguments, environment_for_python(is_installed_on_pythonpath(bin)));
    if (errno == E2BIG) execv(script, arguments); /* there is no room for the notes */
    // NOLINTEND(clang-analyzer-optin.taint.GenericTaint)
    fail(script);
}
