/* Notes what tells whose process this is: its user, its cgroup, and the variables listed here, of
 * the environment no more. Readers make sense of them. It never crowds out the rest of the
 * identity, and asks no name service, which could wait on the network. */
#include "process/owner.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"

enum { MAX_LINE = 1024, MAX_VALUE = 253, BYTES_PER_ESCAPE = 6, LEFT_FOR_THE_REST = 2048 };

static const char *const variables[] = {"USER",
                                        "LOGNAME",
                                        "SLURM_JOB_USER",
                                        "SLURM_JOB_ID",
                                        "SLURM_STEP_ID",
                                        "SLURM_ARRAY_JOB_ID",
                                        "SLURM_ARRAY_TASK_ID",
                                        "SLURM_JOB_ACCOUNT",
                                        "POD_NAMESPACE",
                                        "POD_NAME",
                                        "POD_UID",
                                        "NODE_NAME",
                                        "CONTAINER_NAME"};

static void add_if_it_fits(struct text *json, const char *key, const char *value, size_t most) {
    size_t size = value ? strnlen(value, most) : 0;
    if (size && json->room - json->used > BYTES_PER_ESCAPE * size + LEFT_FOR_THE_REST)
        text_field(json, key, value, size);
}

/* Without its end, and without what there is no room for. */
static bool next_line(FILE *file, char line[MAX_LINE]) {
    if (feof(file) || ferror(file) || !fgets(line, MAX_LINE, file)) return false;
    char *end = strchr(line, '\n');
    if (end) *end = '\0';
    for (int byte = 0; !end && byte != '\n' && !feof(file) && !ferror(file);) byte = getc(file);
    return true;
}

/* What follows a line's second colon: a cgroup's path, or a user's number. */
static const char *third_field(const char *line) {
    const char *first = strchr(line, ':'), *second = first ? strchr(first + 1, ':') : NULL;
    return second ? second + 1 : "";
}

static void add_login(struct text *json, uid_t uid) {
    FILE *file = fopen("/etc/passwd", "re");
    if (!file) return;
    char line[MAX_LINE], wanted[16];
    (void)snprintf(wanted, sizeof wanted, "%u:", uid);
    bool is_found = false;
    while (!is_found && next_line(file, line)) is_found = starts_with(third_field(line), wanted);
    if (is_found) add_if_it_fits(json, "login", line, strcspn(line, ":"));
    (void)fclose(file);
}

/* Version 1 has a path for each controller, and a job or a container is in the deepest. */
static void add_cgroup(struct text *json) {
    FILE *file = fopen("/proc/self/cgroup", "re");
    if (!file) return;
    char line[MAX_LINE], deepest[MAX_LINE] = "";
    for (size_t most = 0; next_line(file, line);) {
        const char *path = third_field(line);
        size_t depth = 0;
        for (const char *at = path; *at; at++) depth += *at == '/' && at[1];
        if (depth <= most) continue;
        most = depth;
        (void)snprintf(deepest, sizeof deepest, "%s", path);
    }
    add_if_it_fits(json, "cgroup", deepest, MAX_LINE);
    (void)fclose(file);
}

void owner_describe(struct text *json) {
    text_add(json, ",\"owner_clues\":{\"uid\":\"%u\"", getuid());
    if (getenv("KUBERNETES_SERVICE_HOST")) text_add(json, ",\"in_kubernetes\":\"true\"");
    add_login(json, getuid());
    add_cgroup(json);
    for (size_t i = 0; i < LENGTH(variables); i++)
        add_if_it_fits(json, variables[i], getenv(variables[i]), MAX_VALUE);
    text_add(json, "}");
}
