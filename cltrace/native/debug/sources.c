/* The source of the programs that were used last, with the headers that it includes. Each #include
 * of a file that can be found is followed, whatever #if stands around it. */
#include "debug/sources.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/lock.h"
#include "base/text.h"
#include "debug/check.h"
#include "opencl/api.h"
#include "opencl/routes.h"

enum { MAX_SOURCES = 256, MAX_FILES = 256, MAX_INCLUDES = 1024, MAX_HEADERS_SIZE = 8 << 20 };

static struct source sources[MAX_SOURCES];
static uint64_t uses;

static void forget(struct source *source) {
    for (struct source_file *file = source->files; source->file_count--; file++) {
        free(file->name), free(file->path), free(file->text);
        free(file->includes);
    }
    free(source->files);
    free(source->options);
    *source = (struct source){0};
}

/* Its own place, or else the one that has been unused for longest. */
static struct source *place_for(const void *program) {
    struct source *oldest = sources;
    for (struct source *each = sources; each < sources + MAX_SOURCES; each++) {
        if (each->program == program) return each;
        if (each->last_use < oldest->last_use) oldest = each;
    }
    return oldest;
}

static char *read_header(const char *path, size_t room, size_t *size) {
    int file = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (file < 0) return NULL;
    struct stat found;
    bool fits = !fstat(file, &found) && S_ISREG(found.st_mode) && (size_t)found.st_size <= room;
    *size = fits ? (size_t)found.st_size : 0;
    char *text = fits ? calloc(1, *size + 1) : NULL;
    if (text && read(file, text, *size) != found.st_size) free(text), text = NULL;
    close(file);
    return text;
}

/* Gives the file's number, or 0. */
static size_t add_header(struct source *source, const char *folder, size_t length,
                         const char *name) {
    char joined[2 * PATH_MAX], path[PATH_MAX];
    (void)snprintf(joined, sizeof joined, "%.*s/%s", *name == '/' ? 0 : (int)length, folder, name);
    if (!realpath(joined, path)) return 0;
    for (size_t i = 1; i < source->file_count; i++)
        if (strcmp(source->files[i].path, path) == 0) return i;
    if (source->file_count == MAX_FILES) return 0;
    struct source_file file = {strdup(name), strdup(path), NULL, 0, 0, NULL};
    size_t room = MAX_HEADERS_SIZE - (source->size - source->files[0].size);
    if (file.name && file.path) file.text = read_header(path, room, &file.size);
    if (!file.text) {
        free(file.name), free(file.path);
        return 0;
    }
    source->size += file.size;
    source->files[source->file_count] = file;
    return source->file_count++;
}

/* In the compilers' order: beside the file that includes it, each -I, the working directory. */
static size_t find_header(struct source *source, const char *from, const char *name) {
    size_t found = from ? add_header(source, from, (size_t)(base_name(from) - from), name) : 0;
    for (const char *at = strstr(source->options, "-I"); at && !found; at = strstr(at, "-I")) {
        at += 2 + strspn(at + 2, " \t");
        char quote[] = {(char)(*at == '"' || *at == '\'' ? *at++ : ' '), '\0'};
        size_t length = strcspn(at, quote);
        found = add_header(source, at, length, name);
        at += length;
    }
    return found ? found : add_header(source, ".", 1, name);
}

static void follow_includes(struct source *source, struct source_file *file) {
    const char *at = starts_with(file->text, "\xEF\xBB\xBF") ? file->text + 3 : file->text;
    for (size_t line = 1; *at && file->include_count < MAX_INCLUDES; line++) {
        size_t length = strcspn(at, "\r\n");
        char text[1024], opening[2], name[1024];
        (void)snprintf(text, sizeof text, "%.*s", length < 1000 ? (int)length : 1000, at);
        at += length + (starts_with(at + length, "\r\n") ? 2 : at[length] != '\0');
        if (sscanf(text, " # include %1[\"<]%1000[^\">]", opening, name) != 2) continue;
        size_t found = find_header(source, *opening == '"' ? file->path : NULL, name);
        if (found && !file->includes) file->includes = calloc(MAX_INCLUDES, sizeof(struct include));
        if (found && file->includes)
            file->includes[file->include_count++] = (struct include){line, found};
    }
}

void source_capture(const struct route *route, void *program, const char *options) {
    struct source *source = place_for(program);
    forget(source);
    lock();
    char *text = ask_all(route, SLOT_clGetProgramInfo, program, NULL, CL_PROGRAM_SOURCE);
    unlock();
    *source = (struct source){program, strdup(options), .last_use = ++uses};
    if (text && *text && source->options) source->files = calloc(MAX_FILES, sizeof *source->files);
    if (!source->files) {
        free(text);
        return;
    }
    source->size = strlen(text);
    source->files[source->file_count++] = (struct source_file){.text = text, source->size, 0, NULL};
    source->hash = hash_bytes(0, options, strlen(options));
    for (size_t i = 0; i < source->file_count; i++) {
        follow_includes(source, &source->files[i]);
        source->hash = hash_bytes(source->hash, source->files[i].text, source->files[i].size);
    }
}

const struct source *source_of(const struct route *route, void *kernel, void *device) {
    lock();
    void *program = ask_word(route, SLOT_clGetKernelInfo, kernel, CL_KERNEL_PROGRAM).pointer;
    unlock();
    if (!program) return NULL;
    size_t size = 0;
    /* Intel's runtime refuses one that the program has released, though its kernels live on. */
    word refusal =
        DRIVE(route, clGetProgramInfo, {program}, {.size = CL_PROGRAM_SOURCE}, {0}, {0}, {&size});
    struct source *source = place_for(program);
    /* A program without source may have the handle of an earlier one. */
    if (source->program != program || (!refusal.code && (size > 1) != (source->file_count > 0))) {
        lock();
        char *options =
            ask_all(route, SLOT_clGetProgramBuildInfo, program, device, CL_PROGRAM_BUILD_OPTIONS);
        unlock();
        source_capture(route, program, options ? options : "");
        free(options);
    }
    source->last_use = ++uses;
    return source;
}
