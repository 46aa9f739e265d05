/* How long the process's threads waited for a CPU after its first launch. By that, readers tell a
 * slower program from a busier machine. */
#include "process/load.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <time.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/threads.h"
#include "file/format.h"
#include "file/writer.h"

enum { MAX_THREADS_READ = 256 };

static uint64_t waited_at_first_launch;

static double take_number(const char **text) {
    double number = 0;
    for (; **text >= '0' && **text <= '9'; ++*text) number = number * 10 + (**text - '0');
    *text += **text == ' ';
    return number;
}

/* Threads that have ended, or are not read, are taken to have fared like the rest. */
static uint64_t waited_ns(void) {
    WITHOUT_CANCELLATION;
    DIR *threads = opendir("/proc/self/task");
    if (!threads) return 0;
    double ran = 0, waited = 0;
    size_t count = 0;
    for (struct dirent *each = readdir(threads); each && count < MAX_THREADS_READ;
         each = readdir(threads)) {
        if (*each->d_name == '.') continue;
        char path[NAME_MAX + 32], figures[80] = "";
        (void)snprintf(path, sizeof path, "/proc/self/task/%s/schedstat", each->d_name);
        read_start(path, figures, sizeof figures - 1);
        const char *next = figures;
        ran += take_number(&next);
        waited += take_number(&next);
        count++;
    }
    closedir(threads);
    return ran > 0 ? (uint64_t)(waited / ran * (double)clock_ns(CLOCK_PROCESS_CPUTIME_ID)) : 0;
}

void load_note_first_launch(void) {
    waited_at_first_launch = waited_ns();
    header->cpu_at_first_launch = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    publish(&header->first_launch_at, now_ns());
}

void load_note_end(void) {
    if (!header->first_launch_at || header->cpu_waited_ns) return;
    uint64_t waited = waited_ns();
    if (waited > waited_at_first_launch) header->cpu_waited_ns = waited - waited_at_first_launch;
}
