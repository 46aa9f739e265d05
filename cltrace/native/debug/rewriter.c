/* Has a kernel rewritten by another process, where Clang can hang or crash and harm nothing. That
 * process never opens the device, which may be exclusive, so its questions are asked from here. */
#include "debug/rewriter.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/lock.h"
#include "base/text.h"
#include "base/threads.h"
#include "debug/check.h"
#include "debug/child.h"
#include "debug/manifest.h"
#include "debug/own_kernels.h"
#include "debug/sources.h"
#include "opencl/api.h"
#include "opencl/call.h"
#include "opencl/routes.h"

#define TIMED_OUT "Clang did not get through its source in 20 s"

/* The current folder leaves the path, since any file there could stand in for a library. */
static char start[] = "import sys; sys.path[0:1] = []; sys.path += sys.argv[1:]; "
                      "from cltrace.debug.rewriter import main; main()";

enum {
    SECONDS = 20,
    ANSWER_BYTES = 1 << 16,
    MAX_QUESTIONS = 2,
    ROOM_FOR_REQUEST = 8 << 20,
    MAX_REPLY = 256 << 20,
};

static struct {
    char python[PATH_MAX], packages[PATH_MAX];
    uint64_t hopeless; /* the last source that took too long; its other kernels would too */
} rewriter;

/* The interpreter that cltrace was installed for. The traced program may have another, or none. */
static void find_python(void) {
    Dl_info own;
    char *packages = rewriter.packages;
    if (dladdr(&rewriter, &own) && realpath(own.dli_fname, packages))
        for (int up = 0; up < 3 && strrchr(packages, '/'); up++) *strrchr(packages, '/') = '\0';
    const char *given = getenv("_CLTRACE_PYTHON"), *library = NULL;
    for (const char *at = packages; (at = strstr(at, "/lib/python")); at++) library = at;
    if (given)
        (void)snprintf(rewriter.python, PATH_MAX, "%s", given);
    else if (library)
        (void)snprintf(rewriter.python, PATH_MAX, "%.*s/bin/%.*s", (int)(library - packages),
                       packages, (int)strcspn(library + 5, "/"), library + 5);
    if (!given && access(rewriter.python, X_OK))
        (void)snprintf(rewriter.python, PATH_MAX, "python3");
}

static int new_file(void) {
    int opened = (int)syscall(SYS_memfd_create, "cltrace", 1 /* MFD_CLOEXEC */);
    int file = opened < 0 ? -1 : fcntl(opened, F_DUPFD_CLOEXEC, 3); /* stdin may be closed */
    if (opened >= 0) close(opened);
    return file;
}

static void add_compiler(struct text *json, const struct check *check) {
    static const uint32_t names[] = {CL_DEVICE_NAME, CL_DEVICE_VERSION, CL_DRIVER_VERSION,
                                     CL_DEVICE_EXTENSIONS};
    struct text all = TEXT(16 << 10);
    lock();
    for (size_t i = 0; i < LENGTH(names); i++) {
        char *text = ask_all(check->route, SLOT_clGetDeviceInfo, check->device, NULL, names[i]);
        text_add(&all, "%s\n", text ? text : "");
        free(text);
    }
    unlock();
    text_field(json, "compiler", all.data, all.used);
}

static bool write_request(int file, const struct check *check, const char *answer) {
    const struct source *source = check->source;
    struct text json = {malloc(ROOM_FOR_REQUEST), ROOM_FOR_REQUEST, 0};
    if (!json.data) return false;
    text_add(&json, "{\"size\":%zu", source->size);
    text_field(&json, "kernel", check->kernel, MAX_NAME);
    text_field(&json, "answer", answer, ANSWER_BYTES);
    add_compiler(&json, check);
    manifest_add_files(&json, source, 0);
    text_add(&json, "}\n");
    struct rlimit limit; /* growing past it would raise SIGXFSZ */
    bool is_whole = json.used < json.room && !getrlimit(RLIMIT_FSIZE, &limit) &&
                    limit.rlim_cur >= json.used + source->size &&
                    write(file, json.data, json.used) == (ssize_t)json.used;
    free(json.data);
    for (const struct source_file *each = source->files;
         is_whole && each < source->files + source->file_count; each++)
        is_whole = write(file, each->text, each->size) == (ssize_t)each->size;
    return is_whole && !lseek(file, 0, SEEK_SET);
}

/* Zeros follow the reply, as empty fields. */
static enum child_end converse(const struct check *check, const char *answer, char **reply) {
    WITHOUT_CANCELLATION;
    int input = new_file(), output = new_file();
    char *argv[] = {rewriter.python, "-E", "-c", start, rewriter.packages, NULL};
    bool is_ready = input >= 0 && output >= 0 && write_request(input, check, answer);
    enum child_end end = is_ready ? child_run(argv, input, output, SECONDS) : CHILD_NOT_STARTED;
    off_t size = end == CHILD_SUCCEEDED ? lseek(output, 0, SEEK_END) : 0;
    *reply = size > 0 && size < MAX_REPLY ? calloc(1, (size_t)size + sizeof(struct rewrite)) : NULL;
    if (end == CHILD_SUCCEEDED && (!*reply || pread(output, *reply, (size_t)size, 0) != size))
        end = CHILD_FAILED;
    if (input >= 0) close(input);
    if (output >= 0) close(output);
    return end;
}

static bool ask_device(const struct check *check, const char *options, const char *source,
                       char answer[ANSWER_BYTES]) {
    const struct route *route = check->route;
    word kernel = {own_kernel_build(check, "\n", source, options, "cltrace_answer")},
         queue = {check->queue};
    if (!kernel.pointer) return false;
    word buffer = DRIVE(route, clCreateBuffer, {check->context}, {.size = CL_MEM_READ_WRITE},
                        {.size = ANSWER_BYTES}, {NULL}, {NULL});
    const size_t one = 1;
    bool is_answered =
        buffer.pointer &&
        !DRIVE(route, clSetKernelArg, kernel, {0}, {.size = sizeof buffer}, {&buffer}).code &&
        !DRIVE(route, clEnqueueNDRangeKernel, queue, kernel, {.size = 1}, {NULL}, {.sizes = &one},
               {NULL}, {0}, {NULL}, {NULL})
             .code &&
        !DRIVE(route, clFinish, queue).code &&
        !DRIVE(route, clEnqueueReadBuffer, queue, buffer, {.size = 1}, {0}, {.size = ANSWER_BYTES},
               {answer}, {0}, {NULL}, {NULL})
             .code;
    if (buffer.pointer) DRIVE(route, clReleaseMemObject, buffer);
    DRIVE(route, clReleaseKernel, kernel);
    return is_answered && memchr(answer, '\0', ANSWER_BYTES);
}

static const char *after(const char *field) { return field + strlen(field) + 1; }

static struct rewrite refusal(const char *why) {
    return (struct rewrite){NULL, "", why, "", "", "", "", "", ""};
}

static struct rewrite fields_of(char *reply) {
    struct rewrite rewrite = {.memory = reply, .for_capsules = after(reply)};
    rewrite.gap = after(rewrite.for_capsules);
    rewrite.options = after(rewrite.gap);
    rewrite.source = after(rewrite.options);
    rewrite.follows_pointers = after(rewrite.source);
    rewrite.pointers = after(rewrite.follows_pointers);
    rewrite.sites = after(rewrite.pointers);
    rewrite.memories = after(rewrite.sites);
    return rewrite;
}

struct rewrite rewrite_kernel(const struct check *check) {
    static const char *const reasons[] = {
        [CHILD_SUCCEEDED] = "the device's compiler could not be asked about its macros",
        [CHILD_NOT_STARTED] = "the Python that cltrace was installed for could not be started",
        [CHILD_FAILED] = "the rewriter crashed on its source, or lacks its libraries",
        [CHILD_TIMED_OUT] = TIMED_OUT,
    };
    static char answer[ANSWER_BYTES];
    if (check->source->hash == rewriter.hopeless) return refusal(TIMED_OUT);
    if (!*rewriter.python) find_python();
    *answer = '\0';
    for (int asked = 0;; asked++) {
        char *reply = NULL;
        enum child_end end = converse(check, answer, &reply);
        if (end == CHILD_SUCCEEDED && strcmp(reply, "done") == 0) return fields_of(reply);
        if (end == CHILD_TIMED_OUT) rewriter.hopeless = check->source->hash;
        bool goes_on = end == CHILD_SUCCEEDED && asked < MAX_QUESTIONS &&
                       ask_device(check, after(reply), after(after(reply)), answer);
        free(reply);
        if (!goes_on) return refusal(reasons[end]);
    }
}
