/* Whose code a Python file is, by its path alone, and the name of a line in it. */
#include "process/sites.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/lock.h"
#include "base/text.h"
#include "file/names.h"
#include "process/cpython.h"
#include "process/program.h"

enum { MAX_CELLS = 4096 };

/* IPython runs each cell from a temporary file. The latest are kept, by their numbers. */
static struct {
    uint64_t file;
    uint32_t number;
} cells[MAX_CELLS];
static bool has_cells;

/* `folder_end` is just after a slash of `file`. Within an archive, anything may be. */
static bool is_beside(const char *file, const char *folder_end, const char *name, bool if_archive) {
    struct text path = TEXT(MAX_PATH + 32);
    text_add(&path, "%.*s%s", (int)(folder_end - file), file, name);
    return !access(path.data, F_OK) || (errno == ENOTDIR && if_archive);
}

/* `package` has a slash at each end. A frozen program's files have relative names. */
static bool is_in_package(const char *file, const char *package) {
    for (const char *at = file; (at = strstr(at, package)); at++)
        if (is_beside(file, at + strlen(package), "__init__.py", true) &&
            !is_beside(file, at + 1, "__init__.py", false))
            return true;
    return starts_with(file, package + 1);
}

static bool is_in_standard_library(const char *file) {
    return strstr(file, "/lib/python3") || strstr(file, "/lib64/python3");
}

static bool is_launcher(const char *file) {
    const char *name = base_name(file);
    return name - file >= 5 && starts_with(name - 5, "/bin/") &&
           is_beside(file, name, "python3", false);
}

/* Any other such name is that of code which a library made up. */
static bool is_typed_in(const char *file) {
    return starts_with(file, "<stdin") || starts_with(file, "<ipython-input") ||
           starts_with(file, "<python-input") || strcmp(file, "<console>") == 0 ||
           (strcmp(file, "<string>") == 0 && program_is_inline());
}

enum file_kind file_kind_of(const char *file) {
    bool is_interpreters = strcmp(file, "<shim>") == 0 || strcmp(file, "__init__") == 0;
    if (is_interpreters || starts_with(file, "<generated") || starts_with(file, "<pyopencl") ||
        strstr(file, "cltrace/attach/") || starts_with(file, "<frozen cltrace."))
        return FILE_HIDDEN;
    if (is_in_package(file, "/pyopencl/") || is_in_package(file, "/pytools/")) return FILE_BINDING;
    bool is_installed = strstr(file, "/site-packages/") || strstr(file, "/dist-packages/") ||
                        is_in_standard_library(file) || is_launcher(file) ||
                        (*file == '<' && !is_typed_in(file));
    return is_installed ? FILE_INSTALLED : FILE_USER;
}

void sites_name_cell(void *file, uint32_t number) {
    char name[MAX_PATH + 1];
    if (!python.is_found) return;
    copy_text(file, name, sizeof name);
    lock();
    cells[number % MAX_CELLS].file = hash_bytes(0, name, strlen(name));
    cells[number % MAX_CELLS].number = number;
    has_cells = true;
    unlock();
}

uint16_t site_define(const char *file, const char *function, int line) {
    uint64_t hash = hash_bytes(0, file, strlen(file));
    struct text fields = TEXT(4096), cell = TEXT(32);
    lock();
    uint32_t number = 0;
    for (size_t i = 0; has_cells && i < MAX_CELLS; i++)
        if (cells[i].file == hash && cells[i].number > number) number = cells[i].number;
    if (number) text_add(&cell, "Cell In[%u]", number); /* in IPython's own words */
    text_field(&fields, "file", number ? cell.data : file, MAX_PATH);
    text_field(&fields, "function", function, MAX_NAME);
    text_add(&fields, ",\"line\":%d", line > 0 ? line : 0);
    uint16_t site = name_define(NAME_SITE, &fields);
    unlock();
    return site;
}
